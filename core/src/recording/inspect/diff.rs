//! The first place at which two runs part.

use std::collections::VecDeque;
use std::fmt::{self, Display};

use crate::error::Result;
use crate::recording::event::Entry;
use crate::recording::matching::difference;

/// Where two runs first differ.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The first sequence number at which they differ.
    pub sequence: u64,
    /// The entries just before, which both have.
    pub before: Vec<Entry>,
    /// The first run's entries from there on. Empty if it has ended.
    pub left: Vec<Entry>,
    /// The second run's.
    pub right: Vec<Entry>,
    /// Which part differs, when the two events are alike.
    pub detail: Option<String>,
}

/// Compares two runs in flat memory, and keeps `context` entries on each side of the difference.
///
/// Events are compared as a replay compares them. Their times count only if `with_times`, since
/// no two live runs have the same.
pub fn first_difference(
    mut left: impl Iterator<Item = Result<Entry>>,
    mut right: impl Iterator<Item = Result<Entry>>,
    context: usize,
    with_times: bool,
) -> Result<Option<Difference>> {
    let mut before = VecDeque::new();
    loop {
        let (a, b) = (left.next().transpose()?, right.next().transpose()?);
        let (sequence, detail) = match (&a, &b) {
            (None, None) => return Ok(None),
            (Some(only), None) | (None, Some(only)) => (only.sequence, Some(String::new())),
            (Some(a), Some(b)) => (a.sequence, entry_difference(a, b, with_times)),
        };
        if let Some(detail) = detail {
            return Ok(Some(Difference {
                sequence,
                before: before.into(),
                left: a
                    .into_iter()
                    .chain(left.take(context).map_while(Result::ok))
                    .collect(),
                right: b
                    .into_iter()
                    .chain(right.take(context).map_while(Result::ok))
                    .collect(),
                detail: Some(detail).filter(|detail| !detail.is_empty()),
            }));
        }
        before.extend(a);
        if before.len() > context {
            before.pop_front();
        }
    }
}

fn entry_difference(a: &Entry, b: &Entry, with_times: bool) -> Option<String> {
    difference(&a.event, &b.event)
        .or_else(|| (a.host != b.host).then(|| "in the host".into()))
        .or_else(|| (with_times && a.time_ns != b.time_ns).then(|| "in the time".into()))
}

/// In the manner of a unified diff.
impl Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the runs first differ at sequence {}", self.sequence)?;
        self.detail
            .iter()
            .try_for_each(|detail| write!(out, ": {detail}"))?;
        self.before
            .iter()
            .try_for_each(|entry| write!(out, "\n  {entry}"))?;
        for (sign, entries) in [('-', &self.left), ('+', &self.right)] {
            if entries.is_empty() {
                write!(out, "\n{sign} (the end)")?;
            }
            entries
                .iter()
                .try_for_each(|entry| write!(out, "\n{sign} {entry}"))?;
        }
        Ok(())
    }
}
