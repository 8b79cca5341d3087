//! Moving time, and holding it.

use std::ffi::c_void;

use tickline::abi::*;

use crate::clock::tickline_clock;

/// Moves now to `t_ns`, firing timers one at a time and letting each one's work finish, in every
/// process. A time in the past leaves now alone. A callback may call this again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_advance_to(
    clock: *mut tickline_clock,
    t_ns: i64,
) -> tickline_status {
    forward!(clock.advance_to(t_ns))
}

/// Moves now by `duration_ns` in one leap. Overdue timers then fire once, late.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_suspend(
    clock: *mut tickline_clock,
    duration_ns: i64,
) -> tickline_status {
    forward!(clock.suspend(duration_ns))
}

/// Skips from timer to timer until `condition` is true. Fails if `within_ns` passes first
/// (`INT64_MAX` is no limit), or if a spawned program fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_advance_until(
    clock: *mut tickline_clock,
    condition: tickline_condition,
    user: *mut c_void,
    within_ns: i64,
) -> tickline_status {
    forward!(clock.advance_until(condition, user, within_ns))
}

/// Sets how long, in real time, something may keep an advance waiting. It is 10 seconds at first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_set_stall_limit(
    clock: *mut tickline_clock,
    limit_ns: i64,
) -> tickline_status {
    forward!(clock.set_stall_limit(limit_ns))
}

/// Stops time, for every process and with no limit, until `tickline_release`. Holds add up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_hold(clock: *mut tickline_clock) -> tickline_status {
    forward!(clock.hold())
}

/// Ends one hold. Any thread may.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_release(clock: *mut tickline_clock) -> tickline_status {
    forward!(clock.release())
}
