//! All that a run has done so far. Unlike a state, this is as large as the recording.

use std::collections::HashMap;

use crate::error::Result;
use crate::recording::event::{Entry, Event};
use crate::recording::format::Recording;
use crate::recording::value::Value;

/// One line of a run's timeline.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Moment<'a> {
    /// What happened.
    pub entry: &'a Entry,
    /// The event's name, or that of the timer or call that it ends.
    pub name: &'a str,
    /// From the start of a timer or call to its first end, on the start; from the start, on an end.
    pub duration_ns: Option<i64>,
}

impl Moment<'_> {
    /// A map of `sequence`, `time_ns`, `host`, `type`, `name`, `redacted` and, where they apply,
    /// `duration_ns`, `of`, `kind`, and `value` or `error`.
    pub fn to_value(&self) -> Value {
        let Entry { event, .. } = self.entry;
        let mut fields = vec![
            ("sequence", self.entry.sequence.into()),
            ("time_ns", self.entry.time_ns.into()),
            ("host", self.entry.host.as_str().into()),
            ("type", event.type_name().into()),
            ("name", self.name.into()),
            ("redacted", self.entry.is_redacted.into()),
        ];
        fields.extend(self.duration_ns.map(|ns| ("duration_ns", ns.into())));
        fields.extend(event.subject().map(|id| ("of", id.into())));
        if let Event::Call { kind, .. } = event {
            fields.push(("kind", kind.as_str().into()));
        }
        let has_failed = matches!(event, Event::Complete { outcome, .. } if outcome.is_err());
        let key = if has_failed { "error" } else { "value" };
        fields.extend(event.value().map(|value| (key, value.clone())));
        Value::map(fields)
    }
}

/// A recording's entries up to some point, in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct History {
    /// In order, from the first.
    pub entries: Vec<Entry>,
}

impl Recording {
    /// The entries up to and including `sequence`, or all of them. Fails if there is no such entry.
    pub fn history(&self, sequence: Option<u64>) -> Result<History> {
        let count = sequence
            .and_then(|sequence| sequence.try_into().ok())
            .unwrap_or(usize::MAX);
        let entries: Vec<Entry> = self.entries().take(count).collect::<Result<_>>()?;
        self.check_reached(sequence, entries.len() as u64)?;
        Ok(History { entries })
    }
}

impl History {
    /// The first event that fires, cancels or completes each timer and call.
    fn ends(&self) -> HashMap<u64, &Entry> {
        let entries = self.entries.iter().rev();
        entries
            .filter_map(|entry| Some((entry.event.subject()?, entry)))
            .collect()
    }

    /// Every entry, with its name and duration worked out.
    pub fn timeline(&self) -> Vec<Moment<'_>> {
        let ends = self.ends();
        let moments = self.entries.iter().map(|entry| {
            let index = entry
                .event
                .subject()
                .and_then(|id| usize::try_from(id).ok()?.checked_sub(1));
            let start = index.and_then(|index| self.entries.get(index));
            let span = start
                .map(|start| (start, entry))
                .or_else(|| Some((entry, *ends.get(&entry.sequence)?)));
            Moment {
                entry,
                name: start.unwrap_or(entry).event.name().unwrap_or_default(),
                duration_ns: span.map(|(start, end)| end.time_ns.saturating_sub(start.time_ns)),
            }
        });
        moments.collect()
    }

    /// A list of the values read or drawn from `source`, such as `"Date.now"`.
    pub fn values(&self, source: &str) -> Value {
        Value::list(self.entries.iter().filter_map(|entry| match &entry.event {
            Event::Read {
                source: name,
                value,
            }
            | Event::Draw {
                source: name,
                value,
            } if name == source => Some(value.clone()),
            _ => None,
        }))
    }

    /// A list of the calls of `kind`. Each is a map of `sequence`, `name`, `arguments` and `status`
    /// (`"pending"`, `"ok"`, `"failed"` or `"cancelled"`), with `result` or `error` once it has one.
    pub fn calls(&self, kind: &str) -> Value {
        let ends = self.ends();
        Value::list(self.entries.iter().filter_map(|entry| {
            let Event::Call {
                kind: its_kind,
                name,
                arguments,
            } = &entry.event
            else {
                return None;
            };
            (its_kind == kind).then_some(())?;
            let (status, outcome) = match ends.get(&entry.sequence).map(|end| &end.event) {
                Some(Event::Complete {
                    outcome: Ok(result),
                    ..
                }) => ("ok", Some(("result", result.clone()))),
                Some(Event::Complete {
                    outcome: Err(error),
                    ..
                }) => ("failed", Some(("error", error.clone()))),
                Some(_) => ("cancelled", None),
                None => ("pending", None),
            };
            let fields = [
                ("sequence", entry.sequence.into()),
                ("name", name.as_str().into()),
                ("arguments", arguments.clone()),
                ("status", status.into()),
            ];
            Some(Value::map(fields.into_iter().chain(outcome)))
        }))
    }
}
