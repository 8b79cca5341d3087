//! The process's one monotonic time, which every hooked deadline is kept in.
//!
//! It follows the installed clock, and carries on from there on the next clock or on the machine's.
//! So it never goes back, and a wait can move between clocks with the time that it has left.

use std::cell::{Cell, RefCell};

use pyo3::prelude::*;
use tickline::Scheduler;

use crate::gil_cell::GilCell;

/// Multiples of this, 1/512 s, are exact as floats. Starting on one makes the difference of two
/// readings exact for round durations, whatever the machine's uptime.
const GRAIN_NS: i128 = 1_953_125;

struct Monotonic {
    /// The virtual clock that it follows, and what is added to that clock's now.
    followed: RefCell<Option<(Scheduler, i128)>>,
    /// Whether anything has seen it since it began to follow that clock.
    was_read: Cell<bool>,
    /// How far it is ahead of the machine's, when it follows no clock.
    lead_ns: Cell<i128>,
}

static MONOTONIC: GilCell<Monotonic> = GilCell::new(Monotonic {
    followed: RefCell::new(None),
    was_read: Cell::new(false),
    lead_ns: Cell::new(0),
});

/// What `time.monotonic_ns` reads with no hook on it. Like Python's, the read goes through libc.
#[inline(always)]
fn machine_ns() -> i128 {
    #[cfg(target_vendor = "apple")]
    const CLOCK: libc::clockid_t = libc::CLOCK_UPTIME_RAW;
    #[cfg(not(target_vendor = "apple"))]
    const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is valid for a write.
    unsafe { libc::clock_gettime(CLOCK, &mut time) }; // tickline: allow
    i128::from(time.tv_sec) * 1_000_000_000 + i128::from(time.tv_nsec)
}

#[inline(always)]
pub fn now_ns(py: Python<'_>) -> i128 {
    read_ns(py, Scheduler::now_ns)
}

/// [`now_ns`], for working out a deadline. It does not count towards a spin.
#[inline(always)]
pub fn for_arming_ns(py: Python<'_>) -> i128 {
    read_ns(py, Scheduler::now_for_arming_ns)
}

#[inline(always)]
fn read_ns(py: Python<'_>, now_ns: impl FnOnce(&Scheduler) -> i64) -> i128 {
    let monotonic = MONOTONIC.get(py);
    match &*monotonic.followed.borrow() {
        Some((clock, offset_ns)) => {
            monotonic.was_read.set(true);
            i128::from(now_ns(clock)) + offset_ns
        }
        None => machine_ns() + monotonic.lead_ns.get(),
    }
}

/// The followed clock's now at `time_ns`. `None` if that is past the end of its timeline.
#[inline]
pub fn on_clock(py: Python<'_>, time_ns: i128) -> Option<i64> {
    let offset_ns = MONOTONIC.get(py).followed.borrow().as_ref()?.1;
    (time_ns - offset_ns)
        .max(-i128::from(i64::MAX))
        .try_into()
        .ok()
}

/// Whether it differs from the machine's, so that the builtins that read it need hooks.
pub fn is_ours(py: Python<'_>) -> bool {
    let monotonic = MONOTONIC.get(py);
    monotonic.lead_ns.get() != 0 || monotonic.followed.borrow().is_some()
}

/// Carries on with `clock`, or with the machine's.
pub fn follow(py: Python<'_>, clock: Option<&Scheduler>) {
    let monotonic = MONOTONIC.get(py);
    if clock.is_none() && !monotonic.was_read.get() {
        return drop(monotonic.followed.take());
    }
    let machine_ns = machine_ns();
    if monotonic.was_read.get() {
        let lead_ns = now_ns(py) - machine_ns;
        monotonic.lead_ns.update(|before_ns| before_ns.max(lead_ns));
        monotonic.was_read.set(false);
    }
    let start_ns = ((machine_ns + monotonic.lead_ns.get()) / GRAIN_NS + 1) * GRAIN_NS;
    let followed = clock.map(|clock| (clock.clone(), start_ns - i128::from(clock.now_ns())));
    drop(monotonic.followed.replace(followed));
}
