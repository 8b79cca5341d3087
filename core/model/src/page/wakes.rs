//! The threads that are about to be woken from a sleep on the clock.
//!
//! The kernel shows a woken thread only to one who asks about that very thread. Whoever ends such a
//! sleep says so here first, which spares the census from asking about all the other sleepers.

use super::Page;
use super::atomics::{AcqRel, Acquire, AtomicU64, Relaxed, Release};

const KEPT: usize = if cfg!(test) { 2 } else { 256 };
/// Linux's ids are below 2^22, which leaves the rest of a word for the entry's own number.
const ID_BITS: u32 = 22;
const ID_MASK: u64 = (1 << ID_BITS) - 1;

/// The latest announcements.
#[repr(C, align(64))]
#[cfg_attr(test, derive(Default))]
pub(super) struct Wakes {
    count: AtomicU64,
    latest: [AtomicU64; KEPT],
}

/// Who was announced. 0 stands for any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Woken {
    /// The process.
    pub pid: i32,
    /// Its thread.
    pub tid: i32,
}

impl Page {
    /// Call this before waking thread `tid` of process `pid`. 0 stands for any.
    pub fn announce_wake(&self, pid: i32, tid: i32) {
        let number = self.wakes.count.fetch_add(1, AcqRel);
        let entry = [pid, tid].iter().fold(number + 1, |entry, &id| {
            entry << ID_BITS | id as u64 & ID_MASK
        });
        self.wakes.latest[number as usize % KEPT].store(entry, Release);
    }

    /// The announcements after the first `seen`, which is moved past them. One that has been
    /// overwritten, or is only half made, could be of anyone.
    pub fn wakes_since(&self, seen: &mut u64) -> impl Iterator<Item = Woken> {
        let count = self.wakes.count.load(Acquire);
        let first = core::mem::replace(seen, count).max(count.saturating_sub(KEPT as u64 + 1));
        (first..count).map(|number| {
            let entry = self.wakes.latest[number as usize % KEPT].load(Acquire);
            let is_whole = (entry ^ (number + 1) << (2 * ID_BITS)) >> (2 * ID_BITS) == 0;
            let id = |shift: u32| (entry >> shift & ID_MASK) as i32 * i32::from(is_whole);
            Woken {
                pid: id(ID_BITS),
                tid: id(0),
            }
        })
    }

    /// A thread that waits on a futex for this value is woken only after an announcement here.
    pub fn announced_futex_value(&self) -> u32 {
        self.header.start_monotonic_ns.load(Relaxed) as u32 | 1 << 31
    }
}
