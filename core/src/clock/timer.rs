//! What a timer does when it fires, and arming and cancelling one.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::task::Waker;

use tickline_model::time::{Class, INVALID_NS};

use super::scheduler::Scheduler;
use super::state::State;
use crate::error::{Error, Result};
use crate::event::TimerId;
use crate::queue::MAX_TIMERS;
use crate::text::format_duration;
use crate::timeline::{checked_time, time_after};

/// A C callback. `drop` runs when this does.
#[derive(Debug)]
pub struct Callback {
    fire: unsafe extern "C" fn(*mut c_void, i64),
    user: *mut c_void,
    drop: Option<unsafe extern "C" fn(*mut c_void)>,
}

// SAFETY: `Callback::new` makes its caller promise that any thread may use `user`.
unsafe impl Send for Callback {}

impl Callback {
    /// # Safety
    ///
    /// It must be sound for any thread to call `fire` with `user`, one call at a time, and then
    /// `drop` once.
    pub unsafe fn new(
        fire: unsafe extern "C" fn(*mut c_void, i64),
        user: *mut c_void,
        drop: Option<unsafe extern "C" fn(*mut c_void)>,
    ) -> Self {
        Self { fire, user, drop }
    }

    #[cfg(feature = "recording")]
    pub(crate) fn into_fn(mut self) -> impl FnMut(i64) + Send {
        move |deadline_ns| self.fire(deadline_ns)
    }

    #[inline]
    pub(super) fn fire(&mut self, deadline_ns: i64) {
        // SAFETY: promised to `new`; `&mut self` keeps it to one call at a time.
        unsafe { (self.fire)(self.user, deadline_ns) }
    }
}

impl Drop for Callback {
    #[inline]
    fn drop(&mut self) {
        if let Some(drop) = self.drop {
            // SAFETY: promised to `new`, and this is the last use of `user`.
            unsafe { drop(self.user) }
        }
    }
}

/// What to do at a deadline. Callbacks run only inside an advance, a blocking wait or a dispatch,
/// on the thread that called it, with no lock held.
pub enum Timer {
    /// Hand this number to the binding, which keeps the callback.
    Token(u64),
    /// Call this with the deadline.
    Call(Box<dyn FnMut(i64) + Send>),
    /// Call this C function.
    Foreign(Callback),
}

impl Timer {
    /// A timer that calls `callback` with its deadline.
    pub fn call(callback: impl FnMut(i64) + Send + 'static) -> Self {
        Self::Call(Box::new(callback))
    }
}

pub(super) struct Repeating {
    pub period_ns: i64,
    pub timer: Timer,
}

/// What the queue holds.
pub(super) enum Entry {
    Once(Timer),
    /// `None` while its callback runs.
    Every(Option<Box<Repeating>>),
    Task(Waker),
    Thread(u64),
}

impl Entry {
    pub fn is_sleeper(&self) -> bool {
        matches!(self, Self::Task(_) | Self::Thread(_))
    }
}

/// When a timer is due.
#[derive(Clone, Copy, Debug)]
pub(super) enum When {
    At(i64),
    AtDate { host: u32, wall_ns: i128 },
}

impl Scheduler {
    /// Arms a timer. A deadline in the past is due at once.
    #[inline(always)]
    pub fn arm(&self, deadline_ns: i64, class: Class, timer: Timer) -> Result<TimerId> {
        // With no destructor to run on the way, it can stay in registers.
        let timer = ManuallyDrop::new(timer);
        let entry = || Entry::Once(ManuallyDrop::into_inner(timer));
        let mut state = self.inner.state.lock();
        // With nobody to tell, there is nothing to do but queue it.
        if !state.is_watched && state.timeline.has_room() && deadline_ns != INVALID_NS {
            return Ok(state.timeline.push(deadline_ns, class, entry));
        }
        drop(state);
        let entry = entry();
        self.arm_entry(When::At(checked_time(deadline_ns.into())?), class, entry)
    }

    /// Arms a timer that wakes `waker`, on whichever thread fires it, for a binding's own event
    /// loop. It is woken early if the timeline is lost, and [`Self::cancel`] then gives true.
    #[inline]
    pub fn arm_waker(&self, deadline_ns: i64, waker: Waker) -> Result<TimerId> {
        let deadline_ns = checked_time(deadline_ns.into())?;
        self.arm_entry(When::At(deadline_ns), Class::Ordinary, Entry::Task(waker))
    }

