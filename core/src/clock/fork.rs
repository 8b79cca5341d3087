//! Keeping a clock usable in a forked child.

use std::sync::Arc;

use super::scheduler::Scheduler;
use super::state::State;
use crate::os;
use crate::shared::Link;

impl Scheduler {
    /// Has every later fork wait for this clock's lock, so that a child never finds it held by
    /// one of tickline's own threads. Call it before such a thread first uses the clock.
    pub(super) fn guard_against_forks(&self, state: &mut State) {
        if !std::mem::replace(&mut state.is_guarded_against_forks, true) {
            #[cfg(unix)]
            guarded::add(Arc::downgrade(&self.inner));
        }
    }

    /// Only the thread that forked is left, and the parent keeps its place on the timeline.
    #[cold]
    pub(super) fn recover_from_fork(&self, state: &mut State) {
        state.forks = os::fork_count();
        std::mem::forget(state.pump.take());
        state.roster.keep_only_current();
        state
            .dispatcher
            .take_if(|thread| thread.key() != super::threads::current_key());
        state.claims.clear();
        state.turns.forget_others();
        #[cfg(unix)]
        if self.inner.census.is_locked() {
            // SAFETY: its holder is not in this process, and every thread that is passes through
            // here before it takes that lock.
            unsafe { self.inner.census.raw().release_in_child() };
        }
        // It describes the parent, and may have been copied in the middle of a look.
        std::mem::forget(self.inner.census.lock().take());
        state.roles.after_fork(state.link.is_some());
        (state.published, state.programs, state.is_under_watchdog) = (None, None, false);
        if let Some(parents) = state.link.clone() {
            let join = |()| Link::join(parents.directory.clone(), parents.seat);
            match parents.directory.check_site().and_then(join) {
                Ok(link) => self.set_link(state, Some(Arc::new(link))),
                Err(error) => {
                    self.set_link(state, None);
                    state.lose(error);
                }
            }
        }
    }
}

#[cfg(unix)]
impl State {
    /// A child may go straight to waiting on the descriptor. So it is made readable, and the
    /// dispatch that follows does the rest of the recovery.
    fn part_descriptor_from_parent(&mut self) {
        match self.readiness.as_mut().map(os::Readiness::part_from_parent) {
            None => {}
            Some(Ok(())) => self.is_signalled = true,
            Some(Err(cause)) => {
                // The parent's must be left alone, and its number kept from other use.
                std::mem::forget(self.readiness.take());
                self.lost = Some(crate::Error::os("make the clock's descriptor")(cause));
            }
        }
    }
}

#[cfg(unix)]
mod guarded {
    use std::cell::Cell;
    use std::sync::{Arc, Once, Weak};

    use spin::mutex::SpinMutex;

    use crate::clock::scheduler::Inner;

    static CLOCKS: SpinMutex<Vec<Weak<Inner>>> = SpinMutex::new(Vec::new());

    thread_local! {
        /// The clocks whose locks this thread holds while it forks.
        static LOCKED: Cell<Vec<Arc<Inner>>> = const { Cell::new(Vec::new()) };
    }

    pub fn add(clock: Weak<Inner>) {
        static REGISTER: Once = Once::new();
        // SAFETY: the handlers only take and release locks that no forking thread holds.
        REGISTER.call_once(|| unsafe {
            libc::pthread_atfork(
                Some(lock_all),
                Some(unlock_in_parent),
                Some(unlock_in_child),
            );
        });
        let mut clocks = CLOCKS.lock();
        if clocks.len() == clocks.capacity() {
            clocks.retain(|clock| clock.strong_count() > 0);
        }
        clocks.push(clock);
    }

    /// `add` is called with a clock locked, so the list is locked last.
    extern "C" fn lock_all() {
        let mut locked: Vec<Arc<Inner>> = Vec::new();
        loop {
            let clocks = CLOCKS.lock();
            // Those that are locked stay on the list, and in order, so any others are the newest.
            let living: Vec<_> = clocks.iter().filter_map(Weak::upgrade).collect();
            if living.len() == locked.len() {
                std::mem::forget(clocks);
                return LOCKED.set(locked);
            }
            drop(clocks);
            for clock in &living[locked.len()..] {
                std::mem::forget(clock.state.lock());
            }
            locked = living;
        }
    }

    extern "C" fn unlock_in_parent() {
        // SAFETY: `lock_all` took each of these locks on this thread, and forgot its guard.
        unsafe {
            CLOCKS.force_unlock();
            LOCKED
                .take()
                .iter()
                .for_each(|clock| clock.state.force_unlock());
        }
    }

    extern "C" fn unlock_in_child() {
        // SAFETY: as in the parent, and this is the only thread here.
        unsafe { CLOCKS.force_unlock() };
        for clock in LOCKED.take() {
            // SAFETY: the same.
            unsafe { clock.state.raw().release_in_child() };
            clock.state.lock().part_descriptor_from_parent();
        }
    }
}
