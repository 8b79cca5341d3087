//! The page's atomics. In this crate's unit tests they are loom's, which tries the interleavings
//! and stale reads that the memory model allows.
//!
//! The page uses only acquire, release and fences, since loom models those exactly.

#[cfg(not(test))]
pub use core::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64, fence};
#[cfg(test)]
pub use loom::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64, fence};

pub use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// For two processes that each write and then read what the other writes. With this between the
/// two steps on both sides, at least one sees the other's write.
#[inline]
pub fn meet() {
    fence(core::sync::atomic::Ordering::SeqCst);
}
