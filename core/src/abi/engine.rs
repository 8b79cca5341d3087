//! The calls that an engine makes, written once for a plain clock and for one that records or replays.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "the promise in `calls` covers these too"
)]

use std::ffi::c_char;

use tickline_model::time::{Class, INVALID_NS, SECOND_NS};

use super::arguments::{date_ns, output, required, text};
use super::calls::keep;
use super::status::{Failure, guard};
use super::types::*;
use super::{Clock, Handle, Status};
use crate::clock::{Callback, Scheduler, Timer};
use crate::error::{Error, Result};
use crate::event::TimerId;
use crate::wall::Fault;

/// What is behind a handle.
pub trait Engine {
    fn of(handle: &Handle) -> &Self;
    fn now_ns(&self) -> i64;
    fn wall_ns(&self) -> i128;
    fn host_wall_ns(&self, host: &str) -> Result<i128>;
    fn fault(&self, host: &str, fault: &Fault) -> Result<()>;
    fn seed(&self) -> u64;
    fn sleep_until(&self, deadline_ns: i64) -> Result<()>;
    fn sleep_until_wall(&self, wall_ns: i128) -> Result<()>;
    fn timer_at(&self, deadline_ns: i64, callback: Callback) -> Result<TimerId>;
    fn timer_every(&self, period_ns: i64, callback: Callback) -> Result<TimerId>;
    fn timer_at_wall(&self, wall_ns: i128, callback: Callback) -> Result<TimerId>;
    fn cancel(&self, id: TimerId) -> bool;
}

impl Engine for Scheduler {
    fn of(handle: &Handle) -> &Self {
        &handle.scheduler
    }
    fn now_ns(&self) -> i64 {
        self.now_ns()
    }
    fn wall_ns(&self) -> i128 {
        self.wall_ns()
    }
    fn host_wall_ns(&self, host: &str) -> Result<i128> {
        Ok(self.wall(host)?.now_ns())
    }
    fn fault(&self, host: &str, fault: &Fault) -> Result<()> {
        self.wall(host)?.apply(fault)
    }
    fn seed(&self) -> u64 {
        self.seed()
    }
    fn sleep_until(&self, deadline_ns: i64) -> Result<()> {
        self.sleep_until_blocking(deadline_ns)
    }
    fn sleep_until_wall(&self, wall_ns: i128) -> Result<()> {
        self.own_wall().wait_until(wall_ns, &mut ()).map(drop)
    }
    #[inline(always)]
    fn timer_at(&self, deadline_ns: i64, callback: Callback) -> Result<TimerId> {
        self.arm(deadline_ns, Class::Ordinary, Timer::Foreign(callback))
    }
    fn timer_every(&self, period_ns: i64, callback: Callback) -> Result<TimerId> {
        self.arm_every(period_ns, Timer::Foreign(callback))
    }
    fn timer_at_wall(&self, wall_ns: i128, callback: Callback) -> Result<TimerId> {
        self.own_wall().arm(wall_ns, Timer::Foreign(callback))
    }
    fn cancel(&self, id: TimerId) -> bool {
        self.cancel(id)
    }
}

pub unsafe extern "C" fn now_ns<E: Engine>(clock: Clock) -> i64 {
    let read = std::panic::AssertUnwindSafe(|| E::of(&*clock).now_ns());
    std::panic::catch_unwind(read).unwrap_or(INVALID_NS)
}

pub unsafe extern "C" fn wall_now<E: Engine>(
    clock: Clock,
    seconds: *mut i64,
    nanoseconds: *mut u32,
) -> Status {
    get_date(seconds, nanoseconds, || Ok(E::of(&*clock).wall_ns()))
}

pub unsafe extern "C" fn host_wall_now<E: Engine>(
    clock: Clock,
    host: *const c_char,
    seconds: *mut i64,
    nanoseconds: *mut u32,
) -> Status {
    get_date(seconds, nanoseconds, || {
        E::of(&*clock).host_wall_ns(text(host, "host")?)
    })
}

unsafe fn get_date(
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

pub unsafe extern "C" fn wall_fault<E: Engine>(
    clock: Clock,
    host: *const c_char,
    fault: *const c_char,
) -> Status {
    guard(|| {
        let fault = required(fault, "fault")?.parse()?;
        Ok(E::of(&keep(clock)).fault(text(host, "host")?, &fault)?)
    })
}

pub unsafe extern "C" fn seed<E: Engine>(clock: Clock, out: *mut u64) -> Status {
    guard(|| {
        output(out, "out")?.write(E::of(&*clock).seed());
        Ok(())
    })
}

pub unsafe extern "C" fn sleep_until<E: Engine>(clock: Clock, deadline_ns: i64) -> Status {
    guard(|| Ok(E::of(&keep(clock)).sleep_until(deadline_ns)?))
}

pub unsafe extern "C" fn sleep_until_wall<E: Engine>(
    clock: Clock,
    seconds: i64,
    nanoseconds: u32,
) -> Status {
    guard(|| Ok(E::of(&keep(clock)).sleep_until_wall(date_ns(seconds, nanoseconds)?)?))
}

#[inline(always)]
unsafe fn arm(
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

pub unsafe extern "C" fn timer_at<E: Engine>(
    clock: Clock,
    deadline_ns: i64,
    callback: &tickline_callback,
    id: *mut u64,
) -> Status {
    arm(callback, id, |callback| {
        E::of(&*clock).timer_at(deadline_ns, callback)
    })
}

pub unsafe extern "C" fn timer_every<E: Engine>(
    clock: Clock,
    period_ns: i64,
    callback: &tickline_callback,
    id: *mut u64,
) -> Status {
    arm(callback, id, |callback| {
        E::of(&*clock).timer_every(period_ns, callback)
    })
}

pub unsafe extern "C" fn timer_at_wall<E: Engine>(
    clock: Clock,
    seconds: i64,
    nanoseconds: u32,
    callback: &tickline_callback,
    id: *mut u64,
) -> Status {
    arm(callback, id, |callback| {
        E::of(&*clock).timer_at_wall(date_ns(seconds, nanoseconds)?, callback)
    })
}

pub unsafe extern "C" fn timer_cancel<E: Engine>(clock: Clock, id: u64) -> Status {
    guard(|| {
        E::of(&*clock).cancel(TimerId(id));
        Ok(())
    })
}
