//! The sleeps.

use core::ffi::{c_int, c_uint};
use core::ptr::null_mut;

use libc::{CLOCK_MONOTONIC, clockid_t, timespec};

use super::Limit;
use crate::clock::{ZERO, to_timespec};
use crate::kernel;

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
        let Some(limit) = Limit::on(clock, is_absolute, time) else {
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

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nanosleep(duration: *const timespec, left: *mut timespec) -> c_int {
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
