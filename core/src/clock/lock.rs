//! The lock on a clock's state.
//!
//! Uncontended, a sleeping lock costs two atomic exchanges and a spin lock one, and that is most of
//! what a timer costs. A virtual clock takes the spin lock: its threads run one at a time, so it is
//! rarely contended. Any other clock may serve real-time threads, which must sleep to let a
//! preempted holder run.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::lock_api::{self, GuardNoSend, RawMutex};

type Spinning = spin::mutex::SpinMutex<()>;

pub struct Lock {
    spins: AtomicBool,
    spinning: Spinning,
    sleeping: parking_lot::RawMutex,
}

pub type Mutex<T> = lock_api::Mutex<Lock, T>;
pub type MutexGuard<'a, T> = lock_api::MutexGuard<'a, Lock, T>;

impl Lock {
    pub const fn new(spins: bool) -> Self {
        Self {
            spins: AtomicBool::new(spins),
            spinning: Spinning::INIT,
            sleeping: parking_lot::RawMutex::INIT,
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
            // SAFETY: the caller holds it.
            unsafe { RawMutex::unlock(&self.spinning) }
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
    const INIT: Self = Self::new(false);
    type GuardMarker = GuardNoSend;

    #[inline(always)]
    fn lock(&self) {
        if !self.try_lock() {
            self.lock_contended();
        }
    }

    #[inline(always)]
    fn try_lock(&self) -> bool {
        match self.spins.load(Relaxed) {
            true => RawMutex::try_lock(&self.spinning),
            false => self.sleeping.try_lock(),
        }
    }

    #[inline(always)]
    unsafe fn unlock(&self) {
        // SAFETY: the caller holds this lock, and so the one that `spins` chooses.
        unsafe {
            match self.spins.load(Relaxed) {
                true => RawMutex::unlock(&self.spinning),
                false => self.sleeping.unlock(),
            }
        }
    }
}
