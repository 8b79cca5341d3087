//! An open recording, and looking inside it.

use napi::Either;
use napi_derive::napi;
use tickline::Result;
use tickline::recording::{self, Change, Entry, Event, Moment, Value};

use super::wire::Wire;
use crate::values::{Code, guarded};

#[napi]
pub struct Recording(pub(super) recording::Recording);

#[napi]
impl Recording {
    #[napi(constructor)]
    pub fn new(session: Either<String, &[u8]>) -> napi::Result<Self, Code> {
        let opened = guarded(|| match session {
            Either::A(path) => recording::Recording::open(path),
            Either::B(bytes) => recording::Recording::from_bytes(bytes),
        });
        opened.map(Self)
    }

    #[napi]
    pub fn timeline(&self) -> napi::Result<Wire, Code> {
        guarded(|| {
            let history = self.0.history(None)?;
            Ok(Wire(Value::list(
                history.timeline().iter().map(Moment::to_value),
            )))
        })
    }

    #[napi]
    pub fn state_at(&self, sequence: f64) -> napi::Result<Wire, Code> {
        guarded(|| self.state(sequence).map(Wire))
    }

    #[napi]
    pub fn diff(&self, from: f64, to: f64) -> napi::Result<Wire, Code> {
        guarded(|| {
            let changes = recording::changes(&self.state(from)?, &self.state(to)?);
            let list = |changes: Vec<Change>| Value::list(changes.into_iter().map(from_change));
            Ok(Wire(Value::map([
                ("added", list(changes.added)),
                ("removed", list(changes.removed)),
                ("changed", list(changes.changed)),
            ])))
        })
    }

    fn state(&self, sequence: f64) -> Result<Value> {
        let history = self.0.history(Some(sequence as u64))?;
        Ok(Value::map([
            ("dateNowValues", history.values("Date.now")),
            ("randomValues", history.values("Math.random")),
            ("dbQueries", history.calls("db")),
            ("httpCalls", history.calls("http")),
        ]))
    }
}

fn from_change(change: Change) -> Value {
    let fields = [
        Some(("path", change.path.into())),
        change.before.map(|value| ("before", value)),
        change.after.map(|value| ("after", value)),
    ];
    Value::map(fields.into_iter().flatten())
}

/// The index at which two lists first differ, and how, unless one of them has ended there.
#[napi]
pub fn first_difference(
    left: Vec<Wire>,
    right: Vec<Wire>,
) -> napi::Result<Option<(f64, Option<String>)>, Code> {
    let entries = |items: Vec<Wire>| {
        (0..).zip(items).map(|(sequence, Wire(value))| {
            Ok(Entry {
                sequence,
                time_ns: 0,
                host: String::new(),
                is_redacted: false,
                event: Event::Note {
                    name: String::new(),
                    value,
                },
            })
        })
    };
    let found = guarded(|| recording::first_difference(entries(left), entries(right), 0, false))?;
    Ok(found.map(|found| (found.sequence as f64, found.detail)))
}
