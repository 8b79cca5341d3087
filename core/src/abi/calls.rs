//! This copy's functions for a handle's table.
//!
//! Each is reached only through a live handle that this copy made, which is `clock`. Every other
//! pointer is NULL or valid, as `tickline.h` requires. That is why the `unsafe` here is sound.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "one promise covers every call: see above"
)]

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use tickline_model::time::{Class, INVALID_NS, SECOND_NS};

use super::status::{Failure, guard, last_error};
use super::types::*;
use super::unrecorded::*;
use super::{Clock, Handle, Status, Table};
use crate::clock::{Callback, Kind, Scheduler, SharedTimeline, SpawnOptions, Timer};
use crate::driver::Goal;
use crate::error::{Error, Result};
use crate::event::TimerId;
use crate::timeline::time_after;

pub static TABLE: Table = PLAIN;

pub const PLAIN: Table = Table {
    size: size_of::<Table>(),
    last_error,
    retain,
    free,
    kind,
    now_ns,
    wall_now,
    wall_fault,
    seed,
    set_seed,
    set_stall_limit,
    sleep_until,
    sleep_until_wall,
    timer_at,
    timer_every,
    timer_at_wall,
    timer_cancel,
    next_deadline,
    fd,
    dispatch,
    advance_to,
    suspend,
    advance_until,
    hold,
    release,
    share,
    spawn,
    close,
    copy,
    host_wall_now,
    record_open,
    record_input,
    record_checkpoint,
    record_draw,
    record_effect,
    record_finish,
    replay_run,
};

pub unsafe fn output<'a, T>(
    pointer: *mut T,
    name: &str,
) -> Result<&'a mut MaybeUninit<T>, Failure> {
    pointer
        .cast::<MaybeUninit<T>>()
        .as_mut()
        .ok_or_else(|| Failure::null(name))
}

/// NULL is the empty text.
pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    let bytes = if pointer.is_null() {
        c""
    } else {
        CStr::from_ptr(pointer)
    };
    bytes
        .to_str()
        .map_err(|_| Error::InvalidInput(format!("`{name}` is not UTF-8: {bytes:?}")))
}

pub fn date_ns(seconds: i64, nanoseconds: u32) -> Result<i128> {
    if i64::from(nanoseconds) >= SECOND_NS {
        return Err(Error::OutOfRange(format!(
            "{nanoseconds} nanoseconds is not less than a second"
        )));
    }
    Ok(i128::from(seconds) * i128::from(SECOND_NS) + i128::from(nanoseconds))
}

/// For a call that gives one value.
unsafe fn get<T>(clock: Clock, out: *mut T, read: impl FnOnce(&Scheduler) -> Result<T>) -> Status {
    guard(|| {
        output(out, "out")?.write(read(&(*clock).scheduler)?);
        Ok(())
    })
}

/// For a call that may run callbacks, one of which may free the handle.
unsafe fn run(clock: Clock, body: impl FnOnce(&Handle) -> Result<()>) -> Status {
    Arc::increment_strong_count(clock);
    let handle = Arc::from_raw(clock);
    guard(move || Ok(body(&handle)?))
}

#[inline(always)]
unsafe fn arm(
    callback: &tickline_callback,
    id: *mut u64,
    arm: impl FnOnce(Timer) -> Result<TimerId>,
) -> Status {
    with_callback(callback, id, |callback| arm(Timer::Foreign(callback)))
}

#[inline]
pub unsafe fn with_callback(
    callback: &tickline_callback,
    id: *mut u64,
    arm: impl FnOnce(Callback) -> Result<TimerId>,
) -> Status {
    guard(|| {
        let Some(fire) = callback.fire else {
            callback.drop.inspect(|drop| drop(callback.user));
            return Err(Failure::null("callback.fire"));
        };
        // Reading both fields at once would stall on the caller's two fresh writes.
        let (user, drop) = (std::ptr::read_volatile(&callback.user), callback.drop);
        let armed = arm(Callback::new(fire, user, drop))?;
        if !id.is_null() {
            id.write(armed.0);
        }
        Ok(())
    })
}

unsafe extern "C" fn retain(clock: Clock) -> Status {
    Arc::increment_strong_count(clock);
    TICKLINE_OK
}

unsafe extern "C" fn free(clock: Clock) -> Status {
    guard(|| {
        Handle::free(clock);
        Ok(())
    })
}

unsafe extern "C" fn copy(clock: Clock, out: *mut *mut Handle) -> Status {
    guard(|| {
        let out = output(out, "out")?;
        out.write(Handle::into_raw((*clock).scheduler.copy()?));
        Ok(())
    })
}

