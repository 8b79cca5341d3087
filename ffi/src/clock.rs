//! Making, reading and freeing clocks.

use std::ffi::c_char;

use tickline::abi::*;
use tickline::{INVALID_NS, Result, Scheduler};

/// A clock with its timers.
pub struct tickline_clock {
    _opaque: (),
}

unsafe fn make(
    out: *mut *mut tickline_clock,
    new: impl FnOnce() -> Result<Scheduler>,
) -> tickline_status {
    guard(|| {
        if out.is_null() {
            return Err(Failure::null("out"));
        }
        // SAFETY: not NULL, so valid by the caller's promise.
        unsafe { out.write(Handle::owning(new()?).cast()) };
        Ok(())
    })
}

/// The library's `TICKLINE_ABI_VERSION`.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_abi_version() -> u32 {
    TICKLINE_ABI_VERSION
}

/// Why this thread's last failed call failed. Never NULL; valid until its next failed call.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_last_error() -> *const c_char {
    last_error()
}

/// Makes a clock that starts at `start_ns`, and moves only when it is advanced.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_clock_new_virtual(
    start_ns: i64,
    out: *mut *mut tickline_clock,
) -> tickline_status {
    // SAFETY: the caller passes NULL or a valid pointer.
    unsafe { make(out, || Scheduler::new_virtual(start_ns)) }
}

/// Makes a clock that starts at `start_ns` and goes at real speed. It is of the virtual kind: it
/// takes wall faults and can be shared, but it cannot be advanced.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_clock_new_live(
    start_ns: i64,
    out: *mut *mut tickline_clock,
) -> tickline_status {
    // SAFETY: the caller passes NULL or a valid pointer.
    unsafe { make(out, || Scheduler::new_live(start_ns)) }
}

/// Makes a clock on the machine's time. Its now never goes back, even if the date is stepped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_clock_new_system(
    out: *mut *mut tickline_clock,
) -> tickline_status {
    // SAFETY: the caller passes NULL or a valid pointer.
    unsafe { make(out, || Ok(Scheduler::system())) }
}

/// Joins the timeline that the variable `TICKLINE_TIMELINE` names, or makes a system clock if it is
/// not set. Fails if that timeline cannot be reached.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_clock_attach(out: *mut *mut tickline_clock) -> tickline_status {
    // SAFETY: the caller passes NULL or a valid pointer.
    unsafe { make(out, Scheduler::attach) }
}

/// Takes another reference to the same clock, to be freed on its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_clock_clone(
    clock: *const tickline_clock,
    out: *mut *mut tickline_clock,
) -> tickline_status {
    if out.is_null() {
        return Failure::null("out").report();
    }
    let status = forward!(clock.retain());
    if status == TICKLINE_OK {
        // SAFETY: not NULL, so valid by the caller's promise.
        unsafe { out.write(clock.cast_mut()) };
    }
    status
}

/// Makes a private virtual clock with this one's now, seed and wall faults, and none of its timers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_clock_copy(
    clock: *const tickline_clock,
    out: *mut *mut tickline_clock,
) -> tickline_status {
    forward!(clock.copy(out.cast()))
}

/// Gives up one reference. The last one drops the pending timers, and kills what was spawned.
/// NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_clock_free(clock: *mut tickline_clock) {
    if !clock.is_null() {
        forward!(clock.free());
    }
}

/// Says where the clock's time comes from.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_clock_kind(
    clock: *const tickline_clock,
    out: *mut tickline_kind,
) -> tickline_status {
    forward!(clock.kind(out))
}

/// Now, which never goes back. `INT64_MIN` for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_now_ns(clock: *const tickline_clock) -> i64 {
    // SAFETY: the caller passes NULL or a live handle, and every version of the table has `now_ns`.
    unsafe {
        match Head::table(clock.cast(), 0) {
            Ok(table) => ((*table).now_ns)(clock.cast()),
            Err(failure) => {
                failure.report();
                INVALID_NS
            }
        }
    }
}

/// Gives the timeline's seed, for `tickline_rng_seed`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_seed(
    clock: *const tickline_clock,
    out: *mut u64,
) -> tickline_status {
    forward!(clock.seed(out))
}

/// Sets the seed, which is 0 at first. Do so before sharing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_set_seed(
    clock: *mut tickline_clock,
    seed: u64,
) -> tickline_status {
    forward!(clock.set_seed(seed))
}
