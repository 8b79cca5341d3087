//! The C types that `tickline.h` declares. Comments here are written for the C reader.
#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_void};

/// Raised only when a program built against an older header could break.
pub const TICKLINE_ABI_VERSION: u32 = 1;

/// What a call gives back. After anything but `TICKLINE_OK`, `tickline_last_error` says why, and no
/// output has been written. Codes are only ever added.
pub type tickline_status = i32;

/// The call did what it says.
pub const TICKLINE_OK: tickline_status = 0;
/// A handle or another pointer is NULL, or the handle is not a clock.
pub const TICKLINE_NULL_ARGUMENT: tickline_status = 1;
/// An argument makes no sense, such as a period of zero.
pub const TICKLINE_INVALID_ARGUMENT: tickline_status = 2;
/// A time or a count is past what can be held.
pub const TICKLINE_OUT_OF_RANGE: tickline_status = 3;
/// Another thread or process is advancing the clock.
pub const TICKLINE_ALREADY_ADVANCING: tickline_status = 4;
/// Something kept time from moving for the stall limit, or would for ever.
pub const TICKLINE_STALLED: tickline_status = 5;
/// A participant waits on a pipe or socket of the advancing process, which nothing serves.
pub const TICKLINE_NEEDS_SERVING: tickline_status = 6;
/// `tickline_advance_until` ran out of time.
pub const TICKLINE_NOT_REACHED: tickline_status = 7;
/// A spawned program failed during `tickline_advance_until`.
pub const TICKLINE_PROGRAM_FAILED: tickline_status = 8;
/// The shared timeline cannot be reached, was closed, or its owner died.
pub const TICKLINE_TIMELINE_LOST: tickline_status = 9;
/// This kind of clock, or this platform, cannot do that.
pub const TICKLINE_UNSUPPORTED: tickline_status = 10;
/// The operating system refused something.
pub const TICKLINE_OS_ERROR: tickline_status = 11;
/// A bug in tickline.
pub const TICKLINE_INTERNAL_ERROR: tickline_status = 12;
/// A replayed program did not do what was recorded.
pub const TICKLINE_DIVERGED: tickline_status = 13;
/// A recording is corrupt, cut short or oversized, or is not a recording.
pub const TICKLINE_DAMAGED: tickline_status = 14;

/// Where a clock's time comes from.
pub type tickline_kind = i32;

/// The machine.
pub const TICKLINE_KIND_SYSTEM: tickline_kind = 0;
/// Advances.
pub const TICKLINE_KIND_VIRTUAL: tickline_kind = 1;
/// A timeline that another process made.
pub const TICKLINE_KIND_ATTACHED: tickline_kind = 2;

/// For `tickline_spawn`: leave the program's libc calls on real time.
pub const TICKLINE_SPAWN_NO_PRELOAD: u32 = 1;

/// A timer's code. Neither function may throw or `longjmp`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tickline_callback {
    /// Called with the timer's deadline. It may read the clock, and arm and cancel timers.
    pub fire: Option<unsafe extern "C" fn(user: *mut c_void, deadline_ns: i64)>,
    /// Passed to both functions.
    pub user: *mut c_void,
    /// May be NULL. Called exactly once, after the last `fire` has returned, even if arming fails.
    /// Free `user` here.
    pub drop: Option<unsafe extern "C" fn(user: *mut c_void)>,
}

/// Says whether `tickline_advance_until` should stop.
pub type tickline_condition = Option<unsafe extern "C" fn(user: *mut c_void) -> bool>;

/// For `tickline_record_options`: write secrets as they are.
pub const TICKLINE_RECORD_NO_REDACTION: u32 = 1;

/// How to record. All zeroes is the default. Each list ends with NULL, or is NULL.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tickline_record_options {
    /// 0 or `TICKLINE_RECORD_NO_REDACTION`.
    pub flags: u32,
    /// More names of fields to redact.
    pub secret_names: *const *const c_char,
    /// Texts to redact wherever they stand.
    pub secret_values: *const *const c_char,
    /// Regular expressions whose match, or first group, is redacted.
    pub secret_patterns: *const *const c_char,
}

/// One call to the outside, such as a query, for `tickline_record_effect`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tickline_effect {
    /// What the call is.
    pub name: *const c_char,
    /// Its arguments, which a replay must repeat.
    pub request: *const c_void,
    /// Their length in bytes.
    pub request_size: usize,
    /// Makes the call: fills `response`, sets `response_size` and gives 0, or gives an error code
    /// of your own. A replay never runs it, so it must not use the recording clock.
    pub perform: Option<unsafe extern "C" fn(effect: *mut tickline_effect) -> i32>,
    /// For `perform`.
    pub user: *mut c_void,
    /// Where the answer goes.
    pub response: *mut c_void,
    /// How many bytes fit there.
    pub response_capacity: usize,
    /// Output: how many bytes the answer has.
    pub response_size: usize,
    /// Output: what `perform` gave.
    pub error: i32,
}

/// Takes a recorded input. `name` and `data` last until it returns; `data` has no final NUL.
pub type tickline_input_handler = Option<
    unsafe extern "C" fn(user: *mut c_void, name: *const c_char, data: *const c_void, size: usize),
>;
