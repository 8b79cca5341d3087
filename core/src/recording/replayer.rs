//! Holds a program to a recording, and gives it the recorded answers in the recorded order.

use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::cursor::Cursor;
use super::event::{Due, Entry, Event, Outcome};
use super::format::Recording;
use super::redact::REDACTED;
use super::value::Value;
use super::{NoticeHandler, notify};
use crate::error::{Error, NoticeKind, Result};

/// What happens next in a replay.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Turn {
    /// Run this timer's code, then let the program settle.
    Fire {
        timer: u64,
        deadline_ns: Option<i64>,
    },
    /// Give this call its outcome, then let the program settle.
    Complete { call: u64, outcome: Outcome },
    /// Feed this to the program, then let it settle.
    Input { name: String, value: Value },
    /// Put this fault on the wall of `host`.
    Fault { host: String, fault: String },
    /// The program must act next. Let it run, and ask again once it has acted or this much real
    /// time has passed. Zero means after one turn of the event loop.
    Wait(Duration),
    /// Nothing is left. Call [`Replayer::finish`] when the program ends.
    End,
}

/// Where a replay left its recording.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Divergence {
    /// The event that should have come next; one past the last, if none should.
    pub sequence: u64,
    /// What the recording has there.
    pub expected: String,
    /// What the program did.
    pub actual: String,
    /// Which part differs, when the two are alike.
    pub detail: Option<String>,
}

impl Display for Divergence {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            sequence,
            expected,
            actual,
            detail,
        } = self;
        write!(
            out,
            "replay diverged at sequence {sequence}\n  expected: {expected}\n  came:     {actual}"
        )?;
        detail
            .iter()
            .try_for_each(|detail| write!(out, "\n  differs:  {detail}"))
    }
}

/// A replay that matched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replayed {
    /// How many events were replayed.
    pub events: u64,
    /// How many of them were checkpoints.
    pub checkpoints: u64,
    /// The first thousand events at which the program was handed a redacted value.
    pub redacted: Vec<u64>,
    /// Whether the recording had been recovered, so that the run went on past its end.
    pub is_recovered: bool,
}

/// Replays one run. Clones are the same replay, and any thread may use one.
///
/// Each verb fails with [`Error::Diverged`] unless it is what the recording has next. The first
/// failure is final: every later verb, [`Self::turn`] and [`Self::finish`] give it again, so a
/// program cannot hide it by catching it.
#[derive(Clone)]
pub struct Replayer(Arc<Mutex<Cursor>>);

