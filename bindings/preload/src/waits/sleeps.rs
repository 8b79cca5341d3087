//! The sleeps.

use core::ffi::{CStr, c_char, c_int, c_uint, c_void};
use core::mem::MaybeUninit;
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

/// Passes on its return address, which Rust has no other way to read.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C" fn nanosleep(duration: *const timespec, left: *mut timespec) -> c_int {
    #[cfg(target_arch = "x86_64")]
    core::arch::naked_asm!("mov rdx, [rsp]", "jmp {}", sym nanosleep_from);
    #[cfg(target_arch = "aarch64")]
    core::arch::naked_asm!("mov x2, x30", "b {}", sym nanosleep_from);
}

/// Abseil, which V8 uses, sleeps between tries at a lock, and to measure the processor when a lock
/// is first contended. On the timeline that would move time by chance, or wait for an advance that
/// nobody knows is needed.
fn is_abseils_back_off(duration: &timespec, caller: *const c_void, retries: bool) -> bool {
    const MEASURING_MS: [i64; 8] = [1, 2, 4, 8, 16, 32, 64, 128];
    let backs_off = retries && (10_000..=1_000_000).contains(&duration.tv_nsec);
    let measures = MEASURING_MS
        .iter()
        .any(|ms| ms * 1_000_000 == duration.tv_nsec);
    let mut place = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills `place` when it succeeds, and a name that it gives is a C string.
    unsafe {
        if duration.tv_sec != 0
            || !(backs_off || measures)
            || libc::dladdr(caller, place.as_mut_ptr()) == 0
        {
            return false;
        }
        let has = |name: *const c_char, part: &[u8]| {
            !name.is_null()
                && CStr::from_ptr(name)
                    .to_bytes()
                    .windows(part.len())
                    .any(|found| found == part)
        };
        let place = place.assume_init();
        (backs_off && has(place.dli_sname, b"AbslInternalSleepFor"))
            || (measures && has(place.dli_fname, b"/libabsl_base."))
    }
}

unsafe extern "C" fn nanosleep_from(
    duration: *const timespec,
    left: *mut timespec,
    caller: *const c_void,
) -> c_int {
    // SAFETY: the caller's contract.
    let time = unsafe { duration.as_ref() };
    if time.is_some_and(|time| is_abseils_back_off(time, caller, duration == left)) {
        // SAFETY: it takes no arguments.
        return unsafe { libc::sched_yield() };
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
