//! The layout of the memory-mapped page that a shared timeline's processes all see.
//!
//! Every field is an atomic and all zeroes is a valid page, so a process killed at any instruction
//! leaves nothing half-made. Who writes what:
//!
//! - now: the process that has the advancer's role;
//! - the walls: whoever holds the timeline's write lock;
//! - the announcements of wake-ups: anyone;
//! - a member or a slot: the process that claimed it, except that others fire slots, and anyone
//!   may free what a dead process held.

mod atomics;
mod copies;
mod identity;
mod member;
mod role;
mod slot;
#[cfg(test)]
mod tests;
mod version;
mod wakes;
mod walls;

use atomics::{Acquire, AtomicI64, AtomicU32, AtomicU64, Relaxed, Release, meet};
pub use identity::{Holder, Identity};
pub use member::{Entrant, Member, Seat};
pub use role::Succession;
pub use slot::{Armed, Bell, Deadline, Slot, Wake};
pub use version::VERSION;
pub use wakes::Woken;
pub use walls::{HostName, MAX_HOST_BYTES, MAX_HOSTS, Table, Walls};

/// The first eight bytes of a page.
pub const MAGIC: u64 = u64::from_le_bytes(*b"tickline");
/// The most entries for processes on one timeline at once.
pub const MAX_MEMBERS: usize = if cfg!(test) { 2 } else { 2048 };
/// The most linked queues, preloaded waits and emulated timers on one timeline at once.
pub const MAX_SLOTS: usize = if cfg!(test) { 2 } else { 16_384 };

/// The page's file, inside the timeline's directory.
pub const PAGE_FILE: &str = "page";
/// The file, inside the timeline's directory, whose lock guards the walls.
pub const WRITER_LOCK_FILE: &str = "writer.lock";
/// How long a writer that has no stall limit of its own waits for that lock.
pub const WRITER_PATIENCE: core::time::Duration = core::time::Duration::from_secs(10);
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
#[cfg_attr(test, derive(Default))]
pub struct Header {
    /// [`MAGIC`].
    pub magic: AtomicU64,
    /// [`VERSION`]. It and the magic never move.
    pub version: AtomicU32,
    /// Not 0 once the timeline is closed.
    closed: AtomicU32,
    /// Now, on a timeline that is not live.
    pub now_ns: AtomicI64,
    /// Now when the page was made.
    pub start_ns: AtomicI64,
    /// The machine's `CLOCK_MONOTONIC` when the page was made.
    pub start_monotonic_ns: AtomicI64,
    /// The machine's `CLOCK_BOOTTIME` then.
    pub start_boottime_ns: AtomicI64,
    /// The timeline's seed.
    pub seed: AtomicU64,
    /// Not 0 if now follows real elapsed time.
    pub live: AtomicU32,
    /// Not 0 once time has had to run at real speed.
    pub ran_at_real_speed: AtomicU32,
    /// The process whose end is the timeline's end. With none, it lasts until it is removed.
    pub owner: Holder,
    /// The process that is advancing. The role of one that has died is free to take.
    advancer: Holder,
    /// The version of the walls that every slot which follows them has been woken for.
    walls_told: AtomicU64,
    /// The process that last took the write lock, to name it if it does not let go.
    pub writer_pid: AtomicU32,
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
    /// The [`boot_mark`] of the machine's run that the page's pids and real times belong to.
    pub boot: AtomicU64,
}

/// On its own cache line, so that arming does not slow the readers of now.
#[repr(C, align(64))]
#[cfg_attr(test, derive(Default))]
struct Tickets(AtomicU64);

/// The whole page.
#[repr(C)]
#[cfg_attr(test, derive(Default))]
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
    #[inline]
    pub fn members(&self) -> &[Member] {
        &self.members[..MAX_MEMBERS.min(self.header.members_used.load(Acquire) as usize)]
    }

    /// Every slot that may be in use.
    #[inline]
    pub fn slots(&self) -> &[Slot] {
        &self.slots[..MAX_SLOTS.min(self.header.slots_used.load(Acquire) as usize)]
    }

    /// Frees everything that the process `dead` held. Any number of processes may do so at once.
    pub fn evict(&self, dead: Identity) {
        // A slot is found by its member, which therefore goes last.
        self.slots().iter().for_each(|slot| slot.holder.clear(dead));
        self.members().iter().for_each(|member| member.free(dead));
    }

    /// Evicts each process for which `has_died` holds.
    pub fn evict_where(&self, has_died: impl Fn(Identity) -> bool) {
        let claimants = self.members().iter().filter_map(|m| m.holder.claimant());
        claimants
            .filter(|&claimant| has_died(claimant))
            .for_each(|dead| self.evict(dead));
    }

    /// For a program that has just started: frees the waits, holds and role that its process had
    /// before `exec`.
    pub fn forget_earlier_program(&self, pid: i32) {
        let holders = self.slots().iter().map(|slot| &slot.holder);
        for holder in holders.chain([&self.header.advancer]) {
            if let Some(own) = holder.claimant().filter(|found| found.pid() == pid) {
                holder.clear(own);
            }
        }
        let members = self.members().iter().filter(|member| member.pid() == pid);
        members.for_each(Member::forget_program);
    }

    /// Whether the timeline has been closed.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.header.closed.load(Acquire) != 0
    }

    /// Ends the timeline, and has `ring` wake whatever waits on it.
    pub fn close(&self, ring: impl FnMut(Bell)) {
        self.header.closed.store(1, Release);
        meet();
        let waits = |slot: &Slot| slot.wake() == Wake::Pipe || slot.armed().is_some();
        self.bells(waits).for_each(ring);
    }

    /// Has `ring` wake each slot that follows the walls, if they have changed since that was last
    /// done, and says whether they have. A writer calls this, and so does the advancer before it
    /// moves time, since the writer may have been killed first.
    #[inline]
    pub fn tell_of_walls(&self, ring: impl FnMut(Bell)) -> bool {
        let version = self.walls.version();
        let are_untold = self.header.walls_told.load(Acquire) < version;
        if are_untold {
            meet();
            self.bells(Slot::follows_walls).for_each(ring);
            self.header.walls_told.fetch_max(version, Release);
        }
        are_untold
    }
}

/// What stands on the page for the text of `/proc/sys/kernel/random/boot_id`.
pub fn boot_mark(boot_id: &[u8]) -> u64 {
    let mix = |mark, &byte: &u8| crate::rng::split_mix(mark, byte.into());
    boot_id.iter().fold(0, mix)
}
