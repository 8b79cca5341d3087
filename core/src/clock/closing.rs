//! Closing a shared timeline: spawned programs are asked to end, given time to, and then killed.

use std::sync::Arc;
use std::time::Duration;

use tickline_model::time::SECOND_NS;

use super::advance::Advance;
use super::pump::Pump;
use super::scheduler::Kind;
use super::share::SharedTimeline;
use crate::driver::{Action, Goal, Manner};
use crate::os;
use crate::shared::Programs;
use crate::wall::Walls;

/// How much time is skipped for programs to end by themselves.
const CLOSING_NS: i64 = 300 * SECOND_NS;
/// How much real time a program gets to finish starting, or to end when time is not ours to skip.
const CLOSING_PATIENCE: Duration = Duration::from_secs(1);

/// The real times at which a closing advance stops being patient.
#[derive(Debug)]
pub(super) struct Closing {
    /// `None` once the programs have been asked to end.
    asks_by_ns: Option<i64>,
    ends_ns: i64,
}

impl Closing {
    pub fn new(stall_limit_ns: i64) -> Self {
        let asks_by_ns = os::real_ns() + CLOSING_PATIENCE.as_nanos() as i64;
        Self {
            asks_by_ns: Some(asks_by_ns),
            ends_ns: asks_by_ns.saturating_add(stall_limit_ns),
        }
    }

    /// Asks only once all is quiet, since a program that is starting has yet to set its handler.
    pub fn is_done(&mut self, programs: &Programs, action: Action) -> bool {
        let real_ns = os::real_ns();
        let has_failed = matches!(action, Action::Fail(_));
        if self
            .asks_by_ns
            .take_if(|by_ns| action == Action::Check || real_ns >= *by_ns)
            .is_some()
        {
            programs.ask_to_end();
        }
        programs.have_ended() || has_failed || real_ns >= self.ends_ns
    }
}

impl SharedTimeline {
    /// Asks spawned programs to end. Step the advance, if there is one, to its end, which skips
    /// time so that they can; then call [`Self::finish_close`].
    pub fn begin_close(&self, manner: Manner) -> Option<Advance> {
        if self.pid != std::process::id() || self.programs.have_ended() {
            return None;
        }
        let goal = Goal::Until {
            limit_ns: Some(self.scheduler.now_ns().saturating_add(CLOSING_NS)),
        };
        let stall_limit_ns = self.scheduler.lock().stall_limit_ns;
        let advance = self.scheduler.begin(goal, manner).ok();
        if advance.is_none() {
            // Time is not ours to move, so they get real time.
            self.programs.ask_to_end();
            self.programs.wait(CLOSING_PATIENCE);
        }
        advance.map(|advance| advance.into_closing(stall_limit_ns))
    }

    /// Kills what is left of the spawned programs. If this came from `share`, it also removes the
    /// timeline's files and makes the clock private again. Calling it twice is harmless.
    pub fn finish_close(&self) {
        if self.pid != std::process::id() {
            return;
        }
        self.programs.kill(self.link.page());
        let mut state = self.scheduler.lock();
        let is_linked = state
            .link
            .as_ref()
            .is_some_and(|link| Arc::ptr_eq(link, &self.link));
        if self.scheduler.kind() != Kind::Virtual || !is_linked {
            return;
        }
        self.link.close();
        (self.scheduler).keep_walls(&mut state, Walls::load(self.link.page()));
        (state.programs, state.lost) = (None, None);
        let pump = state.pump.take();
        // An advancer in another process may have moved now since the lock was taken.
        state.timeline.catch_up(self.link.now_ns());
        self.scheduler.set_link(&mut state, None);
        self.scheduler.unlock(state);
        pump.into_iter().for_each(Pump::stop);
        *self.scheduler.inner.census.lock() = None;
    }

    /// Asks spawned programs to end, skips up to five minutes so that they can, kills what is
    /// left, and removes the timeline.
    pub fn close(&self) {
        if let Some(advance) = self.begin_close(Manner::Sync) {
            // Whatever stops them from ending, they are killed next.
            let _ = advance.finish_blocking(|| None::<()>);
        } else if self.pid == std::process::id() && self.scheduler.is_live() {
            self.programs.wait(self.scheduler.stall_limit());
        }
        self.finish_close();
    }

    /// [`Self::close`], and then ends the timeline for every process, whoever made it.
    pub fn remove(&self) {
        self.close();
        self.link.close();
    }

    /// [`Self::close`], serving this runtime's tasks and I/O meanwhile.
    pub async fn close_async(&self) {
        if let Some(advance) = self.begin_close(Manner::Async) {
            let _ = advance.finish(&self.scheduler, || None::<()>).await;
        }
        self.finish_close();
    }
}

impl Drop for SharedTimeline {
    fn drop(&mut self) {
        self.finish_close();
    }
}
