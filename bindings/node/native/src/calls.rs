//! Calls on clocks that are not made for each timer, and those that need no clock.

use std::time::Duration;

use napi::bindgen_prelude::{BigInt, External, Object};
use napi::{Env, JsValue};
use napi_derive::napi;
use tickline::text::{self, format_duration};
use tickline::{Claim, Error, Kind, Result, Rng, Scheduler, checked_period, checked_time, os};

use crate::clock::{Clock, starting_at};
use crate::event_loop::EventLoop;
use crate::registers::Registers;
use crate::table;
use crate::timers::slot_of;
use crate::values::{Code, MS_NS, from_big, guarded, napi_failure, split};

/// The body of a call that takes a clock's number.
pub fn on_clock<T>(id: u32, body: impl FnOnce(&Clock) -> Result<T>) -> napi::Result<T, Code> {
    guarded(|| body(&*Clock::get(id)?))
}

/// Gives the number of a clock that lasts as long as `owner`.
fn new_clock(
    owner: &Object,
    make: impl FnOnce(&Registers) -> Result<Clock>,
) -> napi::Result<u32, Code> {
    guarded(|| {
        let registers = Registers::get();
        // The new clock may get the number of one whose edits are still queued.
        registers.flush()?;
        table::add(owner.value().env, owner.raw(), make(registers)?).map_err(napi_failure)
    })
}

#[napi]
pub fn new_virtual(owner: Object) -> napi::Result<u32, Code> {
    new_clock(&owner, |registers| {
        starting_at(registers.time_ns()).map(Clock::new)
    })
}

#[napi]
pub fn new_live(owner: Object) -> napi::Result<u32, Code> {
    new_clock(&owner, |_| {
        Scheduler::new_live(checked_time(os::real_date_ns().into())?).map(Clock::new)
    })
}

#[napi]
pub fn new_copy(owner: Object, id: u32) -> napi::Result<u32, Code> {
    new_clock(&owner, |_| {
        let original = Clock::get(id)?;
        let copy = Clock::new(original.scheduler().copy()?);
        copy.is_pinned.set(original.is_pinned.get());
        Ok(copy)
    })
}

#[napi]
pub fn new_system(owner: Object) -> napi::Result<u32, Code> {
    new_clock(&owner, |_| Ok(Clock::new(Scheduler::system())))
}

#[napi]
pub fn new_attached(owner: Object) -> napi::Result<u32, Code> {
    new_clock(&owner, |_| Scheduler::attach().map(Clock::new))
}

#[napi]
pub fn is_system(id: u32) -> napi::Result<bool, Code> {
    on_clock(id, |clock| Ok(clock.scheduler().kind() == Kind::System))
}

#[napi]
pub fn restart(id: u32, wall_ns: BigInt) -> napi::Result<(), Code> {
    on_clock(id, |clock| clock.restart(from_big(&wall_ns)))
}

#[napi]
pub fn shed(id: u32) -> napi::Result<(), Code> {
    on_clock(id, Clock::shed)
}

#[napi]
pub fn now_ns(id: u32) -> napi::Result<i128, Code> {
    on_clock(id, |clock| Ok(clock.scheduler().now_ns().into()))
}

#[napi]
pub fn seed(id: u32) -> napi::Result<u64, Code> {
    on_clock(id, |clock| Ok(clock.scheduler().seed()))
}

#[napi]
pub fn set_seed(id: u32, seed: BigInt) -> napi::Result<(), Code> {
    on_clock(id, |clock| {
        clock.scheduler().set_seed(seed.get_u64().1);
        Ok(())
    })
}

#[napi]
pub fn set_stall_limit(id: u32, limit_ns: BigInt) -> napi::Result<(), Code> {
    on_clock(id, |clock| {
        let limit_ns = from_big(&limit_ns);
        if limit_ns <= 0 {
            let limit = format_duration(limit_ns);
            return Err(Error::OutOfRange(format!(
                "a stall limit must be above zero, not {limit}"
            )));
        }
        let limit = Duration::from_nanos(limit_ns.try_into().unwrap_or(u64::MAX));
        clock.scheduler().set_stall_limit(limit);
        Ok(())
    })
}

