//! What tells one timerfd from another.
//!
//! A descriptor can be duplicated, closed and reused behind our back, so a timer is known by a
//! tag instead, which the kernel keeps for us as the period of the disarmed timer.

use core::ffi::c_int;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use libc::itimerspec;
use rustix::time::ClockId;

use crate::clock::{ZERO, from_timespec, to_timespec};
use crate::kernel;

/// No program asks for a period of 146 years. The other 62 bits are the tag's fields.
const MARK: u64 = 1 << 62;
const COUNT_BITS: u32 = 31;

#[derive(Clone, Copy)]
pub struct Tag {
    /// New at each `timerfd_settime`: a pid and a count.
    pub id: u64,
    /// Goes up at each expiry, so that of the processes which share a timer only the first acts.
    pub turn: u8,
    /// The wall has stepped, and nobody has read that yet.
    pub is_cancelled: bool,
}

impl Tag {
    pub fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        // It starts from the clock, to be ahead of the tags that this pid gave out before `exec`.
        let first = (kernel::real_ns(ClockId::Monotonic) >> 8) as u32;
        let _ = COUNT.compare_exchange(0, first, Relaxed, Relaxed);
        let count = COUNT.fetch_add(1, Relaxed) % (1 << COUNT_BITS);
        Self {
            id: (kernel::pid() as u64) << COUNT_BITS | u64::from(count),
            turn: 0,
            is_cancelled: false,
        }
    }

    pub fn to_bits(self) -> u64 {
        MARK | self.id << 9 | u64::from(self.turn) << 1 | u64::from(self.is_cancelled)
    }

    pub fn from_bits(bits: u64) -> Option<Self> {
        (bits & MARK != 0).then_some(Self {
            id: (bits ^ MARK) >> 9,
            turn: (bits >> 1) as u8,
            is_cancelled: bits & 1 != 0,
        })
    }

    pub fn of(fd: c_int) -> Option<Self> {
        Self::from_bits(from_timespec(&real_setting(fd)?.it_interval)? as u64)
    }

    /// Also disarms the kernel's timer and clears its count. Gives the kernel's result.
    pub fn put_on(self, fd: c_int, flags: c_int) -> isize {
        let setting = itimerspec {
            it_interval: to_timespec(self.to_bits().into()),
            it_value: ZERO,
        };
        set_real(fd, flags & !libc::TFD_TIMER_CANCEL_ON_SET, &setting)
    }
}

/// `None` unless `fd` is a timerfd.
pub fn real_setting(fd: c_int) -> Option<itimerspec> {
    let mut setting = itimerspec {
        it_interval: ZERO,
        it_value: ZERO,
    };
    let arguments = [fd as usize, &raw mut setting as usize];
    // SAFETY: the kernel fills the setting.
    (unsafe { kernel::call(libc::SYS_timerfd_gettime, arguments) } == 0).then_some(setting)
}

/// Gives the kernel's result.
pub fn set_real(fd: c_int, flags: c_int, setting: *const itimerspec) -> isize {
    let arguments = [fd as usize, flags as usize, setting as usize, 0];
    // SAFETY: the kernel only reads the setting, and checks the pointer.
    unsafe { kernel::call(libc::SYS_timerfd_settime, arguments) }
}
