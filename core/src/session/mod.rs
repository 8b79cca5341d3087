//! A clock through which an engine is recorded or replayed, with no change to the engine's code.

mod feed;
mod refusals;
mod tasks;
mod timers;

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::clock::{Clock, Scheduler, Sleep};
use crate::error::{Error, Result};
use crate::event::TimerId;
use crate::recording::{Outcome, RecordOptions, Recorder, Replayer, Value};
use crate::text;
use crate::wall::Fault;

const NOW: &str = "now";
const WALL: &str = "wall";
const SLEEP: &str = "sleep";
const EFFECT: &str = "effect";

/// An engine's clock, timers, inputs and checkpoints. Clones are the same session.
///
/// While recording it passes each call on to a real clock. In a replay it answers from the file,
/// and a virtual clock advances to each event. The engine must use it from one thread at a time;
/// code that is not replayed, such as the loop that reads the network, uses the clock underneath.
///
/// ```
/// use tickline::recording::Value;
/// use tickline::{Clock, Scheduler, Session};
///
/// fn handle(session: &Session, total: &mut i64, amount: &Value) -> tickline::Result<()> {
///     *total += amount.as_int::<i64>().unwrap_or(0) * (session.now_ns() % 7);
///     session.checkpoint("total", *total)
/// }
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("run.mcap");
/// let (live, mut total) = (Session::record(&Scheduler::system(), &path, Default::default())?, 0);
/// live.input("add", 5);
/// handle(&live, &mut total, &5.into())?;
/// live.finish()?;
///
/// let (again, mut replayed) = (Session::replay(&path)?, 0);
/// again.feed(|_name, amount| handle(&again, &mut replayed, &amount))?;
/// assert_eq!(replayed, total);
/// # Ok::<(), tickline::Error>(())
/// ```
#[derive(Clone)]
pub struct Session(Arc<Inner>);

struct Inner {
    scheduler: Scheduler,
    mode: Mode,
    pending: Mutex<Pending>,
}

enum Mode {
    Record(Recorder),
    Replay(Replayer),
}

#[derive(Default)]
struct Pending {
    /// The engine's ids count from 1, so that they are the same in a replay.
    last_id: u64,
    timers: HashMap<TimerId, timers::Armed>,
    /// In a replay: the engine's id for each recorded one.
    ids: HashMap<u64, TimerId>,
    waiters: tasks::Waiters,
    failed_reads: u32,
}

impl Session {
    /// Records to `path` all that is done through this session on `clock`.
    pub fn record(
        clock: &Scheduler,
        path: impl AsRef<Path>,
        mut options: RecordOptions,
    ) -> Result<Self> {
        let timing = clock.borrowed();
        options.now_ns = Some(Arc::new(move || timing.now_ns()));
        Ok(Self::new(
            clock.clone(),
            Mode::Record(Recorder::create(path, options)?),
        ))
    }

    /// Opens `path`. Set the engine up as for the live run, then call [`Self::feed`].
    pub fn replay(path: impl AsRef<Path>) -> Result<Self> {
        Self::try_from(Replayer::open(path)?)
    }

    fn new(scheduler: Scheduler, mode: Mode) -> Self {
        Self(Arc::new(Inner {
            scheduler,
            mode,
            pending: Mutex::default(),
        }))
    }

    /// The clock underneath, whose use is neither recorded nor checked.
    pub fn scheduler(&self) -> &Scheduler {
        &self.0.scheduler
    }

    /// Whether this is a replay.
    pub fn is_replay(&self) -> bool {
        matches!(self.0.mode, Mode::Replay(_))
    }

    /// Says that the engine is about to handle something from outside. In a replay it does
    /// nothing, so the handler itself may call it.
    pub fn input(&self, name: &str, value: impl Into<Value>) {
        if let Mode::Record(recorder) = &self.0.mode {
            recorder.input(name, value);
        }
    }

    /// Records the engine's state, or a hash of it. In a replay, fails if it is another.
    pub fn checkpoint(&self, name: &str, state: impl Into<Value>) -> Result<()> {
        match &self.0.mode {
            Mode::Record(recorder) => recorder.checkpoint(name, state),
            Mode::Replay(replayer) => replayer.checkpoint(name, state)?,
        }
        Ok(())
    }

