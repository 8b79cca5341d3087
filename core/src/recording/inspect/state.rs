//! What is in force at one point of a run, found without reading all that came before.

use std::fmt::{self, Display};

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::error::{Error, Result};
use crate::recording::event::{Entry, Event, TYPE_NAMES};
use crate::recording::format::{Entries, Marks, Recording};
use crate::recording::ledger::Ledger;
use crate::recording::value::Value;

/// A run, just after one of its events.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct State {
    /// That event, unless this is the state before the first.
    pub last: Option<Entry>,
    /// How many events of each type there have been, for the types that have come up.
    pub counts: Vec<(&'static str, u64)>,
    /// The latest checkpoint of each name.
    pub checkpoints: Vec<Entry>,
    /// The timers that are pending.
    pub timers: Vec<Entry>,
    /// The calls that have not ended.
    pub calls: Vec<Entry>,
    /// The faults so far; the last 1,024, if there are more.
    pub faults: Vec<Entry>,
}

impl Recording {
    /// The state just after `sequence`, or after the last event. Fails if there is no such event.
    pub fn state(&self, sequence: Option<u64>) -> Result<State> {
        let marks = self.marks();
        let (ledger, _) = self.ledger_at(&marks, sequence.unwrap_or(u64::MAX))?;
        self.check_reached(sequence, ledger.sequence)?;
        self.resolve(&marks, &ledger)
    }

    /// The ledger at `sequence` or at the last event, and the entries after it.
    pub(in crate::recording) fn ledger_at(
        &self,
        marks: &Marks,
        sequence: u64,
    ) -> Result<(Ledger, Entries)> {
        let (mut ledger, mut entries) = self.resume(marks, sequence);
        while ledger.sequence < sequence
            && let Some(entry) = entries.next()
        {
            ledger.count_in(&entry?);
        }
        Ok((ledger, entries))
    }

    /// Fetches the events that `ledger` names.
    pub(in crate::recording) fn resolve(&self, marks: &Marks, ledger: &Ledger) -> Result<State> {
        let in_force = ledger
            .open
            .keys()
            .chain(ledger.checkpoints.values())
            .chain(&ledger.faults);
        let mut wanted: Vec<(u64, bool)> = in_force.map(|&sequence| (sequence, true)).collect();
        if !wanted.contains(&(ledger.sequence, true)) && ledger.sequence > 0 {
            wanted.push((ledger.sequence, false));
        }
        wanted.sort_unstable();
        let counts = TYPE_NAMES.into_iter().zip(ledger.counts);
        let mut state = State {
            counts: counts.filter(|(_, count)| *count > 0).collect(),
            ..State::default()
        };
        let mut entries = self.entries();
        for (sequence, is_in_force) in wanted {
            if marks.lie_between(entries.last_sequence(), sequence) {
                entries = self.resume(marks, sequence - 1).1;
            }
            entries = entries.starting_at(sequence);
            let Some(entry) = entries.next().transpose()? else {
                break;
            };
            state.last = (sequence == ledger.sequence).then(|| entry.clone());
            match entry.event {
                _ if !is_in_force => {}
                Event::Arm { .. } => state.timers.push(entry),
                Event::Call { .. } => state.calls.push(entry),
                Event::Fault { .. } => state.faults.push(entry),
                _ => state.checkpoints.push(entry),
            }
        }
        Ok(state)
    }

    pub(super) fn check_reached(&self, wanted: Option<u64>, reached: u64) -> Result<()> {
        match wanted.filter(|&wanted| wanted > reached) {
            Some(wanted) => Err(Error::OutOfRange(format!(
                "{self} has no sequence {wanted}: its last is {reached}"
            ))),
            None => Ok(()),
        }
    }
}

impl State {
    fn sections(&self) -> [(&'static str, &[Entry]); 4] {
        [
            ("checkpoints", &self.checkpoints),
            ("timers", &self.timers),
            ("calls", &self.calls),
            ("faults", &self.faults),
        ]
    }
}

impl Display for State {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(last) = &self.last else {
            return writeln!(out, "before the first event");
        };
        let counts: Vec<_> = self
            .counts
            .iter()
            .map(|(name, count)| format!("{count} {name}"))
            .collect();
        write!(out, "after\n{last}\n\nevents so far: {}", counts.join(", "))?;
        let titles = [
            "latest checkpoints",
            "pending timers",
            "open calls",
            "faults",
        ];
        for (title, (_, entries)) in titles.into_iter().zip(self.sections()) {
            write!(out, "\n\n{title}: {}", entries.len())?;
            entries
                .iter()
                .try_for_each(|entry| write!(out, "\n{entry}"))?;
        }
        writeln!(out)
    }
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        map.serialize_entry("last", &self.last)?;
        map.serialize_entry(
            "counts",
            &Value::map(
                self.counts
                    .iter()
                    .map(|&(name, count)| (name, count.into())),
            ),
        )?;
        for (name, entries) in self.sections() {
            map.serialize_entry(name, entries)?;
        }
        map.end()
    }
}
