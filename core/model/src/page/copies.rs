//! A value kept twice, so that readers never wait for its writer.
//!
//! The writer fills the copy that is not in use and then raises the version, whose lowest bit says
//! which copy stands. So one that is killed at any moment leaves the old value or the new.

use super::atomics::{Acquire, AtomicU64, Relaxed, Release, fence};

/// `T` is made of atomics, which may be read and written with relaxed ordering.
#[repr(C)]
#[cfg_attr(test, derive(Default))]
pub(super) struct Copies<T> {
    version: AtomicU64,
    copies: [T; 2],
}

impl<T> Copies<T> {
    /// How many times it has been written.
    #[inline(always)]
    pub fn version(&self) -> u64 {
        self.version.load(Acquire)
    }

    /// Calls `read`, with the version, until it has seen one whole value. It may see a torn one first.
    #[inline(always)]
    pub fn view<R>(&self, mut read: impl FnMut(u64, &T) -> R) -> R {
        loop {
            let version = self.version();
            let value = read(version, &self.copies[version as usize & 1]);
            fence(Acquire);
            if self.version.load(Relaxed) == version {
                return value;
            }
        }
    }

    /// Has `fill` make the next value from the current one. There is one writer at a time.
    pub fn publish(&self, fill: impl FnOnce(&T, &T)) {
        let version = self.version();
        // A slow reader of the idle copy that sees any write below must also see that the
        // version has moved on.
        fence(Release);
        let current = version as usize & 1;
        fill(&self.copies[current], &self.copies[current ^ 1]);
        self.version.store(version.wrapping_add(1), Release);
    }
}
