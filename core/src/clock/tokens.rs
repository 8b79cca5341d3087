//! Many tokens at once, for a binding that arms timers faster than it can afford to lock.

use tickline_model::time::Class;

use super::scheduler::Scheduler;
use super::state::State;
use super::timer::{Entry, Timer};
use crate::error::Result;
use crate::event::TimerId;

/// A clock that stays locked while [`Timer::Token`] timers are armed and cancelled.
pub struct Tokens<'a>(&'a mut State);

/// A [`Timer::Token`] that is to fire once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields' names say all there is")]
pub struct PendingToken {
    pub id: TimerId,
    pub token: u64,
    pub deadline_ns: i64,
    pub class: Class,
}

impl Tokens<'_> {
    /// Arms a timer for `delay_ns` from now, or for the end of time if that comes first.
    #[inline]
    pub fn arm_after(&mut self, delay_ns: u64, class: Class, token: u64) -> Result<TimerId> {
        self.0.check_can_arm()?;
        let timeline = &mut self.0.timeline;
        let id = timeline.insert(class, Entry::Once(Timer::Token(token)));
        timeline.arm(id, timeline.now_ns().saturating_add_unsigned(delay_ns));
        Ok(id)
    }

    /// Cancels a token. Any other timer is left alone, since its destructor needs the lock free.
    #[inline]
    pub fn cancel(&mut self, id: TimerId) {
        if self
            .0
            .timeline
            .get_mut(id)
            .is_some_and(|entry| entry.is_token())
        {
            self.0.timeline.remove(id);
        }
    }
}

impl Entry {
    #[inline]
    fn is_token(&self) -> bool {
        match self {
            Self::Once(timer) => matches!(timer, Timer::Token(_)),
            Self::Every(Some(repeating)) => matches!(repeating.timer, Timer::Token(_)),
            _ => false,
        }
    }
}

impl Scheduler {
    /// Runs `edit`, which must not use the clock in any other way, under one lock.
    #[inline]
    pub fn edit_tokens<T>(&self, edit: impl FnOnce(&mut Tokens<'_>) -> T) -> T {
        let mut state = self.lock();
        let result = edit(&mut Tokens(&mut state));
        self.unlock(state);
        result
    }

    /// The tokens that are to fire once and have a deadline, in the order of their arming.
    pub fn pending_tokens(&self) -> Vec<PendingToken> {
        let mut state = self.lock();
        let mut timers: Vec<_> = state.due.iter().copied().collect();
        timers.extend(state.timeline.queue().in_arming_order());
        let describe = |due: crate::queue::Due| match state.timeline.get_mut(due.id)? {
            &mut Entry::Once(Timer::Token(token)) => Some(PendingToken {
                id: due.id,
                token,
                deadline_ns: due.deadline_ns,
                class: due.class,
            }),
            _ => None,
        };
        timers.into_iter().filter_map(describe).collect()
    }
}
