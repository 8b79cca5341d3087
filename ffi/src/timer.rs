//! Sleeps, callback timers, and an engine's own event loop.

use std::ffi::c_int;

use tickline::abi::*;

use crate::clock::tickline_clock;

/// `drop` runs even when the callback never reaches a clock.
pub(crate) unsafe fn discard(callback: tickline_callback) {
    if let Some(drop) = callback.drop {
        // SAFETY: the caller gave `drop` to be called once with `user`.
        unsafe { drop(callback.user) }
    }
}

/// Blocks the calling thread until now reaches `deadline_ns`, running callbacks that come due.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_sleep_until(
    clock: *mut tickline_clock,
    deadline_ns: i64,
) -> tickline_status {
    forward!(clock.sleep_until(deadline_ns))
}

/// Arms a timer that fires once. A deadline in the past is due at once. `id` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_timer_at(
    clock: *mut tickline_clock,
    deadline_ns: i64,
    callback: tickline_callback,
    id: *mut u64,
) -> tickline_status {
    forward!(clock.timer_at(deadline_ns, &callback, id), refused: discard(callback))
}

/// Arms a timer for now plus each whole period; `fire` is given that planned time. One that falls
/// behind fires for the first that it missed, then for the next still in the future.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_timer_every(
    clock: *mut tickline_clock,
    period_ns: i64,
    callback: tickline_callback,
    id: *mut u64,
) -> tickline_status {
    forward!(clock.timer_every(period_ns, &callback, id), refused: discard(callback))
}

/// Cancels a timer. Harmless if it has fired or been cancelled; 0 is never a timer's id. It does
/// not wait for a running callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_timer_cancel(
    clock: *mut tickline_clock,
    id: u64,
) -> tickline_status {
    forward!(clock.timer_cancel(id))
}

/// Gives the deadline of this process's next timer, or `INT64_MAX` if it has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_next_deadline(
    clock: *const tickline_clock,
    out: *mut i64,
) -> tickline_status {
    forward!(clock.next_deadline(out))
}

/// Gives a descriptor that is readable while a timer is due, or once the timeline is lost. It
/// belongs to the clock: poll it, but do not read or close it. Unix only.
///
/// From now on callbacks run only on the calling thread. An advance from another thread waits for
/// its `tickline_dispatch`; an advance from this thread runs them inline.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_fd(
    clock: *mut tickline_clock,
    fd: *mut c_int,
) -> tickline_status {
    forward!(clock.fd(fd))
}

/// Runs the callbacks that are due, without blocking. Fails once the timeline is lost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_dispatch(clock: *mut tickline_clock) -> tickline_status {
    forward!(clock.dispatch())
}
