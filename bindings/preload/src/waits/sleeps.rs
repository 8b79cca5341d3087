//! The sleeps.

use core::ffi::{c_int, c_uint, c_void};
use core::ptr::null_mut;

use libc::{CLOCK_MONOTONIC, clockid_t, timespec};

use super::{Limit, abseil};
use crate::clock::{ZERO, to_timespec};
use crate::kernel;

/// The kernel refuses to sleep on these.
const ONLY_READ: [clockid_t; 3] = [
    libc::CLOCK_MONOTONIC_RAW,
    libc::CLOCK_MONOTONIC_COARSE,
    libc::CLOCK_REALTIME_COARSE,
];

/// Gives 0 or an error number, and leaves `errno` alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_nanosleep(
    clock: clockid_t,
    flags: c_int,
    time: *const timespec,
    left: *mut timespec,
) -> c_int {
    let is_absolute = flags & libc::TIMER_ABSTIME != 0;
    // SAFETY: the caller's contract.
    unsafe {
        let limit = Limit::on(clock, is_absolute, time).filter(|_| !ONLY_READ.contains(&clock));
        let Some(limit) = limit else {
            return next!(clock_nanosleep(clock, flags, time, left));
        };
        let errno = kernel::errno();
        let result = super::polls::poll_until(limit, null_mut(), 0, None);
        kernel::set_errno(errno);
        if result == 0 {
            return 0;
        }
        if !is_absolute && let Some(left) = left.as_mut() {
            *left = to_timespec(limit.left_ns());
        }
        libc::EINTR
    }
}

/// Passes on its return address, which Rust has no other way to read.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C" fn nanosleep(duration: *const timespec, left: *mut timespec) -> c_int {
    #[cfg(target_arch = "x86_64")]
    core::arch::naked_asm!("mov rdx, [rsp]", "jmp {}", sym nanosleep_from);
    #[cfg(target_arch = "aarch64")]
    core::arch::naked_asm!("mov x2, x30", "b {}", sym nanosleep_from);
}

unsafe extern "C" fn nanosleep_from(
    duration: *const timespec,
    left: *mut timespec,
    caller: *const c_void,
) -> c_int {
    // SAFETY: the caller's contract.
    let time = unsafe { duration.as_ref() };
    if duration == left && time.is_some_and(|time| abseil::backs_off(time, caller)) {
        rustix::thread::sched_yield();
        return 0;
    }
    // SAFETY: the caller's contract.
    match unsafe { clock_nanosleep(CLOCK_MONOTONIC, 0, duration, left) } {
        0 => 0,
        code => kernel::failure(code),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thrd_sleep(duration: *const timespec, left: *mut timespec) -> c_int {
    // SAFETY: the caller's contract.
    match unsafe { clock_nanosleep(CLOCK_MONOTONIC, 0, duration, left) } {
        0 => 0,
        libc::EINTR => -1,
        _ => -2,
    }
}

#[unsafe(no_mangle)]
extern "C" fn usleep(microseconds: c_uint) -> c_int {
    // SAFETY: the duration is valid.
    unsafe { nanosleep(&to_timespec(i128::from(microseconds) * 1000), null_mut()) }
}

#[unsafe(no_mangle)]
extern "C" fn sleep(seconds: c_uint) -> c_uint {
    let mut left = ZERO;
    // SAFETY: both durations are valid.
    unsafe {
        nanosleep(
            &timespec {
                tv_sec: seconds.into(),
                tv_nsec: 0,
            },
            &mut left,
        )
    };
    left.tv_sec as c_uint
}
