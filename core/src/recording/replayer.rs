//! Holds a program to a recording, and gives it the recorded answers in the recorded order.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::event::{Due, Entry, Event, Outcome};
use super::format::{Entries, Recording};
use super::matching::difference;
use super::redact::{REDACTED, Redactor};
use super::value::{Plain, Value};
use super::{NoticeHandler, notify};
use crate::driver::DEFAULT_STALL_LIMIT;
use crate::error::{Error, NoticeKind, Result};
use crate::os;

/// How many redacted events a replay lists.
const MOST_LISTED: usize = 1000;
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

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

struct Cursor {
    entries: Entries,
    /// The next entry that is not a note, once it has been read.
    head: Option<Entry>,
    time_ns: i64,
    redactor: Redactor,
    /// Pending timers and open calls: the name of each, and whether it outlives its firing.
    open: HashMap<u64, (String, bool)>,
    progress: Replayed,
    failure: Option<Error>,
    divergence: Option<Divergence>,
    waiting_since_ns: Option<i64>,
    stall_limit: Duration,
    on_notice: Option<NoticeHandler>,
}

impl Replayer {
    /// Replays the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Recording::open(path).map(|recording| Self::new(&recording))
    }

    /// Replays `recording` from its start, with the redaction rules that it was made with.
    pub fn new(recording: &Recording) -> Self {
        Self(Arc::new(Mutex::new(Cursor {
            entries: recording.entries(),
            head: None,
            time_ns: recording.start().time_ns,
            redactor: Redactor::new(&recording.start().redaction),
            open: HashMap::new(),
            progress: Replayed::default(),
            failure: None,
            divergence: None,
            waiting_since_ns: None,
            stall_limit: DEFAULT_STALL_LIMIT,
            on_notice: None,
        })))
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

impl Cursor {
    fn summary(&self) -> Replayed {
        Replayed {
            is_recovered: self.entries.is_recovered(),
            ..self.progress.clone()
        }
    }

    fn peek(&mut self) -> Result<Option<&Entry>> {
        while self.head.is_none() {
            match self.entries.next().transpose()? {
                Some(Entry {
                    event: Event::Note { .. },
                    ..
                }) => {}
                None => return self.entries.check_complete().map(|()| None),
                entry => self.head = entry,
            }
        }
        Ok(self.head.as_ref())
    }

    fn take_if(&mut self, is_wanted: impl FnOnce(&Event) -> bool) -> Result<Option<Event>> {
        self.peek()?;
        let Some(Entry {
            sequence,
            time_ns,
            is_redacted,
            event,
            ..
        }) = self.head.take_if(|head| is_wanted(&head.event))
        else {
            return Ok(None);
        };
        (self.time_ns, self.waiting_since_ns) = (time_ns, None);
        self.progress.events += 1;
        if is_redacted && event.comes_from_outside() && self.progress.redacted.len() < MOST_LISTED {
            self.progress.redacted.push(sequence);
        }
        match &event {
            Event::Arm { name, due } => drop(
                self.open
                    .insert(sequence, (name.clone(), matches!(due, Due::Every(_)))),
            ),
            Event::Call { name, .. } => drop(self.open.insert(sequence, (name.clone(), false))),
            Event::Fire { timer, .. }
                if self.open.get(timer).is_some_and(|(_, repeats)| *repeats) => {}
            Event::Checkpoint { .. } => self.progress.checkpoints += 1,
            event => drop(event.subject().map(|id| self.open.remove(&id))),
        }
        Ok(Some(event))
    }

    fn take_value(
        &mut self,
        type_name: &str,
        source: &str,
        length: Option<usize>,
    ) -> Result<Value> {
        let length_of = |event: &Event| Some(event.value()?.as_bytes()?.len());
        let is_it = |event: &Event| {
            event.type_name() == type_name
                && event.name() == Some(source)
                && (length.is_none() || length == length_of(event))
        };
        if let Some(Event::Read { value, .. } | Event::Draw { value, .. }) = self.take_if(is_it)? {
            return Ok(value);
        }
        let size = length
            .map(|length| format!(" of {length} bytes"))
            .unwrap_or_default();
        Err(self.diverge(format!("{type_name} {}{size}", Plain(source)), None))
    }

    /// Takes the next entry if it is `actual`, and gives its sequence number.
    fn act(&mut self, mut actual: Event) -> Result<u64> {
        self.redactor.redact(&mut actual);
        let found = self
            .peek()?
            .map(|head| (head.sequence, difference(&head.event, &actual)));
        match found {
            Some((sequence, None)) => self.take_if(|_| true).map(|_| sequence),
            Some((_, Some(detail))) => Err(self.diverge(
                self.describe(&actual),
                Some(detail).filter(|detail| !detail.is_empty()),
            )),
            None => Err(self.diverge(self.describe(&actual), None)),
        }
    }

    /// How long to leave the program alone: a quarter of the wait so far, and nothing at first.
    fn pause(&mut self) -> Result<Duration> {
        let now_ns = os::real_ns();
        let waited =
            Duration::from_nanos(now_ns.abs_diff(*self.waiting_since_ns.get_or_insert(now_ns)));
        if waited >= self.stall_limit {
            let actual = format!(
                "nothing: the program has not acted for {:?}",
                self.stall_limit
            );
            return Err(self.diverge(actual, None));
        }
        Ok((waited / 4)
            .saturating_sub(Duration::from_millis(1))
            .min(LONGEST_PAUSE))
    }

    fn label(&self, id: u64) -> String {
        let name = self.open.get(&id).map_or("", |(name, _)| name);
        format!("#{id} ({})", Plain(name))
    }

    fn describe(&self, event: &Event) -> String {
        match event.subject() {
            Some(id) => format!("{} {}", event.type_name(), self.label(id)),
            None => event.to_string(),
        }
    }

    /// The head must have been read.
    fn diverge(&mut self, actual: String, detail: Option<String>) -> Error {
        let end = self.entries.last_sequence() + 1;
        let (sequence, expected) = match &self.head {
            Some(head) => (head.sequence, self.describe(&head.event)),
            None if self.entries.is_recovered() => (end, "the end of what was recovered".into()),
            None => (end, "the end of the recording".into()),
        };
        let mut message = self
            .divergence
            .insert(Divergence {
                sequence,
                expected,
                actual,
                detail,
            })
            .to_string();
        if let Some(sequence) = self.progress.redacted.first() {
            message +=
                &format!("\nnote: the program was handed a redacted value at sequence {sequence}");
        }
        self.failure.insert(Error::Diverged(message)).clone()
    }
}

impl fmt::Debug for Replayer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Replayer").finish_non_exhaustive()
    }
}
