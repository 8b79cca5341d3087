//! POSIX timers.

use core::ffi::c_int;
use core::ptr::null_mut;

use libc::{clockid_t, itimerspec, sigevent, timer_t};
use rustix::time::ClockId;

use super::{Setting, Target, with_table};
use crate::clock::{ZERO, from_timespec, to_timespec};
use crate::{kernel, signal, timeline};

const DISARMED: itimerspec = itimerspec {
    it_interval: ZERO,
    it_value: ZERO,
};

/// More overruns than this are in `timer_getoverrun` alone: see [`Posix::expire`].
const MOST_OVERRUNS_IN_A_SIGNAL: u64 = 10_000_000;

#[derive(Clone, Copy)]
pub struct Posix {
    id: timer_t,
    clock: clockid_t,
    /// The signal that it sends, if it does, and the thread that it is aimed at, if it is.
    signal: Option<(c_int, Option<i32>)>,
    overruns: u64,
    /// On a live timeline the kernel keeps every setting but a wall date.
    is_ours: bool,
    /// The kernel's timer has a period, only so that it counts overruns.
    has_false_period: bool,
}

impl Posix {
    fn is_pending(&self) -> bool {
        self.signal
            .is_some_and(|(number, tid)| signal::is_pending(number, tid))
    }

    /// Has the kernel notify. It returns only then, so the process never looks idle between.
    ///
    /// The signal's `si_overrun` is the kernel's to work out. So the timer is set for 1970, with
    /// the period that has passed the right number of times since: minutes at the least.
    pub fn expire(&mut self, count: u64) {
        crate::thread_signals::announce(kernel::pid(), 0);
        self.overruns = match self.is_pending() {
            true => self.overruns.saturating_add(count),
            false => count - 1,
        };
        let told = self
            .signal
            .map_or(0, |_| self.overruns.min(MOST_OVERRUNS_IN_A_SIGNAL));
        let period_ns = (kernel::real_ns(ClockId::Realtime) as u64).checked_div(told);
        self.has_false_period = period_ns.is_some();
        let mut timer = itimerspec {
            it_value: to_timespec(1),
            it_interval: to_timespec(period_ns.unwrap_or(0).into()),
        };
        self.set_real(&timer);
        // SAFETY: the timer exists while it is in the table.
        while unsafe { next!(timer_gettime(self.id, &mut timer)) } == 0
            && from_timespec(&timer.it_value) == Some(1)
        {}
    }

    /// Takes the false period away once the signal has been taken, long before it would pass.
    pub fn settle(&mut self) {
        if self.has_false_period && !self.is_pending() {
            self.has_false_period = false;
            self.set_real(&DISARMED);
        }
    }

    fn set_real(&self, setting: &itimerspec) {
        // SAFETY: the timer exists while it is in the table.
        unsafe {
            next!(timer_settime(
                self.id,
                libc::TIMER_ABSTIME,
                setting,
                null_mut()
            ))
        };
    }
}

fn is(id: timer_t) -> impl Fn(&Target) -> bool {
    move |target| matches!(target, Target::Posix(posix) if posix.id == id)
}

