//! A session's callback timers, and its sleeps that block a thread.

use std::sync::Arc;

use super::{Mode, Session, refusals};
use crate::Class;
use crate::clock::{Scheduler, Timer, checked_period};
use crate::error::Result;
use crate::event::TimerId;
use crate::recording::{Due, Event};
use crate::timeline::checked_time;

const TIMER: &str = "timer";

type Callback = Box<dyn FnMut(i64) + Send>;

pub struct Armed {
    recorded: u64,
    repeats: bool,
    /// While recording: the timer on the clock underneath.
    real: Option<TimerId>,
    /// In a replay, unless it is running.
    callback: Option<Callback>,
}

impl Session {
    /// Arms a timer that fires once, and is given its deadline.
    pub fn timer_at(
        &self,
        deadline_ns: i64,
        callback: impl FnMut(i64) + Send + 'static,
    ) -> Result<TimerId> {
        let due = Due::At(checked_time(deadline_ns.into())?);
        self.arm(TIMER, due, Box::new(callback), |clock, timer| {
            clock.arm(deadline_ns, Class::Ordinary, timer)
        })
    }

    /// Arms a timer for now plus each whole period. It is given that planned time.
    pub fn timer_every(
        &self,
        period_ns: i64,
        callback: impl FnMut(i64) + Send + 'static,
    ) -> Result<TimerId> {
        let due = Due::Every(checked_period(period_ns.into())?);
        self.arm(TIMER, due, Box::new(callback), |clock, timer| {
            clock.arm_every(period_ns, timer)
        })
    }

    /// Arms a timer that fires when this process's wall reaches `wall_ns`.
    pub fn timer_at_wall(
        &self,
        wall_ns: i128,
        callback: impl FnMut(i64) + Send + 'static,
    ) -> Result<TimerId> {
        let due = due_at_date(wall_ns);
        self.arm("wall timer", due, Box::new(callback), |clock, timer| {
            clock.own_wall().arm(wall_ns, timer)
        })
    }

    fn arm(
        &self,
        name: &str,
        due: Due,
        mut callback: Callback,
        arm_real: impl FnOnce(&Scheduler, Timer) -> Result<TimerId>,
    ) -> Result<TimerId> {
        let recorded = match &self.0.mode {
            Mode::Record(recorder) => recorder.arm(name, due),
            Mode::Replay(replayer) => replayer.arm(name, due)?,
        };
        let repeats = matches!(due, Due::Every(_));
        let mut pending = self.0.pending.lock();
        pending.last_id += 1;
        let (id, mut armed) = (
            TimerId(pending.last_id),
            Armed {
                recorded,
                repeats,
                real: None,
                callback: None,
            },
        );
        if self.is_replay() {
            armed.callback = Some(callback);
            pending.ids.insert(recorded, id);
            pending.timers.insert(id, armed);
            drop(pending);
            let refused = self.repeat_refusal(|| refusals::timer(recorded));
            return refused.map(|()| id).inspect_err(|_| _ = self.cancel(id));
        }
        pending.timers.insert(id, armed);
        drop(pending);
        // The clock keeps the timer, and the session keeps the clock.
        let session = Arc::downgrade(&self.0);
        let fire = Timer::call(move |deadline_ns| {
            if let Some(session) = session.upgrade()
                && let Mode::Record(recorder) = &session.mode
            {
                if !repeats {
                    session.pending.lock().timers.remove(&id);
                }
                recorder.record(Event::Fire {
                    timer: recorded,
                    deadline_ns: Some(deadline_ns),
                });
            }
            callback(deadline_ns);
        });
        let real = arm_real(self.scheduler(), fire).inspect_err(|error| {
            self.record_refusal(&refusals::timer(recorded), error);
            self.cancel(id);
        })?;
        if let Some(armed) = self.0.pending.lock().timers.get_mut(&id) {
            armed.real = Some(real);
        }
        Ok(id)
    }

    /// Cancels a timer, and says whether it was still pending.
    pub fn cancel(&self, id: TimerId) -> bool {
        let Some(armed) = self.forget(id) else {
            return false;
        };
        self.abandon(armed.recorded);
        armed
            .real
            .inspect(|&real| _ = self.scheduler().cancel(real));
        true
    }

    fn forget(&self, id: TimerId) -> Option<Armed> {
        let mut pending = self.0.pending.lock();
        let armed = pending.timers.remove(&id)?;
        pending.ids.remove(&armed.recorded);
        Some(armed)
    }

    pub(super) fn abandon(&self, recorded: u64) {
        match &self.0.mode {
            Mode::Record(recorder) => recorder.cancel(recorded),
            // The replay keeps the failure, and ends with it.
            Mode::Replay(replayer) => drop(replayer.cancel(recorded)),
        }
    }

    /// Blocks until now reaches `deadline_ns`, running the timers that come due.
    pub fn sleep_until_blocking(&self, deadline_ns: i64) -> Result<()> {
        let due = Due::At(checked_time(deadline_ns.into())?);
        self.block("blocking sleep", due, |clock| {
            clock.sleep_until_blocking(deadline_ns)
        })
    }

    /// Blocks until this process's wall reaches `wall_ns`, running the timers that come due.
    pub fn sleep_until_wall_blocking(&self, wall_ns: i128) -> Result<()> {
        self.block("wall sleep", due_at_date(wall_ns), |clock| {
            clock.own_wall().wait_until(wall_ns, &mut ()).map(drop)
        })
    }

    fn block(
        &self,
        name: &str,
        due: Due,
        wait: impl FnOnce(&Scheduler) -> Result<()>,
    ) -> Result<()> {
        match &self.0.mode {
            Mode::Replay(replayer) => self.feed_until(replayer, replayer.arm(name, due)?),
            Mode::Record(recorder) => {
                let timer = recorder.arm(name, due);
                wait(self.scheduler())
                    .map(|()| recorder.fire(timer))
                    .inspect_err(|error| self.record_refusal(&refusals::timer(timer), error))
            }
        }
    }

    /// In a replay: runs a timer's callback.
    pub(super) fn fire(&self, recorded: u64, deadline_ns: i64) {
        let mut pending = self.0.pending.lock();
        let Some(&id) = pending.ids.get(&recorded) else {
            return;
        };
        let armed = pending
            .timers
            .get_mut(&id)
            .expect("the two tables change together");
        let (mut callback, repeats) = (armed.callback.take(), armed.repeats);
        drop(pending);
        if !repeats {
            self.forget(id);
        }
        callback
            .iter_mut()
            .for_each(|callback| callback(deadline_ns));
        if let Some(armed) = self.0.pending.lock().timers.get_mut(&id) {
            armed.callback = callback.take();
        }
    }
}

/// A wall goes further than the format's times, which stop at their ends.
fn due_at_date(wall_ns: i128) -> Due {
    Due::At(wall_ns.clamp((i64::MIN + 1).into(), i64::MAX.into()) as i64)
}
