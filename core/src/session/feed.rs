//! Drives a replay: advances to each event from outside, and hands it to the engine.

use super::{Mode, SLEEP, Session, refusals};
use crate::driver::Goal;
use crate::error::{Error, Result};
use crate::recording::{Due, Entry, Event, Replayed, Replayer, Turn, Value};
use crate::wall::Fault;

type Handler<'a> = &'a mut dyn FnMut(&str, Value) -> Result<()>;

impl Session {
    /// Replays to the end: runs each timer, and gives each input to `handler`, in recorded order.
    ///
    /// Fails at the first thing that the engine does differently, or with `handler`'s error.
    pub fn feed(&self, mut handler: impl FnMut(&str, Value) -> Result<()>) -> Result<Replayed> {
        let replayer = self.replayer()?;
        let mut feed_all = || {
            while self.advance_to_next(replayer)? {
                self.deliver(replayer, replayer.turn()?, &mut handler)?;
            }
            Ok(())
        };
        self.conclude(replayer, feed_all())
    }

    /// [`Self::feed`] for an engine that is a task on this runtime, which must have one thread.
    /// All that an event makes runnable has run before the next comes.
    pub async fn feed_async(
        &self,
        mut handler: impl FnMut(&str, Value) -> Result<()>,
    ) -> Result<Replayed> {
        let (replayer, clock) = (self.replayer()?, self.scheduler());
        let feed_all = async {
            loop {
                clock.try_advance_to(clock.now_ns()).await?;
                let next =
                    |entry: Option<&Entry>| entry.map(|entry| (entry.time_ns, ended_sleep(entry)));
                let Some((time_ns, sleep)) = replayer.peek(next)? else {
                    return Ok(());
                };
                self.advance_to(time_ns)?;
                match sleep {
                    Some(deadline_ns) => self.end_sleep(replayer, deadline_ns)?,
                    None => self.deliver(replayer, replayer.turn()?, &mut handler)?,
                }
            }
        };
        self.conclude(replayer, feed_all.await)
    }

    /// For a blocking sleep: delivers what came before `sleep` ended.
    pub(super) fn feed_until(&self, replayer: &Replayer, sleep: u64) -> Result<()> {
        let stuck = || replayer.diverge("nothing: the engine is in a blocking sleep");
        loop {
            self.repeat_refusal(|| refusals::timer(sleep))?;
            let is_input = |entry: Option<&Entry>| {
                entry.is_some_and(|entry| matches!(entry.event, Event::Input { .. }))
            };
            if !self.advance_to_next(replayer)? || replayer.peek(is_input)? {
                return Err(stuck());
            }
            match replayer.turn()? {
                Turn::Fire { timer, .. } if timer == sleep => return Ok(()),
                turn => self.deliver(replayer, turn, &mut |_, _| Err(stuck()))?,
            }
        }
    }

    /// For an engine that applies a fault itself.
    pub(super) fn repeat_fault(
        &self,
        replayer: &Replayer,
        host: &str,
        fault: &Fault,
    ) -> Result<()> {
        let event = Event::Fault {
            fault: fault.to_string(),
        };
        if !replayer
            .peek(|entry| entry.is_some_and(|entry| entry.host == host && entry.event == event))?
        {
            return Err(replayer.diverge(&event.to_string()));
        }
        self.deliver(replayer, replayer.turn()?, &mut |_, _| Ok(()))
    }

    pub(super) fn replayer(&self) -> Result<&Replayer> {
        match &self.0.mode {
            Mode::Replay(replayer) => Ok(replayer),
            Mode::Record(_) => Err(Error::Unsupported(
                "only a replay can be fed: this is recording".into(),
            )),
        }
    }

    /// False at the end of the recording.
    fn advance_to_next(&self, replayer: &Replayer) -> Result<bool> {
        let time_ns = replayer.peek(|entry| entry.map(|entry| entry.time_ns))?;
        time_ns.map_or(Ok(false), |time_ns| self.advance_to(time_ns).map(|()| true))
    }

    fn advance_to(&self, time_ns: i64) -> Result<()> {
        self.scheduler().advance_blocking(Goal::To(time_ns))
    }

    fn deliver(&self, replayer: &Replayer, turn: Turn, handler: Handler<'_>) -> Result<()> {
        match turn {
            Turn::Input { name, value } => handler(&name, value)?,
            // The recorded clock took it, but had faults from elsewhere that this one lacks.
            Turn::Fault { host, fault } => {
                drop(self.scheduler().wall(&*host)?.apply(&fault.parse()?))
            }
            Turn::Fire { timer, deadline_ns } => {
                self.fire(timer, deadline_ns.unwrap_or(replayer.now_ns()))
            }
            Turn::Complete { call, outcome } => self.end_effect(call, outcome),
            Turn::Wait(_) | Turn::End => {
                return Err(replayer.diverge("nothing: the engine waits for its next event"));
            }
        }
        Ok(())
    }

    /// The callbacks are dropped here because they may hold clones of the session.
    pub(super) fn conclude(&self, replayer: &Replayer, fed: Result<()>) -> Result<Replayed> {
        let mut pending = self.0.pending.lock();
        pending.ids.clear();
        let timers = std::mem::take(&mut pending.timers);
        drop(pending);
        drop(timers);
        // A recovered file may stop in the middle of a handler, which is no fault of the engine's.
        replayer
            .outrun_recovery()
            .map_or_else(|| fed.and_then(|()| replayer.finish()), Ok)
    }
}

/// The deadline of a task's sleep, if this is the end of one.
fn ended_sleep(entry: &Entry) -> Option<i64> {
    match &entry.event {
        Event::Arm {
            name,
            due: Due::At(deadline_ns),
        } if name == SLEEP => Some(*deadline_ns),
        _ => None,
    }
}
