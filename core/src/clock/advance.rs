//! An advance in progress: it feeds the driver observations, and carries out its actions.

use std::task::Waker;
use std::time::Duration;

use super::closing::Closing;
use super::observe::{InterpreterLock, Observer, Own};
use super::role::{Badge, Part};
use super::roster::Posture;
use super::scheduler::{Guard, Scheduler};
use super::state::State;
use super::timer::{Entry, Timer};
use crate::census::{Finding, OwnSockets, Subject};
use crate::driver::{Action, Driver, Goal, Manner, Observation, Times};
use crate::error::{Error, NoticeKind, Result};
use crate::os;
use crate::queue::Due;
use crate::shared::Next;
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

#[derive(Debug)]
struct Progress {
    driver: Driver,
    observer: Observer,
    badge: Badge,
    /// Firings and thread activity that the advancer has settled after.
    changes_seen: u64,
    start_ns: i64,
    is_driving: bool,
    has_met_limit: bool,
    runs_callbacks: bool,
    closing: Option<Closing>,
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

impl Progress {
    /// The usual step: a private clock, nothing else running, and a one-off timer that is next.
    #[inline(always)]
    fn step_alone(&mut self, scheduler: &Scheduler) -> Option<Step> {
        let limit_ns = self.driver.fires_up_to()?;
        let mut state = scheduler.inner.state.lock();
        let is_clear = !state.is_watched
            && state.due.is_empty()
            && state.firings + state.activity == self.changes_seen
            && self.observer.is_alone(&state)
            && self.badge.part != Part::Waiter
            && state.roles.allows(self.badge);
        if !is_clear {
            return None;
        }
        let limit_ns = limit_ns.min(state.limit_ns);
        let is_one_off = |entry: &Entry| matches!(entry, Entry::Once(_) | Entry::Task(_));
        let (due, entry) = state.timeline.take_due(limit_ns, is_one_off)?;
        scheduler.store_now(&state);
        state.firings += 1;
        state.sleepers -= usize::from(entry.is_sleeper());
        drop(state);
        self.driver.fire();
        self.changes_seen += 1;
        (self.is_driving, self.observer.has_run) = (true, true);
        match entry {
            Entry::Once(Timer::Token(token)) => {
                return Some(Step::Fire {
                    token,
                    deadline_ns: due.deadline_ns,
                });
            }
            Entry::Once(Timer::Foreign(mut callback)) => callback.fire(due.deadline_ns),
            Entry::Once(Timer::Call(mut callback)) => callback(due.deadline_ns),
            Entry::Task(waker) => waker.wake(),
            _ => {}
        }
        Some(Step::Settle)
    }

    #[inline(never)]
    fn step(&mut self, scheduler: &Scheduler, own: Own<'_>) -> Result<Step> {
        loop {
            let mut state = scheduler.lock();
            state.check_not_lost()?;
            self.is_driving = state.roles.allows(self.badge);
            if !self.is_driving {
                return Ok(Step::Wait(STANDBY));
            }
            let changes = state.firings + state.activity;
            if std::mem::replace(&mut self.changes_seen, changes) != changes {
                self.driver.unsettle();
            }
            if self.runs_callbacks
                && !self.driver.owes_settle()
                && let Some(due) = state.take_due(self.badge.thread)
            {
                return Ok(self.run_callback(scheduler, state, due));
            }
            let step = if self.driver.owes_settle()
                || (own == Own::Idle && self.observer.is_alone(&state))
            {
                self.act(scheduler, state, &Finding::IDLE)?
            } else {
                let finding = self.observer.observe(scheduler, &mut state, own);
                if !state.roles.allows(self.badge) {
                    continue;
                }
                self.act(scheduler, state, &finding)?
            };
            if let Some(step) = step {
                self.observer.has_run |=
                    self.driver.manner() == Manner::Async || step == Step::Check;
                return Ok(step);
            }
        }
    }

    /// `None` means observe again.
    #[inline]
    fn act(
        &mut self,
        scheduler: &Scheduler,
        mut state: Guard<'_>,
        finding: &Finding,
    ) -> Result<Option<Step>> {
        let now_ns = state.timeline.now_ns();
        let remote = state
            .link
            .is_some()
            .then(|| next_on_page(scheduler, &mut state))
            .flatten();
        let next_ns = match remote {
            Some(next) => Some(next.deadline_ns),
            None => state.timeline.peek().map(|due| due.deadline_ns),
        };
        let action = self.decide(&mut state, finding.observation, Times { now_ns, next_ns });
        if state.programs.is_some() && self.programs_have_ended(&state, action)? {
            scheduler.unlock(state);
            return Ok(Some(Step::Done));
        }
        let reaches_ns = match action {
            Action::Fire => next_ns,
            Action::Move(time_ns) | Action::Finish(time_ns) | Action::Pace(time_ns, _) => {
                Some(time_ns)
            }
            _ => None,
        };
        if reaches_ns > Some(state.limit_ns.max(now_ns)) && self.closing.is_none() {
            return self.stop_at_limit(scheduler, state);
        }
        let (time_ns, step) = match action {
            Action::Fire => {
                return match remote {
                    Some(next) => fire_remote(scheduler, state, next).map(Some),
                    None => Ok(self.fire(scheduler, state)),
                };
            }
            Action::Move(time_ns) => (time_ns, None),
            Action::Finish(time_ns) => (time_ns, Some(Step::Done)),
            Action::Pace(time_ns, pause) => (time_ns, Some(Step::Wait(pause))),
            Action::Settle => (now_ns, Some(Step::Settle)),
            Action::Check => (now_ns, self.closing.is_none().then_some(Step::Check)),
            Action::Wait(pause) => (now_ns, Some(Step::Wait(pause))),
            Action::Tell(kind) => {
                let message = state.word_notice(kind, finding);
                scheduler.unlock(state);
                scheduler.notify(kind, message);
                return Ok(None);
            }
            Action::Fail(failure) => {
                let error = state.word_failure(failure, finding, self.start_ns);
                scheduler.unlock(state);
                return Err(error);
            }
        };
        state.timeline.move_to(time_ns);
        scheduler.store_now(&state);
        scheduler.unlock(state);
        Ok(step)
    }

