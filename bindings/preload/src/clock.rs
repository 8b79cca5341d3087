//! What each of Linux's clocks reads on a timeline.

use core::sync::atomic::AtomicI64;
use core::sync::atomic::Ordering::Relaxed;

use libc::{clockid_t, timespec, timeval};
use rustix::time::ClockId;
use tickline_model::time::SECOND_NS;

use crate::kernel;
use crate::timeline::Timeline;

/// What the monotonic clocks read when a virtual timeline starts. It is fixed, because programs
/// round this reading, and would otherwise arm other timers on each run.
const MONOTONIC_START_NS: i64 = 86_400 * SECOND_NS;

pub const ZERO: timespec = timespec {
    tv_sec: 0,
    tv_nsec: 0,
};

/// A clock that the timeline rules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Monotonic,
    Wall,
    Tai,
}

impl Timeline {
    /// `None` for a clock that stays real: a CPU clock, or a monotonic one on a live timeline.
    #[inline(always)]
    pub fn clock(&self, id: clockid_t) -> Option<Clock> {
        match id {
            libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE | libc::CLOCK_REALTIME_ALARM => {
                Some(Clock::Wall)
            }
            libc::CLOCK_TAI => Some(Clock::Tai),
            libc::CLOCK_MONOTONIC
            | libc::CLOCK_MONOTONIC_RAW
            | libc::CLOCK_MONOTONIC_COARSE
            | libc::CLOCK_BOOTTIME
            | libc::CLOCK_BOOTTIME_ALARM => (!self.is_live).then_some(Clock::Monotonic),
            _ => None,
        }
    }

    pub fn now_ns(&self) -> i64 {
        self.page.now_ns(|| kernel::real_ns(ClockId::Monotonic))
    }

    #[inline(always)]
    pub fn wall_ns(&self, now_ns: impl FnMut() -> i64) -> i128 {
        self.page.walls.wall_ns(self.seat.host, now_ns)
    }

    /// How far `clock` is ahead of what it follows: now, or the wall.
    #[inline(always)]
    pub fn lead_ns(&self, clock: Clock) -> i128 {
        match clock {
            Clock::Monotonic => {
                i128::from(MONOTONIC_START_NS) - i128::from(self.page.header.start_ns.load(Relaxed))
            }
            Clock::Wall => 0,
            Clock::Tai => tai_lead_ns().into(),
        }
    }
}

/// The leap seconds that this machine knows of.
#[cold]
fn tai_lead_ns() -> i64 {
    static LEAD_NS: AtomicI64 = AtomicI64::new(-1);
    if LEAD_NS.load(Relaxed) < 0 {
        let date_ns = kernel::real_ns(ClockId::Realtime);
        let mut tai = ZERO;
        // SAFETY: the kernel fills `tai`.
        unsafe {
            kernel::call(
                libc::SYS_clock_gettime,
                [libc::CLOCK_TAI as usize, &raw mut tai as usize],
            )
        };
        let lead_ns = (tai.tv_sec * SECOND_NS + tai.tv_nsec - date_ns).max(0);
        LEAD_NS.store(lead_ns / SECOND_NS * SECOND_NS, Relaxed);
    }
    LEAD_NS.load(Relaxed)
}

/// `None` for a value that the kernel would refuse.
pub fn from_timespec(time: &timespec) -> Option<i128> {
    let is_valid = time.tv_sec >= 0 && (0..SECOND_NS).contains(&time.tv_nsec);
    is_valid.then(|| i128::from(time.tv_sec) * i128::from(SECOND_NS) + i128::from(time.tv_nsec))
}

/// `None` for a negative value. Microseconds may run over into seconds.
pub fn from_timeval(time: &timeval) -> Option<i128> {
    let is_valid = time.tv_sec >= 0 && time.tv_usec >= 0;
    is_valid.then(|| (i128::from(time.tv_sec) * 1_000_000 + i128::from(time.tv_usec)) * 1000)
}

#[inline(always)]
pub fn to_timespec(ns: i128) -> timespec {
    #[cold]
    fn wide(ns: i128) -> timespec {
        let seconds = ns.div_euclid(SECOND_NS.into());
        timespec {
            tv_sec: seconds.clamp(i64::MIN.into(), i64::MAX.into()) as i64,
            tv_nsec: ns.rem_euclid(SECOND_NS.into()) as i64,
        }
    }
    // Dividing 128 bits takes longer than all the rest of a read.
    match u64::try_from(ns) {
        Ok(ns) => timespec {
            tv_sec: (ns / SECOND_NS as u64) as i64,
            tv_nsec: (ns % SECOND_NS as u64) as i64,
        },
        Err(_) => wide(ns),
    }
}

#[inline(always)]
pub fn to_timeval(time: timespec) -> timeval {
    timeval {
        tv_sec: time.tv_sec,
        tv_usec: time.tv_nsec / 1000,
    }
}
