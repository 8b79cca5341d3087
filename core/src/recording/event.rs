//! What a recording is a list of.

use std::fmt::{self, Display};

use super::value::{Plain, Value};
use crate::text::{format_date, format_duration};

/// A call's result, or its error.
pub type Outcome = Result<Value, Value>;

/// When a timer is due, as the program put it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    /// At this now.
    At(i64),
    /// This many nanoseconds after it was armed.
    After(i64),
    /// Again and again with this period in nanoseconds, until it is cancelled.
    Every(i64),
}

/// One thing that happened. A timer or a call is known by the sequence number that began it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Event {
    /// The program read the clock called `source`.
    Read { source: String, value: Value },
    /// The program drew a random value from `source`.
    Draw { source: String, value: Value },
    /// The program armed a timer.
    Arm { name: String, due: Due },
    /// A timer fired. `deadline_ns` is what its callback was told, if anything.
    Fire {
        timer: u64,
        deadline_ns: Option<i64>,
    },
    /// The program cancelled a timer, or gave up on a call.
    Cancel { id: u64 },
    /// The program asked the outside for something. `kind` is `"http"`, `"db"` or `"effect"`.
    Call {
        kind: String,
        name: String,
        arguments: Value,
    },
    /// A call ended.
    Complete { call: u64, outcome: Outcome },
    /// Something came from outside unasked.
    Input { name: String, value: Value },
    /// The entry's host had a fault put on its wall. This is its text form.
    Fault { fault: String },
    /// The program's state, or a hash of it.
    Checkpoint { name: String, state: Value },
    /// A remark for readers. A replay passes over it.
    Note { name: String, value: Value },
}

/// Every [`Event::type_name`].
pub(super) const TYPE_NAMES: [&str; 11] = [
    "read",
    "draw",
    "arm",
    "fire",
    "cancel",
    "call",
    "complete",
    "input",
    "fault",
    "checkpoint",
    "note",
];

impl Event {
    pub(super) fn type_index(&self) -> usize {
        match self {
            Self::Read { .. } => 0,
            Self::Draw { .. } => 1,
            Self::Arm { .. } => 2,
            Self::Fire { .. } => 3,
            Self::Cancel { .. } => 4,
            Self::Call { .. } => 5,
            Self::Complete { .. } => 6,
            Self::Input { .. } => 7,
            Self::Fault { .. } => 8,
            Self::Checkpoint { .. } => 9,
            Self::Note { .. } => 10,
        }
    }

    /// The variant's name in lower case, as files and exports spell it.
    pub fn type_name(&self) -> &'static str {
        TYPE_NAMES[self.type_index()]
    }

    /// Its name or source. An event that has a [`Self::subject`] has none.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Read { source: name, .. }
            | Self::Draw { source: name, .. }
            | Self::Fault { fault: name }
            | Self::Arm { name, .. }
            | Self::Call { name, .. }
            | Self::Input { name, .. }
            | Self::Checkpoint { name, .. }
            | Self::Note { name, .. } => Some(name),
            Self::Fire { .. } | Self::Cancel { .. } | Self::Complete { .. } => None,
        }
    }

    /// The timer or call that this fires, cancels or completes.
    pub fn subject(&self) -> Option<u64> {
        match *self {
            Self::Fire { timer: id, .. }
            | Self::Cancel { id }
            | Self::Complete { call: id, .. } => Some(id),
            _ => None,
        }
    }

    /// The data that it carries.
    pub fn value(&self) -> Option<&Value> {
        match self {
            Self::Read { value, .. }
            | Self::Draw { value, .. }
            | Self::Call {
                arguments: value, ..
            }
            | Self::Complete {
                outcome: Ok(value) | Err(value),
                ..
            }
            | Self::Input { value, .. }
            | Self::Checkpoint { state: value, .. }
            | Self::Note { value, .. } => Some(value),
            _ => None,
        }
    }

    /// Whether the world does this to the program, so that a replay must deliver it.
    pub fn comes_from_outside(&self) -> bool {
        matches!(
            self,
            Self::Fire { .. } | Self::Complete { .. } | Self::Input { .. } | Self::Fault { .. }
        )
    }
}

impl Display for Due {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::At(time_ns) => write!(out, "at {}", format_date(time_ns.into())),
            Self::After(delay_ns) => write!(out, "after {}", format_duration(delay_ns.into())),
            Self::Every(period_ns) => write!(out, "every {}", format_duration(period_ns.into())),
        }
    }
}

/// One line, safe to print on a terminal. Long values are cut, except by `{:#}`.
impl Display for Event {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.type_name())?;
        if let Some(name) = self.name() {
            write!(out, " {}", Plain(name))?;
        }
        if let Some(id) = self.subject() {
            write!(out, " #{id}")?;
        }
        match self {
            Self::Arm { due, .. } => write!(out, " {due}")?,
            Self::Complete {
                outcome: Err(_), ..
            } => out.write_str(" with the error")?,
            _ => {}
        }
        match self.value() {
            Some(value) if out.alternate() => write!(out, " {value}"),
            Some(value) => write!(out, " {}", value.brief()),
            None => Ok(()),
        }
    }
}

/// An event, with its place in a recording.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Counts from 1, with no gaps.
    pub sequence: u64,
    /// Now, when it happened. It never goes back.
    pub time_ns: i64,
    /// Where it happened. It is empty in a recording of one program.
    pub host: String,
    /// Whether a secret was taken out of it.
    pub is_redacted: bool,
    /// What happened.
    pub event: Event,
}

/// One line, safe to print on a terminal. Long values are cut, except by `{:#}`.
impl Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sequence, time) = (
            format!("#{}", self.sequence),
            format_date(self.time_ns.into()),
        );
        write!(out, "{sequence:>7}  {time:<30}  ")?;
        if !self.host.is_empty() {
            write!(out, "[{}] ", Plain(&self.host))?;
        }
        self.event.fmt(out)
    }
}
