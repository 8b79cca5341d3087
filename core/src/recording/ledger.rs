//! Which earlier events are still in force. A file holds copies of this, so a reader can start late.

use std::collections::{BTreeMap, VecDeque};

use super::event::{Due, Entry, Event, TYPE_NAMES};
use super::value::Value;

/// How many faults, and how many names of checkpoints, are remembered.
const MOST_KEPT: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    /// The last event counted in.
    pub sequence: u64,
    pub counts: [u64; TYPE_NAMES.len()],
    /// Pending timers and open calls, and whether each outlives its firing.
    pub open: BTreeMap<u64, bool>,
    /// The latest checkpoint of each name.
    pub checkpoints: BTreeMap<String, u64>,
    pub faults: VecDeque<u64>,
}

impl Ledger {
    pub fn count_in(&mut self, entry: &Entry) {
        let sequence = entry.sequence;
        self.sequence = sequence;
        let count = &mut self.counts[entry.event.type_index()];
        *count = count.saturating_add(1);
        match &entry.event {
            Event::Arm { due, .. } => {
                self.open.insert(sequence, matches!(due, Due::Every(_)));
            }
            Event::Call { .. } => drop(self.open.insert(sequence, false)),
            Event::Fire { timer, .. } if self.open.get(timer) == Some(&true) => {}
            Event::Checkpoint { name, .. } => self.keep_checkpoint(name, sequence),
            Event::Fault { .. } => {
                self.faults.push_back(sequence);
                if self.faults.len() > MOST_KEPT {
                    self.faults.pop_front();
                }
            }
            event => drop(event.subject().map(|id| self.open.remove(&id))),
        }
    }

    fn keep_checkpoint(&mut self, name: &str, sequence: u64) {
        if let Some(latest) = self.checkpoints.get_mut(name) {
            return *latest = sequence;
        }
        if self.checkpoints.len() >= MOST_KEPT {
            let mut ages: Vec<u64> = self.checkpoints.values().copied().collect();
            let median = *ages.select_nth_unstable(MOST_KEPT / 2).1;
            self.checkpoints.retain(|_, latest| *latest >= median);
        }
        self.checkpoints.insert(name.into(), sequence);
    }

    pub fn to_value(&self) -> Value {
        let open = |repeats| {
            let chosen = self.open.iter().filter(move |(_, flag)| **flag == repeats);
            Value::list(chosen.map(|(id, _)| *id))
        };
        let checkpoints = self.checkpoints.iter();
        Value::map([
            (
                "counts",
                Value::map(TYPE_NAMES.into_iter().zip(self.counts.map(Value::from))),
            ),
            ("open", open(false)),
            ("repeating", open(true)),
            (
                "checkpoints",
                Value::map(checkpoints.map(|(name, &at)| (&**name, at.into()))),
            ),
            ("faults", Value::list(self.faults.iter().copied())),
        ])
    }

    pub fn from_value(sequence: u64, value: &Value) -> Option<Self> {
        let numbers = |key| -> Option<Vec<u64>> {
            value
                .get(key)?
                .as_list()?
                .iter()
                .map(Value::as_int)
                .collect()
        };
        let (counts, Value::Map(checkpoints)) = (value.get("counts")?, value.get("checkpoints")?)
        else {
            return None;
        };
        let once = numbers("open")?.into_iter().map(|id| (id, false));
        let repeating = numbers("repeating")?.into_iter().map(|id| (id, true));
        let checkpoints = checkpoints
            .iter()
            .map(|(name, at)| Some((name.as_str()?.into(), at.as_int()?)));
        Some(Self {
            sequence,
            counts: TYPE_NAMES.map(|name| counts.get(name).and_then(Value::as_int).unwrap_or(0)),
            open: once.chain(repeating).collect(),
            checkpoints: checkpoints.collect::<Option<_>>()?,
            faults: numbers("faults")?.into(),
        })
    }
}
