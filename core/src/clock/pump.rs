//! The thread that fires a clock's timers when their time comes from elsewhere: from the machine,
//! or from an advancer in another process. It only releases them, and never runs a callback.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::scheduler::{Kind, Scheduler};
use super::state::State;
use super::timer::Entry;
use crate::error::{Error, Result};
use crate::os;
use crate::shared::Link;

/// The machine's date can be stepped without notice, and a live timeline's by a writer that is
/// killed before it tells anyone, so a wait for a date looks this often.
const DATE_CHECK: Duration = Duration::from_secs(1);

/// The system clock's wait goes through libc, as its reads do, so that both follow a preload.
#[derive(Debug, Default)]
struct Alarm {
    is_rung: Mutex<bool>,
    rung: Condvar,
}

#[derive(Clone, Debug)]
enum Bell {
    Alarm(Arc<Alarm>),
    Link(Arc<Link>),
}

impl Bell {
    fn ring(&self) {
        match self {
            Self::Link(link) => link.ring_own(),
            Self::Alarm(alarm) => {
                *alarm.is_rung.lock() = true;
                alarm.rung.notify_one();
            }
        }
    }

    #[allow(clippy::disallowed_methods, reason = "see `Alarm`")]
    fn wait(&self, limit: Option<Duration>) -> Result<()> {
        let alarm = match self {
            Self::Link(link) => return link.wait(limit),
            Self::Alarm(alarm) => alarm,
        };
        let mut is_rung = alarm.is_rung.lock();
        match limit {
            _ if *is_rung => {}
            Some(limit) => drop(alarm.rung.wait_for(&mut is_rung, limit)),
            None => alarm.rung.wait(&mut is_rung),
        }
        *is_rung = false;
        Ok(())
    }
}

#[derive(Debug)]
pub(super) struct Pump {
    bell: Bell,
    thread: std::thread::JoinHandle<()>,
    /// The now at which it will wake by itself, where now follows real time.
    wakes_at_ns: Option<i64>,
}

impl Pump {
    /// Call this with the clock unlocked, after taking the pump out of its state.
    pub fn stop(self) {
        self.bell.ring();
        // A waker that the pump runs may drop the clock's last handle.
        if self.thread.thread().id() != std::thread::current().id() {
            let _ = self.thread.join();
        }
    }
}

impl Scheduler {
    pub(super) fn follows_real_time(&self, state: &State) -> bool {
        self.kind() == Kind::System
            || self.inner.live_offset_ns.is_some()
            || state
                .link
                .as_ref()
                .is_some_and(|link| link.page().is_live())
    }

    /// The earliest deadline has changed.
    pub(super) fn alert_pump(&self, state: &mut State, first_ns: Option<i64>) {
        let Some(first_ns) = first_ns.filter(|_| self.follows_real_time(state)) else {
            return;
        };
        match &mut state.pump {
            Some(pump)
                if pump.wakes_at_ns.is_some_and(|wake_ns| wake_ns <= first_ns)
                    && state.date_timers.is_empty() => {}
            Some(pump) => {
                pump.wakes_at_ns = Some(first_ns);
                if pump.thread.thread().id() != std::thread::current().id() {
                    pump.bell.ring();
                }
            }
            None => self.start_pump(state),
        }
    }

    pub(super) fn start_pump(&self, state: &mut State) {
        self.guard_against_forks(state);
        let bell = state
            .link
            .clone()
            .map_or_else(|| Bell::Alarm(Arc::default()), Bell::Link);
        let (scheduler, own_bell) = (Self::unkept(self.inner.clone()), bell.clone());
        match os::spawn("tickline", move || scheduler.pump(&own_bell)) {
            Ok(thread) => {
                state.pump = Some(Pump {
                    bell,
                    thread,
                    wakes_at_ns: None,
                })
            }
            Err(error) => state.lose(error),
        }
    }

    fn pump(&self, bell: &Bell) {
        let this_thread = std::thread::current().id();
        let mut waited = Ok(());
        loop {
            let mut state = self.lock();
            if state
                .pump
                .as_ref()
                .is_none_or(|pump| pump.thread.thread().id() != this_thread)
            {
                return;
            }
            if let Err(error) = waited {
                state.lose(error);
                return self.unlock(state);
            }
            state.take_turn_if_given();
            state.release_overdue();
            let limit = self.pump_limit(&mut state);
            self.unlock(state);
            waited = bell.wait(limit);
        }
    }

    fn pump_limit(&self, state: &mut State) -> Option<Duration> {
        let first_ns = state.timeline.peek().map(|due| due.deadline_ns);
        let first_ns = first_ns.filter(|_| self.follows_real_time(state));
        state.pump.as_mut()?.wakes_at_ns = first_ns;
        let limit = Duration::from_nanos(first_ns?.abs_diff(state.timeline.now_ns()));
        let watches_date = !state.date_timers.is_empty();
        Some(if watches_date {
            limit.min(DATE_CHECK)
        } else {
            limit
        })
    }

    /// The last handle is gone.
    pub(super) fn shut_down(&self) {
        if self.lock().roles.waits_skip {
            // The thread that skips in the background would go on for ever, with the role.
            let _ = self.set_skip(false);
        }
        let pump = self.lock().pump.take();
        pump.into_iter().for_each(Pump::stop);
    }
}

impl State {
    /// An advancer elsewhere fires this process's timers one at a time, by firing its slot.
    fn take_turn_if_given(&mut self) {
        if !self
            .link
            .as_ref()
            .is_some_and(|link| link.slot().has_fired())
        {
            return;
        }
        // The advancer set now before it fired the slot, perhaps after this lock was taken.
        self.link.iter().for_each(|link| {
            link.publish(None);
            self.timeline.catch_up(link.now_ns());
        });
        self.published = None;
        if let Some(due) = self.timeline.pop_due(self.timeline.now_ns()) {
            self.release(due);
        }
    }

    /// Has every sleeper wake to `error`.
    pub(super) fn lose(&mut self, error: Error) {
        self.lost = Some(error);
        let tasks = self
            .timeline
            .queue()
            .iter()
            .filter_map(|(_, entry)| match entry {
                Entry::Task(waker) => Some(waker.clone()),
                _ => None,
            });
        self.to_wake.extend(tasks);
        self.to_wake
            .extend(self.roster.iter().filter_map(|enrolled| enrolled.waker()));
    }
}
