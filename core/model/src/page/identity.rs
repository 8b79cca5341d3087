//! Which process holds something on the page.

use super::atomics::{AcqRel, Acquire, AtomicU32, AtomicU64, Relaxed, Release};

/// Set while the holder fills an entry in. Until then it has what the last holder left.
const FILLING: u64 = 1;
/// Linux's pids have 22 bits, which leaves 69 years of milliseconds.
const PID_SHIFT: u32 = 42;
const SEEN_MASK: u64 = (1 << PID_SHIFT) - 2;
const MILLISECOND_NS: i64 = 1_000_000;

/// A pid, with a moment at which its process lived. A later process with that pid started after
/// that moment, so an identity that has been found dead stays dead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity(u64);

impl Identity {
    /// The process that has `pid` while the machine's `CLOCK_BOOTTIME` reads `seen_ns`.
    pub fn new(pid: i32, seen_ns: i64) -> Self {
        let seen_ms = (seen_ns / MILLISECOND_NS) as u64;
        Self((pid as u64) << PID_SHIFT | (seen_ms << 1) & SEEN_MASK)
    }

    /// Its pid.
    #[inline]
    pub fn pid(self) -> i32 {
        (self.0 >> PID_SHIFT) as i32
    }

    /// The moment, rounded down by less than the kernel rounds a process's start.
    pub fn seen_ns(self) -> i64 {
        ((self.0 & SEEN_MASK) >> 1) as i64 * MILLISECOND_NS
    }
}

/// One word that says who holds something. Taking it and clearing it are one step each, so a
/// process that is stopped or killed anywhere near either harms nobody.
#[repr(transparent)]
#[cfg_attr(test, derive(Default))]
pub struct Holder(AtomicU64);

impl Holder {
    /// The holder, once its entry is whole.
    #[inline]
    pub fn get(&self) -> Option<Identity> {
        let word = self.0.load(Acquire);
        (word != 0 && word & FILLING == 0).then_some(Identity(word))
    }

    /// Makes `holder` the holder, and shows what has been filled in.
    pub fn set(&self, holder: Identity) {
        self.0.swap(holder.0, Release);
    }

    /// The holder, or the process that is filling the entry in.
    pub(super) fn claimant(&self) -> Option<Identity> {
        let word = self.0.load(Acquire);
        (word != 0).then_some(Identity(word & !FILLING))
    }

    /// False if `old` is not the holder.
    pub(super) fn replace(&self, old: Option<Identity>, new: Identity) -> bool {
        let old = old.map_or(0, |old| old.0);
        self.0.compare_exchange(old, new.0, AcqRel, Acquire).is_ok()
    }

    /// Frees it, unless it has passed from `holder` to another.
    pub(super) fn clear(&self, holder: Identity) {
        let word = self.0.load(Relaxed);
        if word & !FILLING == holder.0 {
            let _ = self.0.compare_exchange(word, 0, Release, Relaxed);
        }
    }
}

/// Takes the first free entry, for `filler` to fill in and then [`Holder::set`]. `used` is raised
/// first, so that a scan never misses it.
pub(super) fn claim<'a>(
    holders: impl Iterator<Item = &'a Holder>,
    used: &AtomicU32,
    filler: Identity,
) -> Option<usize> {
    let take = |(index, holder): (usize, &Holder)| {
        holder.0.load(Relaxed) == 0 && {
            used.fetch_max(index as u32 + 1, Relaxed);
            holder.replace(None, Identity(filler.0 | FILLING))
        }
    };
    holders.enumerate().position(take)
}
