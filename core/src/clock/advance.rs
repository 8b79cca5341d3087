//! An advance, as its caller sees it.

use std::task::Waker;
use std::time::Duration;

use super::closing::Closing;
use super::observe::{InterpreterLock, Observer, Own};
use super::progress::Progress;
use super::role::Part;
use super::scheduler::Scheduler;
use super::state::State;
use crate::census::{Finding, OwnSockets, Subject};
use crate::driver::{Driver, Goal, Manner, Observation};
use crate::error::Result;
use crate::os;
use crate::timeline::checked_time;

/// How often a skipper that has given way looks whether it may go on.
pub(super) const STANDBY: Duration = Duration::from_millis(1);

/// What the advancer must do before its next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Run the callback that `token` stands for, then settle.
    Fire {
        /// What the timer was armed with.
        token: u64,
        /// Its deadline, which is now unless it fires late.
        deadline_ns: i64,
    },
    /// Run all its own runnable work, I/O included, until there is none. A synchronous advancer
    /// has none.
    Settle,
    /// Wait this long in real time, serving its own I/O, then settle. Zero means yield.
    Wait(Duration),
    /// Test the condition. If it holds, drop the advance. An asynchronous one is only started
    /// here; keep stepping while it is pending.
    Check,
    /// Nothing: the goal is reached.
    Done,
}

/// An advance in progress. Dropping it ends it, and leaves the clock usable.
#[derive(Debug)]
pub struct Advance {
    scheduler: Scheduler,
    progress: Progress,
}

impl Scheduler {
    /// Begins an advance, for a caller that has its own loop.
    ///
    /// Fails if another thread or process is advancing, or if the clock follows real time.
    pub fn begin(&self, goal: Goal, manner: Manner) -> Result<Advance> {
        if let Goal::To(time_ns) | Goal::Suspend(time_ns) = goal {
            checked_time(time_ns.into())?;
        }
        let part = if goal == Goal::Skip {
            Part::Loop
        } else {
            Part::Explicit
        };
        self.begin_as(&mut self.lock(), goal, manner, part)
    }

    pub(super) fn begin_as(
        &self,
        state: &mut State,
        goal: Goal,
        manner: Manner,
        part: Part,
    ) -> Result<Advance> {
        let badge = self.take_role(state, goal, part)?;
        if let (Some(programs), Goal::Until { .. }) = (&state.programs, goal) {
            programs.forget_reaped();
        }
        let progress = Progress {
            driver: Driver::new(goal, manner, state.stall_limit_ns),
            observer: Observer::new(badge.thread, manner, state.own_sockets),
            badge,
            changes_seen: state.firings + state.activity,
            start_ns: state.timeline.now_ns(),
            is_driving: true,
            has_met_limit: false,
            runs_callbacks: part != Part::Background && goal != Goal::Settle,
            closing: None,
        };
        Ok(Advance {
            scheduler: Self::unkept(self.inner.clone()),
            progress,
        })
    }

    /// Advances to a time, or suspends until one, on the calling thread.
    pub fn advance_blocking(&self, goal: Goal) -> Result<()> {
        self.begin(goal, Manner::Sync)?
            .finish_blocking(|| None::<()>)
            .map(drop)
    }

    /// Skips until `condition` gives a value. Fails if now reaches `limit_ns` first, or if a
    /// spawned program fails.
    pub fn advance_until_blocking<T>(
        &self,
        limit_ns: Option<i64>,
        condition: impl FnMut() -> Option<T>,
    ) -> Result<T> {
        let value = self
            .begin(Goal::Until { limit_ns }, Manner::Sync)?
            .finish_blocking(condition)?;
        Ok(value.expect("only the condition ends an advance-until"))
    }

    /// One step of skipping, on behalf of a thread that is inside a read of the clock.
    pub(super) fn step_for_spinner(&self, streak: u32) {
        let begun = self.begin_as(&mut self.lock(), Goal::Skip, Manner::Sync, Part::Waiter);
        let Ok(mut advance) = begun else {
            return;
        };
        advance.progress.runs_callbacks = false;
        let mut state = self.lock();
        let mut finding = advance
            .progress
            .observer
            .observe(self, &mut state, Own::Idle);
        finding.merge(Finding::new(
            Observation::Spinning { streak },
            Subject::Nothing,
            "spins",
        ));
        // A failure is the real advancer's to report.
        let _ = advance.progress.act(self, state, &finding);
    }
}

impl Advance {
    /// The next thing to do, for an advancer that has settled.
    #[inline(always)]
    pub fn step(&mut self) -> Result<Step> {
        self.step_with(Own::Idle)
    }

    /// The next thing to do, given what the advancer knows of its own work.
    ///
    /// It may run callbacks that are not tokens, and may take as long as one look at the kernel.
    #[inline(always)]
    pub fn step_with(&mut self, own: Own<'_>) -> Result<Step> {
        if matches!(own, Own::Idle)
            && let Some(step) = self.progress.step_alone(&self.scheduler)
        {
            return Ok(step);
        }
        self.progress.step(&self.scheduler, own)
    }

    /// Steps to the end on the calling thread. Gives `condition`'s value, if that is what ended it.
    pub fn finish_blocking<T>(
        mut self,
        mut condition: impl FnMut() -> Option<T>,
    ) -> Result<Option<T>> {
        loop {
            match self.step()? {
                Step::Fire { token, deadline_ns } => self.scheduler.run_token((token, deadline_ns)),
                Step::Settle => {}
                Step::Wait(pause) => os::sleep(pause),
                Step::Check => match condition() {
                    None => {}
                    value => return Ok(value),
                },
                Step::Done => return Ok(None),
            }
        }
    }

    /// Tells a skipping advance that the task it serves has been woken. Once this has been
    /// called, the clock's owner is told if the task is then left waiting for the stall limit.
    #[inline]
    pub fn main_task_woke(&mut self) {
        self.progress.driver.main_task_woke();
    }

    pub(super) fn goal(&self) -> Goal {
        self.progress.driver.goal()
    }

    /// False if the last step gave way to another advance.
    pub fn is_driving(&self) -> bool {
        self.progress.is_driving
    }

    /// For a skipper that has given way: has `waker` woken when another advance ends. False if it
    /// may go on already.
    pub fn wake_when_free(&mut self, waker: Waker) -> bool {
        let mut state = self.scheduler.lock();
        state.roles.nudge = Some(waker);
        !state.roles.allows(self.progress.badge)
    }

    /// Overrides [`Scheduler::watch_sockets`] for this advance.
    pub fn watch_sockets(&mut self, sockets: OwnSockets) {
        self.progress.observer.own_sockets = sockets;
    }

    pub(super) fn set_sole_descriptor(&mut self, fd: Option<i32>) {
        self.progress.observer.sole_descriptor = fd;
    }

    /// For an advancer that steps while it holds an interpreter's lock.
    pub fn set_interpreter_lock(&mut self, lock: InterpreterLock) {
        self.progress.observer.interpreter_lock = lock;
    }

    /// Makes this the advance that lets spawned programs end. It is done when they have, or when
    /// anything goes wrong.
    pub(super) fn into_closing(mut self, stall_limit_ns: i64) -> Self {
        self.progress.closing = Some(Closing::new(stall_limit_ns));
        self
    }
}

impl Drop for Advance {
    fn drop(&mut self) {
        self.scheduler.give_up_role(self.progress.badge);
    }
}
