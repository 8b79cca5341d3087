//! The lock on a clock's state.
//!
//! Uncontended, a sleeping lock costs two atomic exchanges and a spin lock one, and that is most of
//! what a timer costs. A virtual clock takes the spin lock: its threads run one at a time, so it is
//! rarely contended. Any other clock may serve real-time threads, which must sleep to let a
//! preempted holder run. A process with one thread needs no exchange at all.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use parking_lot::lock_api::{self, GuardNoSend, RawMutex};

use crate::os;

pub struct Lock {
    spins: AtomicBool,
    /// The spin lock.
    is_held: AtomicBool,
    is_only_thread: &'static AtomicBool,
    sleeping: parking_lot::RawMutex,
}

pub type Mutex<T> = lock_api::Mutex<Lock, T>;
pub type MutexGuard<'a, T> = lock_api::MutexGuard<'a, Lock, T>;

impl Lock {
    pub fn new(spins: bool) -> Self {
        Self {
            spins: AtomicBool::new(spins),
            is_only_thread: os::only_thread_flag(),
            ..Self::INIT
        }
    }

    /// Releases the lock in a forked child. The sleeping lock could pass itself to a thread that
    /// exists only in the parent, so it is not used again.
    ///
    /// # Safety
    ///
    /// The caller holds the lock, and is the process's only thread.
    #[cfg(unix)]
    pub unsafe fn release_in_child(&self) {
        if self.spins.swap(true, Relaxed) {
            self.is_held.store(false, Release);
        }
    }

    #[cold]
    fn lock_contended(&self) {
        if !self.spins.load(Relaxed) {
            return self.sleeping.lock();
        }
        while !self.try_lock() {
            std::thread::yield_now();
        }
    }
}

// SAFETY: `spins` changes only when nothing holds or awaits the lock, so every call goes to the same one of two sound locks.
unsafe impl RawMutex for Lock {
    const INIT: Self = Self {
        spins: AtomicBool::new(false),
        is_held: AtomicBool::new(false),
        is_only_thread: &os::NOT_KNOWN_ALONE,
        sleeping: parking_lot::RawMutex::INIT,
    };
    type GuardMarker = GuardNoSend;

    #[inline(always)]
    fn lock(&self) {
        if !self.try_lock() {
            self.lock_contended();
        }
    }

    #[inline(always)]
    fn try_lock(&self) -> bool {
        if !self.spins.load(Relaxed) {
            return self.sleeping.try_lock();
        }
        if !self.is_only_thread.load(Relaxed) {
            return !self.is_held.swap(true, Acquire);
        }
        // It is still marked, since its holder may start a thread.
        let was_free = !self.is_held.load(Acquire);
        self.is_held.store(true, Relaxed);
        was_free
    }

    #[inline(always)]
    unsafe fn unlock(&self) {
        // SAFETY: the caller holds this lock, and so the one that `spins` chooses.
        unsafe {
            match self.spins.load(Relaxed) {
                true => self.is_held.store(false, Release),
                false => self.sleeping.unlock(),
            }
        }
    }
}
