//! The process's one real-time interval timer: `alarm`, `ualarm` and `setitimer`.

use core::ffi::{c_int, c_uint};

use libc::{ITIMER_REAL, itimerval};
use tickline_model::time::SECOND_NS;

use super::{Setting, Target, with_table};
use crate::clock::{from_timeval, to_timespec, to_timeval};
use crate::kernel;
use crate::timeline::{self, Timeline};

fn is_itimer(target: &Target) -> bool {
    matches!(target, Target::Itimer)
}

fn to_itimerval(left_ns: i128, period_ns: i128) -> itimerval {
    // Rounded up, since 0 means disarmed.
    itimerval {
        it_value: to_timeval(to_timespec(left_ns + 999)),
        it_interval: to_timeval(to_timespec(period_ns)),
    }
}

/// Has the kernel raise `SIGALRM`. It returns only then, so the process never looks idle between.
pub fn expire() {
    let mut timer = to_itimerval(1, 0);
    // SAFETY: the timer is valid, and no old value is asked for.
    unsafe {
        kernel::call(
            libc::SYS_setitimer,
            [ITIMER_REAL as usize, &raw const timer as usize, 0],
        )
    };
    let arguments = [ITIMER_REAL as usize, &raw mut timer as usize];
    // SAFETY: the kernel fills the timer.
    while unsafe { kernel::call(libc::SYS_getitimer, arguments) } == 0
        && timer.it_value.tv_usec != 0
    {}
}

/// Gives the setting from before.
pub(super) fn replace(timeline: &Timeline, setting: Setting) -> Setting {
    if setting.due.is_none() && !super::table::has_own_timers() {
        return Setting::default();
    }
    with_table(|table| {
        let old = table.remove(is_itimer).unwrap_or_default();
        if setting.due.is_some() {
            let index = table.add(timeline, Target::Itimer);
            table.set(timeline, index, setting);
        }
        old
    })
}

fn current() -> Setting {
    let find = || with_table(|table| table.find(is_itimer).map(|timer| timer.setting()));
    super::table::has_own_timers()
        .then(find)
        .flatten()
        .unwrap_or_default()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn setitimer(
    which: c_int,
    new: *const itimerval,
    old: *mut itimerval,
) -> c_int {
    let Some(timeline) = timeline::virtual_time().filter(|_| which == ITIMER_REAL) else {
        // SAFETY: the caller's contract.
        return unsafe { next!(setitimer(which, new, old)) };
    };
    // SAFETY: the caller's contract.
    let new = unsafe { new.as_ref() }
        .copied()
        .unwrap_or(to_itimerval(0, 0));
    let parse = |time: libc::timeval| from_timeval(&time).filter(|_| time.tv_usec < 1_000_000);
    let (Some(left_ns), Some(period_ns)) = (parse(new.it_value), parse(new.it_interval)) else {
        return kernel::failure(libc::EINVAL);
    };
    let due = timeline.due_after(left_ns).filter(|_| left_ns != 0);
    let before = replace(timeline, Setting { due, period_ns });
    // SAFETY: the caller's contract.
    if let Some(old) = unsafe { old.as_mut() } {
        *old = to_itimerval(before.left_ns(timeline), before.period_ns);
    }
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn getitimer(which: c_int, out: *mut itimerval) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        let (Some(timeline), ITIMER_REAL, Some(out)) =
            (timeline::virtual_time(), which, out.as_mut())
        else {
            return next!(getitimer(which, out));
        };
        let setting = current();
        *out = to_itimerval(setting.left_ns(timeline), setting.period_ns);
    }
    0
}

/// Sets the timer, and gives what was left of it.
fn exchange_ns(left_ns: i128, period_ns: i128) -> Option<i128> {
    let mut old = to_itimerval(0, 0);
    // SAFETY: both timers are valid.
    let result = unsafe { setitimer(ITIMER_REAL, &to_itimerval(left_ns, period_ns), &mut old) };
    from_timeval(&old.it_value).filter(|_| result == 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn alarm(seconds: c_uint) -> c_uint {
    let second_ns = i128::from(SECOND_NS);
    match exchange_ns(i128::from(seconds) * second_ns, 0) {
        None | Some(0) => 0,
        Some(left_ns) => ((left_ns + second_ns / 2) / second_ns).max(1) as c_uint,
    }
}

#[unsafe(no_mangle)]
extern "C" fn ualarm(microseconds: c_uint, period: c_uint) -> c_uint {
    if microseconds.max(period) >= 1_000_000 {
        return kernel::failure::<c_int>(libc::EINVAL) as c_uint;
    }
    let left_ns = exchange_ns(i128::from(microseconds) * 1000, i128::from(period) * 1000);
    left_ns.map_or(c_uint::MAX, |left_ns| (left_ns / 1000) as c_uint)
}
