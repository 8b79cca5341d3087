//! The date.

use std::ffi::c_char;

use tickline::abi::*;

use crate::clock::tickline_clock;
use crate::timer::discard;

/// Gives the date that this process's host reads, since the Unix epoch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_wall_now(
    clock: *const tickline_clock,
    seconds: *mut i64,
    nanoseconds: *mut u32,
) -> tickline_status {
    forward!(clock.wall_now(seconds, nanoseconds))
}

/// Gives the date that `host` reads; with NULL, the wall common to all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_host_wall_now(
    clock: *const tickline_clock,
    host: *const c_char,
    seconds: *mut i64,
    nanoseconds: *mut u32,
) -> tickline_status {
    forward!(clock.host_wall_now(host, seconds, nanoseconds))
}

/// Applies a fault, such as "jump +7s", to the wall of `host`; with NULL, to the wall common to
/// all. It never moves now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_wall_fault(
    clock: *mut tickline_clock,
    host: *const c_char,
    fault: *const c_char,
) -> tickline_status {
    forward!(clock.wall_fault(host, fault))
}

/// Like `tickline_sleep_until`, but until this process's wall reaches a date, by time, step or drift.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_sleep_until_wall(
    clock: *mut tickline_clock,
    seconds: i64,
    nanoseconds: u32,
) -> tickline_status {
    forward!(clock.sleep_until_wall(seconds, nanoseconds))
}

/// Like `tickline_timer_at`, but for a date on this process's wall. `fire` is given the now at
/// which the wall reached it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_timer_at_wall(
    clock: *mut tickline_clock,
    seconds: i64,
    nanoseconds: u32,
    callback: tickline_callback,
    id: *mut u64,
) -> tickline_status {
    forward!(clock.timer_at_wall(seconds, nanoseconds, &callback, id), refused: discard(callback))
}