    #[inline]
    fn decide(&mut self, state: &mut State, seen: Observation, times: Times) -> Action {
        let shares_memory = self.badge.part == Part::Waiter;
        if shares_memory {
            self.driver.trade_memory(&mut state.waiters_driver);
        }
        let action = self.driver.decide(seen, times, os::real_ns);
        state.ran_at_real_speed |= self.driver.is_pacing();
        if shares_memory {
            self.driver.trade_memory(&mut state.waiters_driver);
        }
        action
    }

    /// An explicit advance fails. Skipping has no caller to fail, so it tells the owner and stays.
    #[cold]
    fn stop_at_limit(
        &mut self,
        scheduler: &Scheduler,
        mut state: Guard<'_>,
    ) -> Result<Option<Step>> {
        let message = state.word_notice(NoticeKind::PastLimit, &Finding::IDLE);
        scheduler.unlock(state);
        if self.driver.goal() != Goal::Skip {
            return Err(Error::PastLimit(message));
        }
        if !std::mem::replace(&mut self.has_met_limit, true) {
            scheduler.notify(NoticeKind::PastLimit, message);
        }
        Ok(Some(Step::Wait(STANDBY)))
    }

    /// Ends an advance-until whose program has failed. True if a closing advance is done.
    fn programs_have_ended(&mut self, state: &State, action: Action) -> Result<bool> {
        let (Some(programs), Goal::Until { .. }) = (&state.programs, self.driver.goal()) else {
            return Ok(false);
        };
        if let Some(closing) = &mut self.closing {
            return Ok(closing.is_done(programs, action));
        }
        match action {
            // The condition comes first, since it may be that the program has ended.
            Action::Check => programs.poll(),
            Action::Settle | Action::Tell(_) => {}
            Action::Wait(_) if !self.driver.has_no_timer() => {}
            _ => programs.check(state.timeline.now_ns() > self.start_ns)?,
        }
        Ok(false)
    }

    #[inline]
    fn fire(&mut self, scheduler: &Scheduler, mut state: Guard<'_>) -> Option<Step> {
        let due = state.timeline.pop_due(i64::MAX)?;
        scheduler.store_now(&state);
        if let Some(link) = &state.link {
            link.trace.fire_own(link);
        }
        self.observer.has_run = true;
        self.changes_seen += 1;
        if !(self.runs_callbacks && state.runs_callbacks(self.badge.thread)) {
            state.release(due);
        } else if !state.wake_sleeper(due) {
            return Some(self.run_callback(scheduler, state, due));
        }
        scheduler.unlock(state);
        Some(Step::Settle)
    }

    #[inline]
    fn run_callback(&mut self, scheduler: &Scheduler, mut state: Guard<'_>, due: Due) -> Step {
        self.observer.has_run = true;
        if self.badge.part == Part::Waiter {
            state.roster.set_posture(self.badge.thread, Posture::Awake);
            state.activity += 1;
        }
        match scheduler.deliver(state, due) {
            Some((token, deadline_ns)) => Step::Fire { token, deadline_ns },
            None => Step::Settle,
        }
    }
}

fn fire_remote(scheduler: &Scheduler, mut state: Guard<'_>, next: Next) -> Result<Step> {
    state.timeline.move_to(next.deadline_ns);
    scheduler.store_now(&state);
    let link = state.link.clone();
    scheduler.unlock(state);
    link.map_or(Ok(()), |link| link.fire(next))?;
    // The census would only find it running.
    Ok(Step::Wait(Duration::ZERO))
}

/// The next timer on the whole timeline, unless it is this clock's own.
fn next_on_page(scheduler: &Scheduler, state: &mut State) -> Option<Next> {
    let link = state.link.clone()?;
    if link.slot().has_fired() {
        // An earlier advancer gave us a turn, which is ours to give now.
        state.published = None;
        link.publish(None);
    }
    scheduler.publish(state);
    link.next(state.timeline.now_ns())
        .filter(|next| !next.is_own)
}

impl Drop for Advance {
    fn drop(&mut self) {
        self.scheduler.give_up_role(self.progress.badge);
    }
}
