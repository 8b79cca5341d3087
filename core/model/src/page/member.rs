//! A process's entry on the page.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicI32, AtomicI64, AtomicU32};

use super::{Page, claim};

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
pub struct Member {
    pid: AtomicI32,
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
    /// The machine's `CLOCK_BOOTTIME` at a moment when the process lived, to tell a reused pid.
    /// 0 while the entry is being filled.
    pub seen_ns: AtomicI64,
    /// Descriptors that stay open for as long as the entry does, so the census need not look at them.
    pub doorbell: [AtomicI32; 2],
}

impl Page {
    /// Enters the living process `pid`. `None` if the timeline is full.
    pub fn claim_member(&self, pid: i32, seat: Seat, real_boottime_ns: i64) -> Option<usize> {
        let index = claim(&self.members, &self.header.members_used, pid, |m| &m.pid)?;
        let member = &self.members[index];
        member.host.store(seat.host, Relaxed);
        member.rank.store(seat.rank, Relaxed);
        member.seen_ns.store(real_boottime_ns, SeqCst);
        Some(index)
    }
}

impl Member {
    /// The process, or 0 if the entry is free.
    pub fn pid(&self) -> i32 {
        self.pid.load(SeqCst)
    }

    /// The process's host and rank.
    pub fn seat(&self) -> Seat {
        Seat {
            host: self.host.load(Relaxed),
            rank: self.rank.load(Relaxed),
        }
    }

    /// Tells the advancer that thread `tid` spins on the clock: see [`SpinCounter`].
    pub fn report_spin(&self, tid: i32, streak: u32) {
        self.spin_streak.store(streak, Relaxed);
        self.spin_tid.store(tid, SeqCst);
    }

    /// Gives the entry back.
    pub fn free(&self) {
        for count in [&self.joined, &self.preloaded, &self.holds, &self.awaited] {
            count.store(0, Relaxed);
        }
        self.doorbell.iter().for_each(|fd| fd.store(0, Relaxed));
        self.spin_tid.store(0, Relaxed);
        self.seen_ns.store(0, Relaxed);
        self.pid.store(0, SeqCst);
    }
}

/// Tells, from one thread's clock reads, when it spins. All zeroes is a fresh counter.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct SpinCounter {
    now_ns: i64,
    waits: u64,
    reads: u32,
    streak: u32,
}

impl SpinCounter {
    /// Reads of one instant, with no wait between them, that make a spin.
    pub const READS: u32 = 100_000;
    /// Asking the kernel about waits costs a system call, so it is done once in this many reads.
    const READS_PER_CHECK: u32 = 1_000;

    /// A counter that has seen no read.
    pub const fn new() -> Self {
        Self {
            now_ns: 0,
            waits: 0,
            reads: 0,
            streak: 0,
        }
    }

    /// Counts a read of `now_ns`. If it completes a spin, gives the number of earlier spins that
    /// time has moved for since the thread last waited.
    ///
    /// `waits` gives a count that changes whenever the thread waits.
    #[inline]
    pub fn read(&mut self, now_ns: i64, waits: impl FnOnce() -> u64) -> Option<u32> {
        if now_ns != self.now_ns {
            let had_spun = self.reads >= Self::READS;
            self.streak = if had_spun {
                self.streak.saturating_add(1)
            } else {
                0
            };
            self.now_ns = now_ns;
            self.reads = 0;
        }
        self.reads = self.reads.wrapping_add(1);
        if !self.reads.is_multiple_of(Self::READS_PER_CHECK) {
            return None;
        }
        let waits = waits();
        if core::mem::replace(&mut self.waits, waits) != waits {
            self.reads = Self::READS_PER_CHECK;
            self.streak = 0;
        }
        (self.reads >= Self::READS).then_some(self.streak)
    }
}
