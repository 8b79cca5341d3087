//! One step of an advance: it feeds the driver an observation, and carries out its action.

use std::time::Duration;

use super::advance::{STANDBY, Step};
use super::closing::Closing;
use super::delivery::Token;
use super::observe::{Observer, Own};
use super::role::{Badge, Part};
use super::roster::Posture;
use super::scheduler::{Guard, Scheduler};
use super::state::State;
use super::timer::Entry;
use crate::census::Finding;
use crate::driver::{Action, Driver, Goal, Manner, Observation, Times};
use crate::error::{Error, NoticeKind, Result};
use crate::os;
use crate::queue::Due;
use crate::shared::Next;

#[derive(Debug)]
pub(super) struct Progress {
    pub driver: Driver,
    pub observer: Observer,
    pub badge: Badge,
    /// Firings and thread activity that the advancer has settled after.
    pub changes_seen: u64,
    pub start_ns: i64,
    pub is_driving: bool,
    pub has_met_limit: bool,
    pub runs_callbacks: bool,
    pub closing: Option<Closing>,
}

impl Step {
    /// After a timer has fired, and left `token` for the binding to run or nothing.
    #[inline(always)]
    fn after(token: Option<Token>) -> Self {
        token.map_or(Self::Settle, |(token, deadline_ns)| Self::Fire {
            token,
            deadline_ns,
        })
    }
}

impl Progress {
    /// The usual step: a private clock, nothing else running, and a timer to fire. A one-off timer is taken out in one go.
    #[inline(always)]
    pub fn step_alone(&mut self, scheduler: &Scheduler) -> Option<Step> {
        let limit_ns = self.driver.fires_up_to()?;
        let mut state = scheduler.inner.state.lock();
        let is_clear = !state.is_watched
            && state.due.is_empty()
            && state.firings + state.activity == self.changes_seen
            && self.observer.is_alone(&state)
            && self.runs_callbacks
            && self.badge.part != Part::Waiter
            && state.roles.allows(self.badge);
        if !is_clear {
            return None;
        }
        let limit_ns = limit_ns.min(state.limit_ns);
        let is_one_off = |entry: &Entry| matches!(entry, Entry::Once(_) | Entry::Task(_));
        let Some((due, entry)) = state.timeline.take_due(limit_ns, is_one_off) else {
            return self.fire_if_due(scheduler, state, limit_ns);
        };
        scheduler.store_now(&state);
        state.firings += 1;
        state.sleepers -= usize::from(entry.is_sleeper());
        drop(state);
        self.driver.fire();
        self.changes_seen += 1;
        (self.is_driving, self.observer.has_run) = (true, true);
        Some(Step::after(entry.fire_once(due.deadline_ns)))
    }

    #[inline(never)]
    fn fire_if_due(
        &mut self,
        scheduler: &Scheduler,
        mut state: Guard<'_>,
        limit_ns: i64,
    ) -> Option<Step> {
        state
            .timeline
            .peek()
            .filter(|due| due.deadline_ns <= limit_ns)?;
        self.driver.fire();
        self.is_driving = true;
        self.fire(scheduler, state)
    }

    #[inline(never)]
    pub fn step(&mut self, scheduler: &Scheduler, own: Own<'_>) -> Result<Step> {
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
    pub fn act(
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
        Step::after(scheduler.deliver(state, due))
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