#[napi]
pub fn set_test_timeout(id: u32, timeout_ms: f64) -> napi::Result<(), Code> {
    on_clock(id, |clock| {
        let timeout = Duration::try_from_secs_f64(timeout_ms / 1e3).ok();
        let limit = tickline::stall_limit_under(timeout.filter(|timeout| !timeout.is_zero()));
        clock.scheduler().set_stall_limit(limit);
        Ok(())
    })
}

#[napi]
pub fn list_pending(id: u32) -> napi::Result<Vec<f64>, Code> {
    on_clock(id, |clock| {
        let now_ns = i128::from(clock.scheduler().now_ns());
        let mut timers = clock.scheduler().pending_tokens();
        timers.sort_by_key(|timer| (timer.deadline_ns, timer.class));
        let left_ms = |deadline_ns| (i128::from(deadline_ns) - now_ns) as f64 / MS_NS as f64;
        let pairs = timers
            .iter()
            .map(|timer| [slot_of(timer.token).into(), left_ms(timer.deadline_ns)]);
        Ok(pairs.flatten().collect())
    })
}

#[napi]
pub fn last_remaining(id: u32) -> napi::Result<Option<(f64, f64)>, Code> {
    on_clock(id, |clock| {
        let scheduler = clock.scheduler();
        let left_ns = |last_ns| (i128::from(last_ns) - i128::from(scheduler.now_ns())).max(0);
        Ok(scheduler.last_deadline_ns().map(left_ns).map(split))
    })
}

#[napi]
pub fn hold(id: u32) -> napi::Result<External<Option<Claim>>, Code> {
    on_clock(id, |clock| {
        clock.is_pinned.set(true);
        Ok(External::new(Some(clock.scheduler().hold())))
    })
}

#[napi]
pub fn release(hold: &mut External<Option<Claim>>) {
    hold.take();
}

#[napi]
pub fn parse_duration(duration: String) -> napi::Result<i128, Code> {
    guarded(|| text::parse_duration(&duration))
}

#[napi]
pub fn parse_date(date: String) -> napi::Result<i128, Code> {
    guarded(|| text::parse_date(&date))
}

#[napi]
pub fn next_tick_ns(
    planned_ns: BigInt,
    period_ns: BigInt,
    now_ns: BigInt,
) -> napi::Result<i128, Code> {
    guarded(|| {
        let (planned_ns, now_ns) = (
            checked_time(from_big(&planned_ns))?,
            checked_time(from_big(&now_ns))?,
        );
        let period_ns = checked_period(from_big(&period_ns))?;
        let next_ns = tickline_model::time::next_tick_ns(planned_ns, period_ns, now_ns);
        // A wait for a tick past the end of time is what fails.
        Ok(next_ns.map_or(i128::from(i64::MAX) + 1, i128::from))
    })
}

#[napi]
pub fn real_date_ms() -> f64 {
    split(os::real_date_ns().into()).0
}

#[napi]
pub fn pause(env: &Env, ms: f64, ends_on_io: bool) -> napi::Result<(), Code> {
    guarded(|| {
        let limit = Duration::from_secs_f64(ms / 1e3);
        if ends_on_io && !limit.is_zero() {
            EventLoop::of(env.raw())?.wait_for_io(limit);
        } else {
            os::sleep(limit);
        }
        Ok(())
    })
}

#[napi]
pub fn new_rng(seed: BigInt) -> External<Rng> {
    External::new(Rng::new(seed.get_u64().1))
}

#[napi]
pub fn next_random(rng: &mut External<Rng>) -> f64 {
    rng.next_f64()
}