/// The setting and overruns of a timer whose setting is ours.
fn ours(id: timer_t) -> Option<(Setting, u64)> {
    with_table(|table| {
        let timer = table.find(is(id))?;
        match timer.target {
            Target::Posix(posix) if posix.is_ours => Some((timer.setting(), posix.overruns)),
            _ => None,
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_create(
    clock: clockid_t,
    event: *mut sigevent,
    id: *mut timer_t,
) -> c_int {
    // Overruns are counted from 1970, which needs a clock of dates.
    let real_clock = match (timeline::virtual_time(), clock) {
        (Some(_), libc::CLOCK_MONOTONIC | libc::CLOCK_BOOTTIME) => libc::CLOCK_REALTIME,
        (Some(_), libc::CLOCK_BOOTTIME_ALARM) => libc::CLOCK_REALTIME_ALARM,
        _ => clock,
    };
    // SAFETY: the caller's contract.
    let result = unsafe { next!(timer_create(real_clock, event, id)) };
    if let (0, Some(timeline)) = (result, timeline::joined())
        && timeline.clock(clock).is_some()
    {
        // SAFETY: the call succeeded, so it could read the one and has written the other.
        let (event, id) = unsafe { (event.as_ref(), *id) };
        let signal = event.map_or(Some((libc::SIGALRM, None)), |event| {
            match event.sigev_notify {
                libc::SIGEV_SIGNAL => Some((event.sigev_signo, None)),
                libc::SIGEV_THREAD_ID => {
                    Some((event.sigev_signo, Some(event.sigev_notify_thread_id)))
                }
                _ => None,
            }
        });
        let posix = Posix {
            id,
            clock,
            signal,
            overruns: 0,
            is_ours: false,
            has_false_period: false,
        };
        with_table(|table| {
            table.add(timeline, Target::Posix(posix));
            // `timer_settime` may be called in a signal handler, where no thread can be started.
            if !timeline.is_live {
                table.keeper();
            }
        });
    }
    result
}

/// The system call, whose timers are numbers. `None` where it differs from libc's function.
///
/// # Safety
/// The arguments suit the call.
pub unsafe fn create_by_number(
    clock: clockid_t,
    event: *mut sigevent,
    number: *mut c_int,
) -> Option<c_int> {
    // SAFETY: the caller's promise.
    unsafe {
        let (number, mut id) = (number.as_mut()?, null_mut());
        if event
            .as_ref()
            .is_some_and(|event| event.sigev_notify == libc::SIGEV_THREAD)
        {
            return None;
        }
        let result = timer_create(clock, event, &mut id);
        if result == 0 {
            *number = id as c_int;
        }
        Some(result)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn timer_delete(id: timer_t) -> c_int {
    with_table(|table| table.remove(is(id)));
    // SAFETY: the caller's contract.
    unsafe { next!(timer_delete(id)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn timer_settime(
    id: timer_t,
    flags: c_int,
    new: *const itimerspec,
    old: *mut itimerspec,
) -> c_int {
    // SAFETY: the caller's contract.
    let set_real = |new| unsafe { next!(timer_settime(id, flags, new, old)) };
    // SAFETY: the caller's contract.
    let (Some(timeline), Some(wanted)) = (timeline::joined(), unsafe { new.as_ref() }) else {
        return set_real(new);
    };
    with_table(|table| {
        let Some(index) = table.position(is(id)) else {
            return set_real(new);
        };
        let before = table.timers[index].setting();
        let Target::Posix(posix) = &mut table.timers[index].target else {
            return set_real(new);
        };
        let setting = Setting::parse(timeline, posix.clock, flags, wanted);
        if set_real(if setting.is_some() { &DISARMED } else { new }) != 0 {
            return -1;
        }
        if posix.is_ours && !old.is_null() {
            // SAFETY: the caller's contract.
            unsafe { old.write(before.to_itimerspec(timeline)) };
        }
        (posix.is_ours, posix.overruns, posix.has_false_period) = (setting.is_some(), 0, false);
        // Unlike a timerfd, a disarmed timer forgets its period.
        let setting = setting.filter(|setting| setting.due.is_some());
        table.set(timeline, index, setting.unwrap_or_default());
        0
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn timer_gettime(id: timer_t, out: *mut itimerspec) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        let result = next!(timer_gettime(id, out));
        if let (0, Some(timeline), Some((setting, _))) = (result, timeline::joined(), ours(id)) {
            out.write(setting.to_itimerspec(timeline));
        }
        result
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn timer_getoverrun(id: timer_t) -> c_int {
    match ours(id) {
        Some((_, overruns)) => overruns.try_into().unwrap_or(c_int::MAX),
        // SAFETY: the caller's contract.
        None => unsafe { next!(timer_getoverrun(id)) },
    }
}