    /// Arms a timer for now plus each whole period. One that falls behind is given the first
    /// planned time that it missed, then the next that is still in the future.
    pub fn arm_every(&self, period_ns: i64, timer: Timer) -> Result<TimerId> {
        let first_ns = time_after(self.now_ns(), checked_period(period_ns.into())?.into())?;
        let entry = Entry::Every(Some(Box::new(Repeating { period_ns, timer })));
        self.arm_entry(When::At(first_ns), Class::Ordinary, entry)
    }

    /// On an error `entry` outlives the lock, so its destructor may use the clock.
    #[inline(never)]
    pub(super) fn arm_entry(&self, when: When, class: Class, entry: Entry) -> Result<TimerId> {
        let mut state = self.lock();
        state.check_can_arm()?;
        let id = self.insert(&mut state, when, class, entry);
        self.unlock(state);
        Ok(id)
    }

    #[inline]
    pub(super) fn insert(
        &self,
        state: &mut State,
        when: When,
        class: Class,
        entry: Entry,
    ) -> TimerId {
        if entry.is_sleeper() {
            state.sleepers += 1;
            self.put_under_watchdog(state);
        }
        match when {
            When::At(deadline_ns) => state.timeline.push(deadline_ns, class, || entry),
            When::AtDate { host, wall_ns } => {
                let id = state.timeline.insert(class, entry);
                self.arm_for_date(state, id, host, wall_ns);
                id
            }
        }
    }

    /// Gives a timer that has not fired a new deadline, last among its ties. False if it is gone.
    pub fn rearm(&self, id: TimerId, deadline_ns: i64) -> bool {
        let mut state = self.lock();
        if state.timeline.queue().is_queued(id) == Some(false) {
            state.due.retain(|due| due.id != id);
        }
        let is_armed = state.timeline.arm(id, deadline_ns);
        self.unlock(state);
        is_armed
    }

    /// Cancels a timer in O(1), and says whether it was still pending. It does not wait for a
    /// callback that is running.
    #[inline]
    pub fn cancel(&self, id: TimerId) -> bool {
        let mut state = self.lock();
        let entry = state.remove(id);
        self.unlock(state);
        entry.is_some()
    }

    /// Cancels every callback timer.
    pub fn cancel_callbacks(&self) {
        let mut state = self.lock();
        let callbacks = state
            .timeline
            .queue()
            .iter()
            .filter(|(_, entry)| !entry.is_sleeper());
        let ids: Vec<TimerId> = callbacks.map(|(id, _)| id).collect();
        let entries: Vec<_> = ids.into_iter().map(|id| state.remove(id)).collect();
        self.unlock(state);
        drop(entries);
    }

    /// The deadline of this process's next timer.
    pub fn next_deadline_ns(&self) -> Option<i64> {
        let mut state = self.lock();
        state
            .first_due()
            .or_else(|| state.timeline.peek())
            .map(|due| due.deadline_ns)
    }

    /// The deadline of this process's last timer, in O(n).
    pub fn last_deadline_ns(&self) -> Option<i64> {
        let mut state = self.lock();
        let overdue_ns = state.first_due().map(|due| due.deadline_ns);
        state.timeline.queue().last_deadline_ns().or(overdue_ns)
    }

    /// How many timers this process has pending, sleeps included.
    pub fn pending(&self) -> usize {
        self.lock().timeline.queue().len()
    }
}

impl State {
    #[inline]
    pub(super) fn check_can_arm(&self) -> Result<()> {
        if !self.timeline.has_room() {
            return Err(Error::OutOfRange(format!(
                "a clock holds at most {MAX_TIMERS} pending timers"
            )));
        }
        self.check_not_lost()
    }

    #[inline]
    pub(super) fn remove(&mut self, id: TimerId) -> Option<Entry> {
        let entry = self.timeline.remove(id)?;
        self.sleepers -= usize::from(entry.is_sleeper());
        Some(entry)
    }
}

/// Checks that a length of time can be an interval's period.
pub fn checked_period(period_ns: i128) -> Result<i64> {
    i64::try_from(period_ns)
        .ok()
        .filter(|&period_ns| period_ns > 0)
        .ok_or_else(|| {
            Error::InvalidInput(format!(
                "a period must be above zero and under 292 years, not {}",
                format_duration(period_ns)
            ))
        })
}
