//! Numbers, redacts and writes a run's events. Its own failure never reaches the program.

use std::fmt;
use std::io;
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::event::{Due, Entry, Event, Outcome};
use super::format::{Output, Start, Writer};
use super::redact::{Redaction, Redactor};
use super::value::Value;
use super::{NoticeHandler, flusher, notify};
use crate::error::{Error, NoticeKind, Result};
use crate::os;

/// How to record. The default redacts secrets, and times events by the system clock.
#[derive(Clone, Default)]
pub struct RecordOptions {
    /// What is kept out of the file.
    pub redaction: Redaction,
    /// Kept, redacted, as [`Start::about`].
    pub about: Value,
    /// Gives now, for the events' times, in place of the system clock.
    pub now_ns: Option<Arc<dyn Fn() -> i64 + Send + Sync>>,
    /// Told, once, if the recorder fails. It may be called on a thread of tickline's own.
    pub on_notice: Option<NoticeHandler>,
}

/// A finished recording.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recorded {
    /// How many events it holds.
    pub events: u64,
    /// The recording, if it was made in memory.
    pub bytes: Vec<u8>,
}

/// Records one run. Clones are the same recorder, and any thread may use one.
///
/// No verb can fail. If the disk fills, or an event is too large, the recorder says so once, keeps
/// what it has written and ignores the rest; [`Self::failure`] and [`Self::finish`] give the cause.
/// It also ignores whatever comes after `finish`, or from a forked child. Dropping the last clone
/// finishes the file.
#[derive(Clone)]
pub struct Recorder(
    Arc<Shared>,
    #[expect(dead_code, reason = "it acts when dropped")] Arc<Finisher>,
);

/// Held by the clones but not by the flusher, so that the file is whole once the last is dropped.
struct Finisher(Arc<Shared>);

pub(super) struct Shared {
    name: String,
    is_file: bool,
    forks: u32,
    now_ns: Option<Arc<dyn Fn() -> i64 + Send + Sync>>,
    on_notice: Option<NoticeHandler>,
    state: Mutex<State>,
}

struct State {
    /// `None` once it has finished or failed.
    writer: Option<Writer>,
    redactor: Redactor,
    failure: Option<Error>,
    awaits_flush: bool,
}

impl Recorder {
    /// Streams to `path`, which is replaced and given mode 0600. Fails if it cannot be opened.
    pub fn create(path: impl AsRef<Path>, options: RecordOptions) -> Result<Self> {
        let path = path.as_ref();
        let recorder = Self::new(path.display().to_string(), Output::create(path)?, options);
        recorder.flush();
        Ok(recorder)
    }

    /// As [`Self::create`], for a service that must go on: a file that cannot be opened is reported
    /// like any later failure, and nothing is recorded.
    pub fn create_or_report(path: impl AsRef<Path>, options: RecordOptions) -> Self {
        Self::create(&path, options.clone()).unwrap_or_else(|error| {
            let name = path.as_ref().display().to_string();
            let stopped = Self::new(name, Output::Memory(Vec::new()), options);
            stopped.fail(&error.to_string());
            stopped
        })
    }

    /// Keeps the recording in memory, for [`Self::finish`] to give and perhaps [`super::save`].
    pub fn in_memory(options: RecordOptions) -> Self {
        Self::new("memory".into(), Output::Memory(Vec::new()), options)
    }

    fn new(name: String, output: Output, options: RecordOptions) -> Self {
        let RecordOptions {
            redaction,
            mut about,
            now_ns,
            on_notice,
        } = options;
        let mut redactor = Redactor::new(&redaction);
        redactor.redact_value(&mut about);
        let shared = Shared {
            name,
            is_file: matches!(output, Output::File(_)),
            forks: os::fork_count(),
            now_ns,
            on_notice,
            state: Mutex::new(State {
                writer: None,
                redactor,
                failure: None,
                awaits_flush: false,
            }),
        };
        match Writer::new(
            output,
            Start {
                time_ns: shared.now_ns(),
                about,
                redaction,
            },
        ) {
            Ok(writer) => shared.state.lock().writer = Some(writer),
            Err(cause) => shared.fail(shared.state.lock(), &cause),
        }
        let shared = Arc::new(shared);
        Self(shared.clone(), Arc::new(Finisher(shared)))
    }

