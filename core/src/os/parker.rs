//! Blocks one thread until another wakes it, or until a real time limit.

use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

/// An `unpark` that comes first ends the next `park` at once. One thread parks; any may unpark.
#[derive(Debug, Default)]
pub struct Parker(platform::Token);

impl Parker {
    /// Blocks until unparked, for at most `limit`. A signal may end it early.
    pub fn park(&self, limit: Option<Duration>) {
        self.0.take(limit);
    }

    /// Ends the current or the next `park`.
    pub fn unpark(&self) {
        self.0.give();
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.unpark();
    }
}

#[cfg(target_os = "linux")]
mod platform {
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::SeqCst;
    use std::time::Duration;

    use rustix::thread::futex;

    const EMPTY: u32 = 0;
    const PARKED: u32 = 1;
    const GIVEN: u32 = 2;

    #[derive(Debug, Default)]
    pub struct Token(AtomicU32);

    impl Token {
        pub fn take(&self, limit: Option<Duration>) {
            if self
                .0
                .compare_exchange(EMPTY, PARKED, SeqCst, SeqCst)
                .is_ok()
            {
                let limit = limit.and_then(crate::os::own_timeout);
                let _ = futex::wait(&self.0, futex::Flags::PRIVATE, PARKED, limit.as_ref());
            }
            self.0.swap(EMPTY, SeqCst);
        }

        pub fn give(&self) {
            if self.0.swap(GIVEN, SeqCst) == PARKED {
                let _ = futex::wake(&self.0, futex::Flags::PRIVATE, 1);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::time::Duration;

    use parking_lot::{Condvar, Mutex};

    #[derive(Debug, Default)]
    pub struct Token(Mutex<bool>, Condvar);

    impl Token {
        #[allow(clippy::disallowed_methods, reason = "there is no preload here")]
        pub fn take(&self, limit: Option<Duration>) {
            let mut given = self.0.lock();
            match limit {
                _ if *given => {}
                Some(limit) => drop(self.1.wait_for(&mut given, limit)),
                None => self.1.wait(&mut given),
            }
            *given = false;
        }

        pub fn give(&self) {
            *self.0.lock() = true;
            self.1.notify_one();
        }
    }
}
