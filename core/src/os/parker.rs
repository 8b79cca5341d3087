//! Blocks one thread until another wakes it, or until a real time limit.

use std::sync::{Arc, Weak};
use std::task::Wake;
use std::time::Duration;

use parking_lot::Mutex;

/// Tells other processes that a parked thread is about to be woken.
pub(crate) trait Herald: Send + Sync {
    /// What the thread waits on its futex for, by which they know that they will be told.
    fn futex_value(&self) -> u32;
    fn announce(&self, tid: i32);
}

/// An `unpark` that comes first ends the next `park` at once. One thread parks; any may unpark.
#[derive(Debug, Default)]
pub struct Parker {
    token: platform::Token,
    herald: Mutex<Option<(Weak<dyn Herald>, i32)>>,
}

impl Parker {
    /// Blocks until unparked, for at most `limit`. A signal may end it early.
    pub fn park(&self, limit: Option<Duration>) {
        let herald = self.herald().filter(|_| limit.is_none());
        let value = herald.map(|(herald, _)| herald.futex_value());
        self.token.take(limit, value);
    }

    /// Ends the current or the next `park`.
    pub fn unpark(&self) {
        self.token.give(|| {
            if let Some((herald, tid)) = self.herald() {
                herald.announce(tid);
            }
        });
    }

    /// For the thread that parks, which also gives its id.
    pub(crate) fn set_herald(&self, herald: Option<(Weak<dyn Herald>, i32)>) {
        *self.herald.lock() = herald;
    }

    fn herald(&self) -> Option<(Arc<dyn Herald>, i32)> {
        let (herald, tid) = self.herald.lock().clone()?;
        Some((herald.upgrade()?, tid))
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
        pub fn take(&self, limit: Option<Duration>, announced_value: Option<u32>) {
            let parked = announced_value.unwrap_or(PARKED);
            if self
                .0
                .compare_exchange(EMPTY, parked, SeqCst, SeqCst)
                .is_ok()
            {
                let limit = limit.and_then(crate::os::own_timeout);
                let _ = futex::wait(&self.0, futex::Flags::PRIVATE, parked, limit.as_ref());
            }
            self.0.swap(EMPTY, SeqCst);
        }

        pub fn give(&self, announce: impl FnOnce()) {
            match self.0.swap(GIVEN, SeqCst) {
                EMPTY | GIVEN => return,
                PARKED => {}
                _ => announce(),
            }
            let _ = futex::wake(&self.0, futex::Flags::PRIVATE, 1);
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
        pub fn take(&self, limit: Option<Duration>, _: Option<u32>) {
            let mut given = self.0.lock();
            match limit {
                _ if *given => {}
                Some(limit) => drop(self.1.wait_for(&mut given, limit)),
                None => self.1.wait(&mut given),
            }
            *given = false;
        }

        pub fn give(&self, _: impl FnOnce()) {
            *self.0.lock() = true;
            self.1.notify_one();
        }
    }
}