impl Replayer {
    /// Replays the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Recording::open(path).map(|recording| Self::new(&recording))
    }

    /// Replays `recording` from its start, with the redaction rules that it was made with.
    pub fn new(recording: &Recording) -> Self {
        Self(Arc::new(Mutex::new(Cursor::new(recording))))
    }

    /// Sends the notice that a redacted value was handed out to `handler`, not standard error.
    pub fn on_notice(&self, handler: NoticeHandler) {
        self.0.lock().on_notice = Some(handler);
    }

    /// How long [`Self::turn`] waits, in real time, for a program that does not act.
    pub fn set_stall_limit(&self, limit: Duration) {
        self.0.lock().stall_limit = limit;
    }

    /// The time of the last event replayed.
    pub fn now_ns(&self) -> i64 {
        self.0.lock().time_ns
    }

    /// The recorded read of the clock called `source`.
    pub fn read(&self, source: &str) -> Result<Value> {
        self.step(|cursor| cursor.take_value("read", source, None))
    }

    /// The recorded draw from `source`.
    pub fn draw(&self, source: &str) -> Result<Value> {
        self.step(|cursor| cursor.take_value("draw", source, None))
    }

    /// The recorded draw from `source`, which must be of `length` bytes.
    pub fn draw_bytes(&self, source: &str, length: usize) -> Result<Vec<u8>> {
        let value = self.step(|cursor| cursor.take_value("draw", source, Some(length)))?;
        Ok(value.as_bytes().unwrap_or_default().into())
    }

    /// The program arms a timer. Gives the id that [`Turn::Fire`] will have.
    pub fn arm(&self, name: &str, due: Due) -> Result<u64> {
        self.step(|cursor| {
            cursor.act(Event::Arm {
                name: name.into(),
                due,
            })
        })
    }

    /// The program cancels a timer, or gives up on a call. Ignored unless that is still open.
    pub fn cancel(&self, id: u64) -> Result<()> {
        self.step(|cursor| match cursor.open.contains_key(&id) {
            true => cursor.act(Event::Cancel { id }).map(drop),
            false => Ok(()),
        })
    }

    /// The program begins a call. Gives the id that [`Turn::Complete`] will have.
    ///
    /// The arguments are redacted as the recorded ones were, and a secret matches any other.
    pub fn call(&self, kind: &str, name: &str, arguments: impl Into<Value>) -> Result<u64> {
        let event = Event::Call {
            kind: kind.into(),
            name: name.into(),
            arguments: arguments.into(),
        };
        self.step(|cursor| cursor.act(event))
    }

    /// The outcome of a call that blocks the program, which must be what the recording has next.
    pub fn outcome(&self, call: u64) -> Result<Outcome> {
        self.step(|cursor| {
            let is_it =
                |event: &Event| matches!(event, Event::Complete { call: id, .. } if *id == call);
            match cursor.take_if(is_it)? {
                Some(Event::Complete { outcome, .. }) => Ok(outcome),
                _ => Err(cursor.diverge(format!("a wait for {}", cursor.label(call)), None)),
            }
        })
    }

    /// The program's state, or a hash of it, which must be the recorded one.
    pub fn checkpoint(&self, name: &str, state: impl Into<Value>) -> Result<()> {
        let event = Event::Checkpoint {
            name: name.into(),
            state: state.into(),
        };
        self.step(|cursor| cursor.act(event).map(drop))
    }

    /// Takes the world's next move, if it is the world's turn. Ask whenever the program has settled.
    ///
    /// Fails if it has been the program's turn for the stall limit.
    pub fn turn(&self) -> Result<Turn> {
        self.step(|cursor| {
            let head = cursor
                .peek()?
                .filter(|head| matches!(head.event, Event::Fault { .. }));
            let host = head.map(|head| head.host.clone()).unwrap_or_default();
            Ok(match cursor.take_if(Event::comes_from_outside)? {
                Some(Event::Fire { timer, deadline_ns }) => Turn::Fire { timer, deadline_ns },
                Some(Event::Complete { call, outcome }) => Turn::Complete { call, outcome },
                Some(Event::Input { name, value }) => Turn::Input { name, value },
                Some(Event::Fault { fault }) => Turn::Fault { host, fault },
                _ if cursor.head.is_some() => Turn::Wait(cursor.pause()?),
                _ => Turn::End,
            })
        })
    }

    /// How long to wait for a program that has outlasted its recording, or for another of its
    /// threads to act. Fails if nothing has been replayed for the stall limit.
    pub fn linger(&self) -> Result<Duration> {
        self.step(|cursor| {
            cursor.peek()?;
            cursor.pause()
        })
    }

    /// Looks at the next entry, or at `None` if there is none, without taking it.
    pub fn peek<T>(&self, look: impl FnOnce(Option<&Entry>) -> T) -> Result<T> {
        self.step(|cursor| cursor.peek().map(look))
    }

    /// Whether the next event is the outcome of `call`, and is a [`Value::Typed`] called `marker`.
    /// Bindings so mark the outcome of a function that might have returned a promise, and did not.
    pub fn ends_next_as(&self, call: u64, marker: &str) -> Result<bool> {
        self.peek(|next| {
            let end = next.filter(|next| next.event.subject() == Some(call));
            let outcome = end.and_then(|end| end.event.value());
            matches!(outcome, Some(Value::Typed(name, _)) if name == marker)
        })
    }

    /// Fails the replay because the program did something that no verb covers, such as opening a
    /// socket, or because it waits for something that will never come. `actual` says what.
    pub fn diverge(&self, actual: &str) -> Error {
        let result = self.step(|cursor| {
            cursor.peek()?;
            Ok(cursor.diverge(actual.into(), None))
        });
        result.unwrap_or_else(|earlier| earlier)
    }

    /// Why the replay has failed, if it has.
    pub fn failure(&self) -> Option<Error> {
        self.0.lock().failure.clone()
    }

    /// The parts of that failure, if it is a divergence.
    pub fn divergence(&self) -> Option<Divergence> {
        self.0.lock().divergence.clone()
    }

    /// The program has ended. Fails if the replay has failed, or if an event is left over.
    pub fn finish(&self) -> Result<Replayed> {
        self.step(|cursor| match cursor.peek()? {
            None => Ok(cursor.summary()),
            Some(_) => Err(cursor.diverge(
                "the end of the program, with this event left over".into(),
                None,
            )),
        })
    }

    /// What was replayed, if the only failure is that the program went on past a recovered end.
    pub(crate) fn outrun_recovery(&self) -> Option<Replayed> {
        let cursor = self.0.lock();
        let is_past_end = cursor.divergence.as_ref()?.sequence > cursor.entries.last_sequence();
        (is_past_end && cursor.entries.is_recovered()).then(|| cursor.summary())
    }

    /// Makes a failure final, and gives the notice of a redacted value once the lock is released.
    fn step<T>(&self, body: impl FnOnce(&mut Cursor) -> Result<T>) -> Result<T> {
        let mut cursor = self.0.lock();
        if let Some(failure) = &cursor.failure {
            return Err(failure.clone());
        }
        let has_told = !cursor.progress.redacted.is_empty();
        let result = body(&mut cursor).inspect_err(|error| cursor.failure = Some(error.clone()));
        if let (false, Some(sequence)) = (has_told, cursor.progress.redacted.first()) {
            let message = format!(
                "the replay handed the program a redacted value at sequence {sequence}: it reads {REDACTED:?} where the recorded run had a secret"
            );
            let handler = cursor.on_notice.clone();
            drop(cursor);
            notify(handler.as_ref(), NoticeKind::Redacted, message);
        }
        result
    }
}

impl fmt::Debug for Replayer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Replayer").finish_non_exhaustive()
    }
}
