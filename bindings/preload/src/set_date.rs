//! The functions that would change the machine's clock. On a timeline none reaches the kernel.

use core::ffi::{c_int, c_void};

use libc::{CLOCK_REALTIME, clockid_t, timespec, timeval, timex};
use rustix::fs::OFlags;
use rustix::thread::{
    CapabilitySet, capabilities, remove_capability_from_bounding_set, set_capabilities,
};
use tickline_model::page::{Bell, Wake};
use tickline_model::time::SECOND_NS;

use crate::clock::{from_timespec, from_timeval, to_timespec};
use crate::kernel::{self, failure};
use crate::signal;
use crate::timeline::{self, Timeline};

/// Sets the wall of this process's host to what `date_ns` makes of its present reading.
fn set_wall(timeline: &Timeline, date_ns: impl FnOnce(i128) -> Option<i128>) -> c_int {
    let mask = signal::block_all();
    let outcome = timeline.directory.with_write_lock(timeline.page, || {
        let (host, now_ns) = (timeline.seat.host, timeline.now_ns());
        let date_ns = date_ns(timeline.wall_ns(|| now_ns));
        date_ns.is_some_and(|date_ns| timeline.page.walls.set_date(host, now_ns, date_ns))
    });
    signal::set_mask(mask);
    match outcome {
        Ok(true) => {
            timeline.page.tell_of_walls(|bell| ring(timeline, bell));
            0
        }
        Ok(false) => failure(libc::EINVAL),
        Err(error) => failure(error.raw_os_error()),
    }
}

fn ring(timeline: &Timeline, bell: Bell) {
    let index = bell.index;
    match bell.wake {
        Wake::Pipe => {
            // Opened for reading too, so that a dead reader cannot raise SIGPIPE.
            let flags = OFlags::RDWR | OFlags::NONBLOCK;
            if let Ok(pipe) = timeline.directory.open(format_args!("wake-{index}"), flags) {
                // A full pipe has already woken its reader.
                let _ = rustix::io::write(pipe, &[0]);
            }
        }
        // The signal would kill a stranger that had inherited the pid.
        Wake::Signal(number) if !timeline.is_apart() && !kernel::has_ended(bell.owner) => {
            signal::send(bell.owner.pid(), bell.tid, number);
        }
        Wake::Signal(_) => {}
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_settime(id: clockid_t, time: *const timespec) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        match (timeline::joined(), time.as_ref()) {
            (None, _) => next!(clock_settime(id, time)),
            (_, None) => failure(libc::EFAULT),
            (Some(timeline), Some(time)) if id == CLOCK_REALTIME => {
                set_wall(timeline, |_| from_timespec(time))
            }
            _ => failure(libc::EINVAL),
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn settimeofday(time: *const timeval, zone: *const c_void) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        match (timeline::joined(), time.as_ref()) {
            (None, _) => next!(settimeofday(time, zone)),
            (Some(timeline), Some(time)) if zone.is_null() => set_wall(timeline, |_| {
                from_timeval(time).filter(|_| time.tv_usec < 1_000_000)
            }),
            (Some(_), Some(_)) => failure(libc::EINVAL),
            // Setting the kernel's zone can move the machine's clock.
            _ => failure(libc::EPERM),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn stime(seconds: *const libc::time_t) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        clock_settime(
            CLOCK_REALTIME,
            &timespec {
                tv_sec: *seconds,
                tv_nsec: 0,
            },
        )
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn adjtime(delta: *const timeval, left: *mut timeval) -> c_int {
    if timeline::joined().is_some() && !delta.is_null() {
        return failure(libc::EPERM);
    }
    // SAFETY: the caller's contract.
    unsafe { next!(adjtime(delta, left)) }
}

/// Reads and steps work on the timeline's wall. Tuning is refused, as without the privilege.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_adjtime(id: clockid_t, state: *mut timex) -> c_int {
    // SAFETY: the caller's contract.
    let (Some(timeline), Some(state)) = (timeline::joined(), unsafe { state.as_mut() }) else {
        // SAFETY: the caller's contract.
        return unsafe { next!(clock_adjtime(id, state)) };
    };
    let modes = state.modes;
    let unit_ns = |is_nano| if is_nano { 1 } else { 1000 };
    if id == CLOCK_REALTIME && modes & !(libc::ADJ_NANO | libc::ADJ_MICRO) == libc::ADJ_SETOFFSET {
        let part_ns = i128::from(state.time.tv_usec) * unit_ns(modes & libc::ADJ_NANO != 0);
        let by_ns = i128::from(state.time.tv_sec) * i128::from(SECOND_NS) + part_ns;
        if !(0..SECOND_NS.into()).contains(&part_ns) {
            return failure(libc::EINVAL);
        }
        if set_wall(timeline, |date_ns| Some(date_ns + by_ns)) != 0 {
            return -1;
        }
    } else if modes != 0 && modes != libc::ADJ_OFFSET_SS_READ {
        return failure(libc::EPERM);
    }
    state.modes = 0;
    // SAFETY: with no modes, the kernel only fills `state`.
    let result = unsafe { next!(clock_adjtime(id, state)) };
    state.modes = modes;
    if result >= 0 && id == CLOCK_REALTIME {
        let date = to_timespec(timeline.wall_ns(|| timeline.now_ns()));
        let tv_usec = date.tv_nsec / unit_ns(state.status & libc::STA_NANO != 0) as i64;
        state.time = timeval {
            tv_sec: date.tv_sec,
            tv_usec,
        };
    }
    result
}

macro_rules! adjust_wall {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(state: *mut timex) -> c_int {
            // SAFETY: the caller's contract.
            unsafe { clock_adjtime(CLOCK_REALTIME, state) }
        }
    )*};
}
adjust_wall!(adjtimex, __adjtimex, ntp_adjtime);

macro_rules! read_wall {
    ($($name:ident),*) => {$(
        /// Its structure starts with the date.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(reading: *mut timeval) -> c_int {
            // SAFETY: the caller's contract; zeroes are a `timex` that changes nothing.
            unsafe {
                let (result, mut state) = (next!($name(reading)), core::mem::zeroed::<timex>());
                if result >= 0 && clock_adjtime(CLOCK_REALTIME, &mut state) >= 0 {
                    *reading = state.time;
                }
                result
            }
        }
    )*};
}
read_wall!(ntp_gettime, ntp_gettimex);

/// Gives up the right to set the machine's clock, for this process and all that it starts. A call
/// that goes round libc then fails too.
pub fn forfeit_privilege() {
    let privilege = CapabilitySet::SYS_TIME;
    if let Ok(mut sets) = capabilities(None)
        && (sets.permitted | sets.inheritable).contains(privilege)
    {
        for set in [
            &mut sets.effective,
            &mut sets.permitted,
            &mut sets.inheritable,
        ] {
            set.remove(privilege);
        }
        // A sandbox may refuse either, and the functions above still stand guard.
        let _ = remove_capability_from_bounding_set(privilege);
        let _ = set_capabilities(None, sets);
    }
}
