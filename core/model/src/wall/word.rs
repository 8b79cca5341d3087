//! Lets one piece of arithmetic read a record in place, whether it is plain or on the page.

use core::sync::atomic::AtomicI64;
use core::sync::atomic::Ordering::Relaxed;

/// A 64-bit field of a record.
///
/// On the page a read can be torn and is then thrown away, so nothing computed from words may
/// panic, whatever they hold.
pub trait Word {
    /// The field's value.
    fn get(&self) -> i64;
}

impl Word for i64 {
    #[inline(always)]
    fn get(&self) -> i64 {
        *self
    }
}

impl Word for AtomicI64 {
    #[inline(always)]
    fn get(&self) -> i64 {
        self.load(Relaxed)
    }
}

/// The low word, then the high word.
pub(super) const fn split(value: i128) -> [i64; 2] {
    [value as i64, (value >> 64) as i64]
}

#[inline(always)]
pub(super) fn join(words: &[impl Word; 2]) -> i128 {
    i128::from(words[1].get()) << 64 | i128::from(words[0].get() as u64)
}

/// How long after `since_ns` it is. A live clock's reader may hold a now from just before a fault.
#[inline(always)]
pub(super) fn elapsed_ns(since_ns: i64, now_ns: i64) -> u64 {
    now_ns.max(since_ns).wrapping_sub(since_ns) as u64
}
