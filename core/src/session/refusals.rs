//! A call that the recorded clock refused is refused in the replay, whose clock is another.
//!
//! The refusal is recorded as a read, named after the call.

use super::{Mode, Session};
use crate::error::{Error, Result};
use crate::recording::{Entry, Event, Value};

const PREFIX: &str = "refusal of ";

type Make = fn(String) -> Error;

/// What a clock's calls fail with. The last stands for any other.
const KINDS: [(&str, Make); 5] = [
    ("invalid input", Error::InvalidInput),
    ("out of range", Error::OutOfRange),
    ("unsupported", Error::Unsupported),
    ("timeline lost", Error::TimelineLost),
    ("os", Error::Os),
];

impl Session {
    pub(super) fn record_refusal(&self, call: &str, error: &Error) {
        let Mode::Record(recorder) = &self.0.mode else {
            return;
        };
        let message = error.to_string();
        let kind = KINDS
            .iter()
            .find(|(_, make)| make(message.clone()) == *error);
        let kind = kind.map_or("os", |(kind, _)| kind);
        recorder.read(&format!("{PREFIX}{call}"), Value::list([kind, &message]));
    }

    /// In a replay: fails if `call` failed here.
    pub(super) fn repeat_refusal(&self, call: impl FnOnce() -> String) -> Result<()> {
        let replayer = self.replayer()?;
        let refused = |entry: Option<&Entry>| match &entry?.event {
            Event::Read { source, .. } if source.strip_prefix(PREFIX)? == call() => {
                Some(source.clone())
            }
            _ => None,
        };
        let Some(source) = replayer.peek(refused)? else {
            return Ok(());
        };
        let refusal = replayer.read(&source)?;
        let field = |index: usize| refusal.as_list()?.get(index)?.as_str();
        let kind = KINDS.iter().find(|(kind, _)| Some(*kind) == field(0));
        let make = kind.map_or(Error::Os as Make, |(_, make)| *make);
        Err(make(field(1).unwrap_or_default().into()))
    }
}

/// What the arming of a timer, or a sleep, is called.
pub(super) fn timer(recorded: u64) -> String {
    format!("timer #{recorded}")
}
