//! This copy's functions for a handle's table.
//!
//! Each is reached only through a live handle that this copy made, which is `clock`. Every other
//! pointer is NULL or valid, as `tickline.h` requires. That is why the `unsafe` here is sound.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "one promise covers every call: see above"
)]

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use super::arguments::output;
use super::engine::{self, Engine};
use super::sharing::{close, share, spawn};
use super::status::{Failure, guard, last_error};
use super::types::*;
use super::unrecorded::*;
use super::{Clock, Handle, Status, Table};
use crate::clock::{Kind, Scheduler};
use crate::driver::Goal;
use crate::error::{Error, Result};
use crate::timeline::time_after;

pub static TABLE: Table = table::<Scheduler>();

pub const fn table<E: Engine>() -> Table {
    Table {
        size: size_of::<Table>(),
        last_error,
        retain,
        free,
        kind,
        now_ns: engine::now_ns::<E>,
        wall_now: engine::wall_now::<E>,
        wall_fault: engine::wall_fault::<E>,
        seed: engine::seed::<E>,
        set_seed,
        set_stall_limit,
        sleep_until: engine::sleep_until::<E>,
        sleep_until_wall: engine::sleep_until_wall::<E>,
        timer_at: engine::timer_at::<E>,
        timer_every: engine::timer_every::<E>,
        timer_at_wall: engine::timer_at_wall::<E>,
        timer_cancel: engine::timer_cancel::<E>,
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
        host_wall_now: engine::host_wall_now::<E>,
        record_open,
        record_input,
        record_checkpoint,
        record_draw,
        record_effect,
        record_finish,
        replay_run,
    }
}

/// For a call that gives one value.
unsafe fn get<T>(clock: Clock, out: *mut T, read: impl FnOnce(&Scheduler) -> Result<T>) -> Status {
    guard(|| {
        output(out, "out")?.write(read(&(*clock).scheduler)?);
        Ok(())
    })
}

/// For a call that may run callbacks, one of which may free the handle.
pub unsafe fn keep(clock: Clock) -> Arc<Handle> {
    Arc::increment_strong_count(clock);
    Arc::from_raw(clock)
}

pub unsafe fn run(clock: Clock, body: impl FnOnce(&Handle) -> Result<()>) -> Status {
    guard(|| Ok(body(&keep(clock))?))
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
        out.write(Handle::owning((*clock).scheduler.copy()?));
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