    /// The program read `value` from the clock called `source`, such as `"Date.now"`.
    pub fn read(&self, source: &str, value: impl Into<Value>) {
        self.record(Event::Read {
            source: source.into(),
            value: value.into(),
        });
    }

    /// The program drew `value` from `source`, such as `"Math.random"`. Draws are never redacted.
    pub fn draw(&self, source: &str, value: impl Into<Value>) {
        self.record(Event::Draw {
            source: source.into(),
            value: value.into(),
        });
    }

    /// The program armed a timer. Gives its id.
    pub fn arm(&self, name: &str, due: Due) -> u64 {
        self.record(Event::Arm {
            name: name.into(),
            due,
        })
    }

    /// A timer's code is about to run. Ignored unless the timer is pending.
    pub fn fire(&self, timer: u64) {
        self.record(Event::Fire {
            timer,
            deadline_ns: None,
        });
    }

    /// The program cancelled a timer, or gave up on a call. Ignored unless that is still open.
    pub fn cancel(&self, id: u64) {
        self.record(Event::Cancel { id });
    }

    /// The program began a call of `kind` `"http"`, `"db"` or `"effect"`. Gives its id.
    ///
    /// Redaction knows these shapes, in arguments and in outcomes:
    /// - a map with `headers` (a map, or a list of pairs) and a whole `body`, compressed or not;
    /// - a map with `sql` and `params`;
    /// - a map with `columns` (names) and `rows` (lists).
    pub fn call(&self, kind: &str, name: &str, arguments: impl Into<Value>) -> u64 {
        self.record(Event::Call {
            kind: kind.into(),
            name: name.into(),
            arguments: arguments.into(),
        })
    }

    /// The program is about to be given a call's outcome. Ignored unless the call is open.
    pub fn complete(&self, call: u64, outcome: Outcome) {
        self.record(Event::Complete { call, outcome });
    }

    /// The program is about to handle something that came from outside.
    pub fn input(&self, name: &str, value: impl Into<Value>) {
        self.record(Event::Input {
            name: name.into(),
            value: value.into(),
        });
    }

    /// A fault, in its text form, was put on `host`'s wall. The empty host is the common wall.
    pub fn fault(&self, host: &str, fault: &str) {
        self.record_at(
            self.0.now_ns(),
            host,
            Event::Fault {
                fault: fault.into(),
            },
        );
    }

    /// The program's state, or a hash of it, which a replay must arrive at too.
    pub fn checkpoint(&self, name: &str, state: impl Into<Value>) {
        self.record(Event::Checkpoint {
            name: name.into(),
            state: state.into(),
        });
    }

    /// A remark for whoever reads the recording.
    pub fn note(&self, name: &str, value: impl Into<Value>) {
        self.record(Event::Note {
            name: name.into(),
            value: value.into(),
        });
    }

    #[inline]
    pub(crate) fn record(&self, event: Event) -> u64 {
        self.record_at(self.0.now_ns(), "", event)
    }

    /// Records any event as happening now, on `host`.
    pub fn record_on(&self, host: &str, event: Event) -> u64 {
        self.record_at(self.0.now_ns(), host, event)
    }

    /// Redacts a list of arguments by the names of their parameters, which are not recorded.
    pub fn redact_parameters(&self, names: &[String], arguments: &mut Value) {
        let (Some(mut state), Value::List(values)) = (self.0.lock(), arguments) else {
            return;
        };
        for (name, value) in names.iter().zip(values) {
            state.redactor.redact_if_secret(name, value);
        }
    }

