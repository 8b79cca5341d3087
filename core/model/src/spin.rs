//! Noticing a thread that does nothing but read the clock.

/// Tells, from one thread's clock reads, when it spins. All zeroes is a fresh counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
