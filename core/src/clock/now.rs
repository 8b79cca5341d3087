//! Reading now, and noticing a thread that spins on it.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Release};

use tickline_model::spin::SpinCounter;
use tickline_model::time::INVALID_NS;

use super::scheduler::{Kind, Scheduler};
use super::state::State;
use super::threads::Thread;
use crate::os;

thread_local! {
    static READS: Cell<SpinCounter> = const { Cell::new(SpinCounter::new()) };
}

/// The thread has waited on a clock, so whatever it read before was no spin.
#[inline]
pub(super) fn forget_reads() {
    READS.set(SpinCounter::new());
}

impl Scheduler {
    /// Nanoseconds since the Unix epoch. It never goes back.
    ///
    /// On a private virtual clock that is not skipping, this is one atomic load.
    #[inline]
    pub fn now_ns(&self) -> i64 {
        match self.inner.plain_now_ns.load(Acquire) {
            INVALID_NS if self.inner.kind == Kind::System => os::system_now_ns(),
            INVALID_NS => self.counted_now_ns(),
            now_ns => now_ns,
        }
    }

    /// [`Self::now_ns`], for working out a deadline. Arming any number of timers is no spin.
    #[inline]
    pub fn now_for_arming_ns(&self) -> i64 {
        match self.inner.kind {
            Kind::System => os::system_now_ns(),
            _ => self.uncounted_now_ns(),
        }
    }

    fn counted_now_ns(&self) -> i64 {
        self.count_read(self.uncounted_now_ns())
    }

    /// Gives now again, which has moved if this read completed a spin.
    pub(super) fn count_read(&self, now_ns: i64) -> i64 {
        let mut reads = READS.get();
        // Queueing for an interpreter lock is no wait, and the kernel's count cannot tell it from one.
        let spin = reads.read(now_ns, || match self.lock().has_interpreter_lock {
            true => 0,
            false => os::times_waited(),
        });
        READS.set(reads);
        spin.map_or(now_ns, |streak| self.spun(now_ns, streak))
    }

    #[inline]
    pub(super) fn uncounted_now_ns(&self) -> i64 {
        match self.inner.now_ns.load(Acquire) {
            INVALID_NS => self.linked_now_ns(),
            now_ns => now_ns,
        }
    }

    fn linked_now_ns(&self) -> i64 {
        match &*self.inner.link.load() {
            Some(link) => link.now_ns(),
            // Unless the clock is live, its timeline was closed just now.
            None => (self.live_ns(os::real_ns)).unwrap_or_else(|| self.lock().timeline.now_ns()),
        }
    }

    /// What a live clock made in this process reads when the machine's reads `real_ns`.
    pub(super) fn live_ns(&self, real_ns: impl FnOnce() -> i64) -> Option<i64> {
        let now_ns = self.inner.live_offset_ns? + i128::from(real_ns());
        Some(now_ns.try_into().unwrap_or(i64::MAX))
    }

    /// Lets the advancer know, or takes a step itself if this thread is the one that would.
    #[cold]
    fn spun(&self, now_ns: i64, streak: u32) -> i64 {
        let thread = Thread::current();
        let mut state = self.lock();
        // It has been told of something, such as a signal, that may end its spin.
        let own = state.roster.enter(&thread);
        if std::mem::take(&mut own.is_woken) && own.spin.take().is_some() {
            forget_reads();
            return now_ns;
        }
        if let Some(link) = &state.link {
            link.member().report_spin(thread.tid(), streak);
        }
        state.roster.enter(&thread).spin = Some((now_ns, streak));
        let drives = state.roles.spinner_drives(&thread);
        drop(state);
        if drives {
            self.step_for_spinner(streak);
        }
        self.uncounted_now_ns()
    }

    /// Makes the timeline's now the one that readers see.
    #[inline(always)]
    pub(super) fn store_now(&self, state: &State) {
        let now_ns = state.timeline.now_ns();
        if let Some(link) = &state.link {
            return link.set_now(now_ns);
        }
        self.inner.now_ns.store(now_ns, Release);
        if !state.roles.is_skipping() {
            self.inner.plain_now_ns.store(now_ns, Release);
        }
    }

    /// Chooses how now is read, after the clock has been linked or has begun or ended skipping.
    pub(super) fn route_reads(&self, state: &State) {
        let now_ns = if state.link.is_some() || self.inner.live_offset_ns.is_some() {
            INVALID_NS
        } else {
            state.timeline.now_ns()
        };
        self.inner.now_ns.store(now_ns, Release);
        let plain_ns = if state.roles.is_skipping() {
            INVALID_NS
        } else {
            now_ns
        };
        self.inner.plain_now_ns.store(plain_ns, Release);
    }
}
