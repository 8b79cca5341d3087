//! The layout of the memory-mapped page that a shared timeline's processes all see.
//!
//! Every field is an atomic and all zeroes is a valid page, so a process killed at any instruction
//! leaves nothing half-made. Who writes what:
//!
//! - now: the advancer, which has swapped its pid into the header;
//! - the walls: whoever holds the timeline's write lock;
//! - the announcements of wake-ups: anyone;
//! - a member or a slot: the process that claimed it, except that the advancer fires slots and
//!   frees what dead processes held.

mod member;
mod slot;
mod wakes;
mod walls;

use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use core::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

pub use member::{Member, Seat, SpinCounter};
pub use slot::{Armed, Deadline, Slot, Wake};
pub use wakes::Woken;
pub use walls::{HostName, MAX_HOST_BYTES, MAX_HOSTS, Table, Walls};

/// The first eight bytes of a page.
pub const MAGIC: u64 = u64::from_le_bytes(*b"tickline");
/// Raised whenever the layout or the protocol changes.
pub const VERSION: u32 = 2;
/// The most processes on one timeline at once.
pub const MAX_MEMBERS: usize = 2048;
/// The most linked queues, preloaded waits and emulated timers on one timeline at once.
pub const MAX_SLOTS: usize = 16_384;

/// The page's file, inside the timeline's directory.
pub const PAGE_FILE: &str = "page";
/// The file, inside the timeline's directory, whose lock guards the walls.
pub const WRITER_LOCK_FILE: &str = "writer.lock";
/// Names a process's timeline: a name, or the path of its directory.
pub const TIMELINE_VARIABLE: &str = "TICKLINE_TIMELINE";
/// Names the directory that holds named timelines.
pub const ROOT_VARIABLE: &str = "TICKLINE_DIR";
/// Names a process's host.
pub const HOST_VARIABLE: &str = "TICKLINE_HOST";
/// Breaks ties between the processes of one host.
pub const RANK_VARIABLE: &str = "TICKLINE_RANK";

/// What is true of the whole timeline.
#[repr(C)]
pub struct Header {
    /// [`MAGIC`].
    pub magic: AtomicU64,
    /// [`VERSION`]. It and the magic never move.
    pub version: AtomicU32,
    /// Not 0 once the timeline is closed.
    pub closed: AtomicU32,
    /// Now, on a timeline that is not live.
    pub now_ns: AtomicI64,
    /// Now when the page was made.
    pub start_ns: AtomicI64,
    /// The machine's `CLOCK_MONOTONIC` when the page was made.
    pub start_monotonic_ns: AtomicI64,
    /// The timeline's seed.
    pub seed: AtomicU64,
    /// Not 0 if now follows real elapsed time.
    pub live: AtomicU32,
    /// Not 0 once time has had to run at real speed.
    pub ran_at_real_speed: AtomicU32,
    /// The process whose end is the timeline's end, or 0 if it lasts until removed.
    pub owner_pid: AtomicI32,
    /// The process that is advancing, or 0. The role of one that has died is free to take.
    pub advancer_pid: AtomicI32,
    /// The machine's `CLOCK_BOOTTIME` at a moment when the owner lived, to tell a reused pid.
    pub owner_seen_ns: AtomicI64,
    /// The last rank given out.
    pub last_rank: AtomicU32,
    /// No member at or past this index has ever been claimed.
    pub members_used: AtomicU32,
    /// No slot at or past this index has ever been claimed.
    pub slots_used: AtomicU32,
    /// Not 0 once a preloaded process has given a socket a timeout. Sockets travel between
    /// processes, so from then on each of them has to ask.
    pub socket_timeouts: AtomicU32,
    /// Not 0 if the timeline writes a trace, which its directory has a link to.
    pub traced: AtomicU32,
    /// The inode of the namespace that the page's pids belong to, or 0 if it is not known.
    pub pid_namespace: AtomicU64,
}

/// On its own cache line, so that arming does not slow the readers of now.
#[repr(C, align(64))]
struct Tickets(AtomicU64);

/// The whole page.
#[repr(C)]
pub struct Page {
    /// What is true of the whole timeline.
    pub header: Header,
    tickets: Tickets,
    wakes: wakes::Wakes,
    /// Every host's name and faults.
    pub walls: Walls,
    members: [Member; MAX_MEMBERS],
    slots: [Slot; MAX_SLOTS],
}

impl Page {
    /// Now. `real_monotonic_ns` is called only on a live timeline.
    #[inline]
    pub fn now_ns(&self, real_monotonic_ns: impl FnOnce() -> i64) -> i64 {
        let header = &self.header;
        if !self.is_live() {
            return header.now_ns.load(Acquire);
        }
        let elapsed_ns = real_monotonic_ns() - header.start_monotonic_ns.load(Relaxed);
        header.start_ns.load(Relaxed).saturating_add(elapsed_ns)
    }

    /// Whether now follows real elapsed time.
    #[inline]
    pub fn is_live(&self) -> bool {
        self.header.live.load(Relaxed) != 0
    }

    /// Every member that may be in use.
    pub fn members(&self) -> &[Member] {
        &self.members[..MAX_MEMBERS.min(self.header.members_used.load(SeqCst) as usize)]
    }

    /// Every slot that may be in use.
    pub fn slots(&self) -> &[Slot] {
        &self.slots[..MAX_SLOTS.min(self.header.slots_used.load(SeqCst) as usize)]
    }

    /// Frees everything that the dead process `pid` held.
    pub fn evict(&self, pid: i32) {
        let slots = self.slots().iter().filter(|slot| slot.pid() == pid);
        slots.for_each(Slot::free);
        let members = self.members().iter().filter(|member| member.pid() == pid);
        members.for_each(Member::free);
    }
}

/// Takes the first free entry for `pid`. `used` is raised first, so that a scan never misses it.
fn claim<T>(
    entries: &[T],
    used: &AtomicU32,
    pid: i32,
    owner: fn(&T) -> &AtomicI32,
) -> Option<usize> {
    (0..entries.len()).find(|&index| {
        let owner = owner(&entries[index]);
        owner.load(Relaxed) == 0 && {
            used.fetch_max(index as u32 + 1, SeqCst);
            owner.compare_exchange(0, pid, SeqCst, Relaxed).is_ok()
        }
    })
}
