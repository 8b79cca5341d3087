//! POSIX timers.

use core::ffi::c_int;
use core::ptr::null_mut;

use libc::{clockid_t, itimerspec, sigevent, timer_t};

use super::{Setting, Target, with_table};
use crate::clock::{ZERO, to_timespec};
use crate::{signal, timeline};

const DISARMED: itimerspec = itimerspec {
    it_interval: ZERO,
    it_value: ZERO,
};

#[derive(Clone, Copy)]
pub struct Posix {
    id: timer_t,
    clock: clockid_t,
    /// The signal that it sends to the process, if it does.
    signal: Option<c_int>,
    overruns: u64,
    /// On a live timeline the kernel keeps every setting but a wall date.
    is_ours: bool,
}

impl Posix {
    /// Has the kernel notify. It returns only then, so the process never looks idle between.
    pub fn expire(&mut self, count: u64) {
        crate::thread_signals::announce(crate::kernel::pid(), 0);
        if self.signal.is_some_and(signal::is_pending) {
            self.overruns = self.overruns.saturating_add(count);
        } else {
            self.overruns = count - 1;
        }
        let mut timer = itimerspec {
            it_value: to_timespec(1),
            ..DISARMED
        };
        // SAFETY: the timer exists while it is in the table, and the setting is valid.
        unsafe {
            next!(timer_settime(
                self.id,
                libc::TIMER_ABSTIME,
                &timer,
                null_mut()
            ));
            while next!(timer_gettime(self.id, &mut timer)) == 0 && timer.it_value.tv_nsec != 0 {}
        }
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
    // SAFETY: the caller's contract.
    let result = unsafe { next!(timer_create(clock, event, id)) };
    if let (0, Some(timeline)) = (result, timeline::joined())
        && timeline.clock(clock).is_some()
    {
        // SAFETY: the call succeeded, so it could read the one and has written the other.
        let (event, id) = unsafe { (event.as_ref(), *id) };
        let signal = event.map_or(Some(libc::SIGALRM), |event| {
            (event.sigev_notify == libc::SIGEV_SIGNAL).then_some(event.sigev_signo)
        });
        let posix = Posix {
            id,
            clock,
            signal,
            overruns: 0,
            is_ours: false,
        };
        with_table(|table| table.add(timeline, Target::Posix(posix)));
    }
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_delete(id: timer_t) -> c_int {
    with_table(|table| table.remove(is(id)));
    // SAFETY: the caller's contract.
    unsafe { next!(timer_delete(id)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_settime(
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
        (posix.is_ours, posix.overruns) = (setting.is_some(), 0);
        table.set(timeline, index, setting.unwrap_or_default());
        0
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_gettime(id: timer_t, out: *mut itimerspec) -> c_int {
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
unsafe extern "C" fn timer_getoverrun(id: timer_t) -> c_int {
    match ours(id) {
        Some((_, overruns)) => overruns.try_into().unwrap_or(c_int::MAX),
        // SAFETY: the caller's contract.
        None => unsafe { next!(timer_getoverrun(id)) },
    }
}