unsafe extern "C" fn kind(clock: Clock, out: *mut tickline_kind) -> Status {
    get(clock, out, |scheduler| {
        Ok(match scheduler.kind() {
            Kind::System => TICKLINE_KIND_SYSTEM,
            Kind::Virtual => TICKLINE_KIND_VIRTUAL,
            Kind::Attached => TICKLINE_KIND_ATTACHED,
        })
    })
}

unsafe extern "C" fn now_ns(clock: Clock) -> i64 {
    let read = std::panic::AssertUnwindSafe(|| (*clock).scheduler.now_ns());
    std::panic::catch_unwind(read).unwrap_or(INVALID_NS)
}

unsafe extern "C" fn wall_now(clock: Clock, seconds: *mut i64, nanoseconds: *mut u32) -> Status {
    get_date(seconds, nanoseconds, || Ok((*clock).scheduler.wall_ns()))
}

unsafe extern "C" fn host_wall_now(
    clock: Clock,
    host: *const c_char,
    seconds: *mut i64,
    nanoseconds: *mut u32,
) -> Status {
    get_date(seconds, nanoseconds, || {
        Ok((*clock).scheduler.wall(text(host, "host")?)?.now_ns())
    })
}

pub unsafe fn get_date(
    seconds: *mut i64,
    nanoseconds: *mut u32,
    read: impl FnOnce() -> Result<i128>,
) -> Status {
    guard(|| {
        let (seconds, nanoseconds) = (
            output(seconds, "seconds")?,
            output(nanoseconds, "nanoseconds")?,
        );
        let wall_ns = read()?;
        let too_far = |_| Error::OutOfRange("the wall does not fit in 64-bit seconds".into());
        seconds.write(
            wall_ns
                .div_euclid(SECOND_NS.into())
                .try_into()
                .map_err(too_far)?,
        );
        nanoseconds.write(wall_ns.rem_euclid(SECOND_NS.into()) as u32);
        Ok(())
    })
}

unsafe extern "C" fn wall_fault(clock: Clock, host: *const c_char, fault: *const c_char) -> Status {
    if fault.is_null() {
        return Failure::null("fault").report();
    }
    run(clock, |handle| {
        let fault = text(fault, "fault")?.parse()?;
        handle.scheduler.wall(text(host, "host")?)?.apply(&fault)
    })
}

unsafe extern "C" fn seed(clock: Clock, out: *mut u64) -> Status {
    get(clock, out, |scheduler| Ok(scheduler.seed()))
}

unsafe extern "C" fn set_seed(clock: Clock, seed: u64) -> Status {
    run(clock, |handle| {
        handle.scheduler.set_seed(seed);
        Ok(())
    })
}

unsafe extern "C" fn set_stall_limit(clock: Clock, limit_ns: i64) -> Status {
    run(clock, |handle| {
        if limit_ns <= 0 {
            return Err(Error::InvalidInput(format!(
                "the stall limit must be above zero, not {limit_ns} ns"
            )));
        }
        handle
            .scheduler
            .set_stall_limit(Duration::from_nanos(limit_ns as u64));
        Ok(())
    })
}

unsafe extern "C" fn sleep_until(clock: Clock, deadline_ns: i64) -> Status {
    run(clock, |handle| {
        handle.scheduler.sleep_until_blocking(deadline_ns)
    })
}

unsafe extern "C" fn sleep_until_wall(clock: Clock, seconds: i64, nanoseconds: u32) -> Status {
    run(clock, |handle| {
        handle
            .scheduler
            .own_wall()
            .wait_until(date_ns(seconds, nanoseconds)?, &mut ())
            .map(drop)
    })
}

unsafe extern "C" fn timer_at(
    clock: Clock,
    deadline_ns: i64,
    callback: &tickline_callback,
    id: *mut u64,
) -> Status {
    arm(callback, id, |timer| {
        (*clock).scheduler.arm(deadline_ns, Class::Ordinary, timer)
    })
}

unsafe extern "C" fn timer_every(
    clock: Clock,
    period_ns: i64,
    callback: &tickline_callback,
    id: *mut u64,
) -> Status {
    arm(callback, id, |timer| {
        (*clock).scheduler.arm_every(period_ns, timer)
    })
}

unsafe extern "C" fn timer_at_wall(
    clock: Clock,
    seconds: i64,
    nanoseconds: u32,
    callback: &tickline_callback,
    id: *mut u64,
) -> Status {
    arm(callback, id, |timer| {
        (*clock)
            .scheduler
            .own_wall()
            .arm(date_ns(seconds, nanoseconds)?, timer)
    })
}

unsafe extern "C" fn timer_cancel(clock: Clock, id: u64) -> Status {
    guard(|| {
        (*clock).scheduler.cancel(TimerId(id));
        Ok(())
    })
}

