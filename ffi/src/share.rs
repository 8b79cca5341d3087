//! Other processes.

use std::ffi::c_char;

use tickline::abi::*;

use crate::clock::tickline_clock;

/// Opens a virtual clock to other processes. Linux only. A child joins if its variable
/// `TICKLINE_TIMELINE` is `*timeline`, which stays valid until `tickline_close`. `timeline` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_share(
    clock: *mut tickline_clock,
    timeline: *mut *const c_char,
) -> tickline_status {
    forward!(clock.share(timeline))
}

/// Starts a program on the clock's timeline, sharing the clock if need be. `argv` ends with NULL,
/// and its first word is looked up in PATH. `host` and `pid` may be NULL. The caller reaps the child.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_spawn(
    clock: *mut tickline_clock,
    host: *const c_char,
    argv: *const *const c_char,
    flags: u32,
    pid: *mut i32,
) -> tickline_status {
    forward!(clock.spawn(host, argv, flags, pid))
}

/// Sends SIGTERM to what was spawned, skips up to five minutes so that it can end, and kills what
/// is left. A shared clock's timeline is removed, and the clock is private again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_close(clock: *mut tickline_clock) -> tickline_status {
    forward!(clock.close())
}
