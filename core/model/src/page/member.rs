//! A process's entry on the page.

use super::atomics::{AtomicI32, AtomicI64, AtomicU32, Relaxed, Release};
use super::identity::claim;
use super::{Holder, Identity, Page};

/// Where a process stands when deadlines tie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seat {
    /// The host's index in the page's walls. 0 is no host.
    pub host: u32,
    /// Given at spawn, and inherited by children.
    pub rank: u32,
}

/// One user of the timeline in one process. A process can have several: the one its launcher
/// made, the preload's, and one for each attached clock.
#[repr(C, align(64))]
#[cfg_attr(test, derive(Default))]
pub struct Member {
    pub(super) holder: Holder,
    host: AtomicU32,
    rank: AtomicU32,
    /// Not 0 if the process reads this timeline's time, as opposed to being launched onto it.
    pub joined: AtomicU32,
    /// Not 0 if libc's clocks are on the timeline, which bounds the dates that it can be shown.
    pub preloaded: AtomicU32,
    /// How many holds the process has taken.
    pub holds: AtomicU32,
    /// How many outside answers the process has said that it awaits.
    pub awaited: AtomicU32,
    /// The machine's `CLOCK_MONOTONIC` when it last said so.
    pub awaited_since_ns: AtomicI64,
    /// The thread that last reported a spin. The advancer clears it.
    pub spin_tid: AtomicI32,
    /// How many spins that thread has reported since it last waited.
    pub spin_streak: AtomicU32,
    /// Descriptors that stay open for as long as the entry does, so the census need not look at them.
    pub doorbell: [AtomicI32; 2],
}

/// A process that is to be entered on the page.
#[derive(Clone, Copy, Debug)]
pub struct Entrant {
    /// Which process it is.
    pub identity: Identity,
    /// Its host and rank.
    pub seat: Seat,
    /// Whether it is being started with the preload.
    pub is_preloaded: bool,
}

impl Page {
    /// Has the process `caller` enter `entrant`, which may be itself. `None` if the timeline is full.
    pub fn claim_member(&self, caller: Identity, entrant: Entrant) -> Option<usize> {
        // Under the entrant's name, the entry could be freed while it is still being filled.
        let holders = self.members.iter().map(|member| &member.holder);
        let index = claim(holders, &self.header.members_used, caller)?;
        let member = &self.members[index];
        member.host.store(entrant.seat.host, Relaxed);
        member.rank.store(entrant.seat.rank, Relaxed);
        member.joined.store(0, Relaxed);
        member.preloaded.store(entrant.is_preloaded.into(), Relaxed);
        member.forget_program();
        member.holder.set(entrant.identity);
        Some(index)
    }
}

impl Member {
    /// The process, unless the entry is free. A free entry's other fields mean nothing.
    #[inline]
    pub fn identity(&self) -> Option<Identity> {
        self.holder.get()
    }

    /// The process, or 0 if the entry is free.
    #[inline]
    pub fn pid(&self) -> i32 {
        self.identity().map_or(0, Identity::pid)
    }

    /// The process's host and rank.
    pub fn seat(&self) -> Seat {
        Seat {
            host: self.host.load(Relaxed),
            rank: self.rank.load(Relaxed),
        }
    }

    /// Tells the advancer that thread `tid` spins on the clock: see [`crate::spin::SpinCounter`].
    pub fn report_spin(&self, tid: i32, streak: u32) {
        self.spin_streak.store(streak, Relaxed);
        self.spin_tid.store(tid, Release);
    }

    /// Clears what a running program has said about itself.
    pub(super) fn forget_program(&self) {
        self.holds.store(0, Relaxed);
        self.awaited.store(0, Relaxed);
        self.spin_tid.store(0, Relaxed);
        self.doorbell.iter().for_each(|fd| fd.store(0, Relaxed));
    }

    /// Gives the entry back, after the slots that were claimed under it.
    pub fn free(&self, holder: Identity) {
        self.holder.clear(holder);
    }
}