unsafe extern "C" fn next_deadline(clock: Clock, out: *mut i64) -> Status {
    get(clock, out, |scheduler| {
        Ok(scheduler.next_deadline_ns().unwrap_or(i64::MAX))
    })
}

unsafe extern "C" fn fd(clock: Clock, out: *mut i32) -> Status {
    #[cfg(unix)]
    return get(clock, out, Scheduler::fd);
    #[cfg(not(unix))]
    get(clock, out, |_| {
        Err(Error::Unsupported(
            "a clock has a descriptor only on Unix".into(),
        ))
    })
}

unsafe extern "C" fn dispatch(clock: Clock) -> Status {
    run(clock, |handle| handle.scheduler.dispatch())
}

unsafe extern "C" fn advance_to(clock: Clock, time_ns: i64) -> Status {
    run(clock, |handle| {
        handle.scheduler.advance_blocking(Goal::To(time_ns))
    })
}

unsafe extern "C" fn suspend(clock: Clock, duration_ns: i64) -> Status {
    run(clock, |Handle { scheduler, .. }| {
        scheduler.advance_blocking(Goal::Suspend(time_after(
            scheduler.now_ns(),
            duration_ns.into(),
        )?))
    })
}

unsafe extern "C" fn advance_until(
    clock: Clock,
    condition: tickline_condition,
    user: *mut c_void,
    within_ns: i64,
) -> Status {
    let Some(holds) = condition else {
        return Failure::null("condition").report();
    };
    run(clock, |Handle { scheduler, .. }| {
        let limit_ns =
            (within_ns != i64::MAX).then(|| time_after(scheduler.now_ns(), within_ns.into()));
        scheduler.advance_until_blocking(limit_ns.transpose()?, || holds(user).then_some(()))
    })
}

unsafe extern "C" fn hold(clock: Clock) -> Status {
    run(clock, |handle| {
        handle.holds.lock().push(handle.scheduler.hold());
        Ok(())
    })
}

unsafe extern "C" fn release(clock: Clock) -> Status {
    run(clock, |handle| {
        let hold = handle.holds.lock().pop();
        hold.map(drop)
            .ok_or_else(|| Error::InvalidInput("this clock has no hold to release".into()))
    })
}

impl Handle {
    /// Shares the clock unless it is shared or attached already, and gives the timeline's path too.
    fn timeline(&self) -> Result<(Arc<SharedTimeline>, *const c_char)> {
        let mut kept = self.timeline.lock();
        let (timeline, path) = match &mut *kept {
            Some(kept) => kept,
            None => {
                let timeline = match self.scheduler.kind() {
                    Kind::Attached => self.scheduler.timeline()?,
                    _ => self.scheduler.share()?,
                };
                let path = CString::new(timeline.path().as_os_str().as_encoded_bytes())
                    .unwrap_or_default();
                kept.insert((Arc::new(timeline), path))
            }
        };
        Ok((timeline.clone(), path.as_ptr()))
    }
}

unsafe extern "C" fn share(clock: Clock, out: *mut *const c_char) -> Status {
    run(clock, |handle| {
        let (_, path) = handle.timeline()?;
        if !out.is_null() {
            out.write(path);
        }
        Ok(())
    })
}

unsafe extern "C" fn spawn(
    clock: Clock,
    host: *const c_char,
    argv: *const *const c_char,
    flags: u32,
    pid: *mut i32,
) -> Status {
    if argv.is_null() || (*argv).is_null() {
        return Failure::null("argv[0]").report();
    }
    run(clock, |handle| {
        if flags & !TICKLINE_SPAWN_NO_PRELOAD != 0 {
            return Err(Error::InvalidInput(format!(
                "{flags:#x} holds a flag that is not known"
            )));
        }
        let words = (0..)
            .map(|index| *argv.add(index))
            .take_while(|word| !word.is_null());
        let words: Vec<_> = words.map(|word| argument(CStr::from_ptr(word))).collect();
        let options = SpawnOptions {
            host: text(host, "host")?,
            preload: flags == 0,
        };
        let child = handle
            .timeline()?
            .0
            .spawn(Command::new(&words[0]).args(&words[1..]), options)?;
        if !pid.is_null() {
            pid.write(child.id() as i32);
        }
        Ok(())
    })
}

pub fn argument(word: &CStr) -> std::ffi::OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(word.to_bytes().into());
    #[cfg(not(unix))]
    word.to_string_lossy().into_owned().into()
}

unsafe extern "C" fn close(clock: Clock) -> Status {
    run(clock, |handle| {
        let timeline = handle.timeline.lock().take();
        timeline.inspect(|(timeline, _)| timeline.close());
        Ok(())
    })
}