    /// Records `bytes`, which have been drawn at random. A replay overwrites them with those.
    pub fn draw(&self, source: &str, bytes: &mut [u8]) -> Result<()> {
        match &self.0.mode {
            Mode::Record(recorder) => recorder.draw(source, &*bytes),
            Mode::Replay(replayer) => {
                bytes.copy_from_slice(&replayer.draw_bytes(source, bytes.len())?)
            }
        }
        Ok(())
    }

    /// Records a call to the outside and its outcome. A replay does not run `perform`, so that
    /// must not use the session.
    pub fn effect(
        &self,
        name: &str,
        arguments: impl Into<Value>,
        perform: impl FnOnce() -> Outcome,
    ) -> Result<Outcome> {
        match &self.0.mode {
            Mode::Replay(replayer) => replayer.outcome(replayer.call(EFFECT, name, arguments)?),
            Mode::Record(recorder) => {
                let (call, outcome) = (recorder.call(EFFECT, name, arguments), perform());
                recorder.complete(call, outcome.clone());
                Ok(outcome)
            }
        }
    }

    /// Puts a fault on the wall of `host`, or with `""` on the common one, and records it.
    pub fn fault(&self, host: &str, fault: &Fault) -> Result<()> {
        let call = || format!("fault {fault} on {host:?}");
        match &self.0.mode {
            Mode::Replay(replayer) => {
                self.repeat_refusal(call)?;
                self.repeat_fault(replayer, host, fault)
            }
            Mode::Record(recorder) => (self.scheduler().wall(host))
                .and_then(|wall| wall.apply(fault))
                .map(|()| recorder.fault(host, &fault.to_string()))
                .inspect_err(|error| self.record_refusal(&call(), error)),
        }
    }

    /// Ends a recording, whose timers go on unrecorded; or ends a replay, and drops its timers.
    ///
    /// Fails if the recorder has failed, or if the replay has diverged or has events left over.
    pub fn finish(&self) -> Result<()> {
        match &self.0.mode {
            Mode::Record(recorder) => recorder.finish().map(drop),
            Mode::Replay(replayer) => self.conclude(replayer, Ok(())).map(drop),
        }
    }

    /// The date that `host` reads.
    pub fn host_wall_ns(&self, host: &str) -> Result<i128> {
        let wall = self.scheduler().wall(host)?;
        Ok(self.read(&format!("{WALL} of {host}"), |_| wall.now_ns()))
    }

    /// The seed of the clock that was recorded.
    pub fn seed(&self) -> u64 {
        self.read("seed", |clock| clock.seed().into()) as u64
    }

    /// Fails a replay because the engine did `actual`.
    pub(crate) fn diverge(&self, actual: &str) -> Error {
        self.replayer()
            .map_or_else(|error| error, |replayer| replayer.diverge(actual))
    }

    fn read(&self, source: &str, read: impl FnOnce(&Scheduler) -> i128) -> i128 {
        let replayer = match &self.0.mode {
            Mode::Replay(replayer) => replayer,
            Mode::Record(recorder) => {
                let time_ns = read(self.scheduler());
                recorder.read(source, time_ns);
                return time_ns;
            }
        };
        replayer
            .read(source)
            .ok()
            .and_then(|value| value.as_int())
            .unwrap_or_else(|| {
                replayer.diverge(&format!("read {source}, of a whole number"));
                // A read cannot fail. Time leaps ahead, so that a loop which waits for it ends.
                let mut pending = self.0.pending.lock();
                pending.failed_reads = (pending.failed_reads + 1).min(62);
                replayer
                    .now_ns()
                    .saturating_add(1 << pending.failed_reads)
                    .into()
            })
    }
}

/// A replay from bytes, or with a notice handler of its own.
impl TryFrom<Replayer> for Session {
    type Error = Error;

    fn try_from(replayer: Replayer) -> Result<Self> {
        Ok(Self::new(
            Scheduler::new_virtual(replayer.now_ns())?,
            Mode::Replay(replayer),
        ))
    }
}

impl Clock for Session {
    fn now_ns(&self) -> i64 {
        self.read(NOW, |clock| clock.now_ns().into()) as i64
    }

    fn wall_ns(&self) -> i128 {
        self.read(WALL, Scheduler::wall_ns)
    }

    /// In a replay, only [`Session::feed_async`] ends it.
    fn sleep_until(&self, deadline_ns: i64) -> Sleep {
        Sleep::from_future(self.clone().sleep_in_task(deadline_ns))
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let now = text::format_date(self.scheduler().now_ns().into());
        out.debug_struct("Session")
            .field("is_replay", &self.is_replay())
            .field("now", &now)
            .finish()
    }
}