    /// Records any event, with a time and a host of the caller's choosing. A time before the last
    /// one is raised to it. Gives the sequence number, or 0 if the event is ignored.
    pub fn record_at(&self, time_ns: i64, host: &str, mut event: Event) -> u64 {
        let Some(mut guard) = self.0.lock() else {
            return 0;
        };
        let state = &mut *guard;
        let is_wanted = |writer: &&mut Writer| event.subject().is_none_or(|id| writer.is_open(id));
        let Some(writer) = state.writer.as_mut().filter(is_wanted) else {
            return 0;
        };
        let entry = Entry {
            sequence: writer.last_sequence() + 1,
            time_ns: time_ns.max(writer.last_time_ns()),
            host: host.into(),
            is_redacted: state.redactor.redact(&mut event),
            event,
        };
        let mut written = writer.append(&entry);
        if self.0.is_file && !state.awaits_flush {
            state.awaits_flush = flusher::flush_soon(Arc::downgrade(&self.0));
            if !state.awaits_flush {
                written = written.and_then(|()| writer.flush());
            }
        }
        if let Err(cause) = written {
            self.0.fail(guard, &cause);
        }
        entry.sequence
    }

    /// Hands all that has been recorded to the operating system. That happens anyway within 100 ms.
    pub fn flush(&self) {
        self.0.flush();
    }

    /// Stops the recording, as a full disk would, because of something that the caller cannot
    /// record, such as a value with no data form.
    pub fn fail(&self, why: &str) {
        if let Some(state) = self.0.lock().filter(|state| state.writer.is_some()) {
            self.0
                .fail(state, &io::Error::new(io::ErrorKind::InvalidData, why));
        }
    }

    /// Why the recorder has stopped, if it has failed.
    pub fn failure(&self) -> Option<Error> {
        self.0.lock()?.failure.clone()
    }

    /// Ends the recording. An error has been reported already, so a service may ignore it.
    pub fn finish(&self) -> Result<Recorded> {
        self.0.finish()
    }
}

impl Shared {
    #[inline]
    fn now_ns(&self) -> i64 {
        self.now_ns
            .as_ref()
            .map_or_else(os::system_now_ns, |now_ns| now_ns())
    }

    /// `None` in a forked child, where the file is the parent's and the lock may never be released.
    #[inline]
    fn lock(&self) -> Option<MutexGuard<'_, State>> {
        (self.forks == os::fork_count()).then(|| self.state.lock())
    }

    pub fn flush(&self) {
        let Some(mut state) = self.lock() else {
            return;
        };
        state.awaits_flush = false;
        if let Some(Err(cause)) = state.writer.as_mut().map(Writer::flush) {
            self.fail(state, &cause);
        }
    }

    #[cold]
    fn fail(&self, mut state: MutexGuard<'_, State>, cause: &io::Error) {
        if let Some(mut writer) = state.writer.take() {
            // After a refused event the file is sound, and what came before is worth keeping.
            if cause.kind() == io::ErrorKind::InvalidData {
                let _ = writer.flush();
            }
            writer.close();
        }
        let message = format!("recording to {} has stopped: {cause}", self.name);
        state.failure = Some(Error::Os(message.clone()));
        drop(state);
        notify(
            self.on_notice.as_ref(),
            NoticeKind::RecordingFailed,
            message,
        );
    }

    fn finish(&self) -> Result<Recorded> {
        let over =
            || Error::InvalidInput("this recording has finished, or is another process's".into());
        let mut state = self.lock().ok_or_else(over)?;
        if let Some(Err(cause)) = state.writer.as_mut().map(|writer| writer.end(false)) {
            self.fail(state, &cause);
            state = self.state.lock();
        }
        match state.writer.take() {
            Some(writer) => Ok(Recorded {
                events: writer.last_sequence(),
                bytes: writer.close(),
            }),
            None => Err(state.failure.clone().unwrap_or_else(over)),
        }
    }
}

impl Drop for Finisher {
    fn drop(&mut self) {
        if self.0.is_file {
            let _ = self.0.finish();
        }
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Recorder").field(&self.0.name).finish()
    }
}
