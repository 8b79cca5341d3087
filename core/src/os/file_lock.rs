//! A lock on a file, which the kernel releases when its holder dies.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use super::real_ns;

/// Held until it is dropped.
#[derive(Debug)]
pub struct FileLock<F: AsFd>(F);

impl<F: AsFd> FileLock<F> {
    /// Fails with `TimedOut` if the lock stays taken, and `progress` the same, for `patience`. Its
    /// holder may have been stopped, and `flock` would wait for ever.
    pub fn take(file: F, patience: Duration, progress: impl Fn() -> u64) -> io::Result<Self> {
        let mut seen = (progress(), real_ns());
        loop {
            let waited = Duration::from_nanos(real_ns().abs_diff(seen.1));
            match flock(&file, FlockOperation::NonBlockingLockExclusive) {
                Ok(()) => return Ok(Self(file)),
                Err(Errno::WOULDBLOCK | Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
            if progress() != seen.0 {
                seen = (progress(), real_ns());
            } else if waited >= patience {
                let why = "another process is keeping it locked";
                return Err(io::Error::new(io::ErrorKind::TimedOut, why));
            }
            // Asleep, this thread would pass for idle, and time would move before it had written.
            std::thread::yield_now();
        }
    }
}

impl<F: AsFd> Drop for FileLock<F> {
    fn drop(&mut self) {
        // Closing is not enough if another thread has forked meanwhile.
        let _ = flock(&self.0, FlockOperation::Unlock);
    }
}
