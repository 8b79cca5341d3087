//! The calls made for each timer: plain Node-API callbacks, whose numbers are in the registers.

use std::ptr::null_mut;
use std::time::Duration;

use napi::bindgen_prelude::{JsObjectValue, Object};
use napi::{Env, JsError, JsValue, sys};
use napi_derive::napi;
use tickline::{Class, Manner, Own, OwnSockets, Result, Step, checked_period, checked_time};

use crate::advance::Aim;
use crate::event_loop::EventLoop;
use crate::registers::Registers;
use crate::timers::token;
use crate::values::{guarded, split};

/// Mirror `Step` in native.ts.
pub const DONE: i32 = -1;
const SETTLE: i32 = -2;
const WAIT: i32 = -3;
const CHECK: i32 = -4;

/// What JavaScript may say with a step.
const WATCHES_SOCKETS: i32 = 1;
const MAIN_TASK_WOKE: i32 = 2;

fn flush(registers: &Registers, _: sys::napi_env) -> Result<()> {
    registers.flush()
}

fn arm(registers: &Registers, _: sys::napi_env) -> Result<()> {
    let clock = registers.named_clock()?;
    let (slot, time_ns) = (registers.item.get() as u32, registers.time_ns());
    let class = Class::from_bits(registers.detail.get() as u8);
    let repeats = registers.mode.get() != 0;
    let id = match repeats {
        false => clock
            .scheduler()
            .arm(checked_time(time_ns)?, class, token(slot))?,
        true => clock
            .scheduler()
            .arm_every(checked_period(time_ns)?, token(slot))?,
    };
    clock.is_pinned.set(clock.is_pinned.get() || repeats);
    clock.timers.borrow_mut().keep(slot, id);
    Ok(())
}

fn read(registers: &Registers, _: sys::napi_env) -> Result<()> {
    let clock = registers.named_clock()?;
    let (elapsed_ns, wall_ns) = (clock.elapsed_ns(), clock.scheduler().wall_ns());
    let is_endless = clock.is_endless.get();
    registers.set_time(elapsed_ns);
    registers.wall_ms.set(if is_endless {
        f64::INFINITY
    } else {
        split(wall_ns).0
    });
    Ok(())
}

fn begin(registers: &Registers, _: sys::napi_env) -> Result<()> {
    let time_ns = (!registers.ms.get().is_nan()).then(|| registers.time_ns());
    let manner = [Manner::Sync, Manner::Async][registers.detail.get() as usize];
    let aim = Aim::from_number(registers.mode.get());
    let index = registers.named_clock()?.begin(aim, time_ns, manner)?;
    registers.item.set(index as i32);
    Ok(())
}

fn step(registers: &Registers, env: sys::napi_env) -> Result<()> {
    let own = match registers.mode.get() {
        0 => Own::Idle,
        1 => Own::Running("this thread's file, network or crypto work (see `waitForIo`)"),
        _ => Own::Awaiting("a connection or a name look-up by this thread"),
    };
    let sockets = match registers.detail.get() & WATCHES_SOCKETS {
        0 => OwnSockets::Default,
        _ => EventLoop::of(env)
            .descriptor()
            .map_or(OwnSockets::All, OwnSockets::InEpoll),
    };
    let step = registers.named_clock()?.step(
        registers.item.get() as usize,
        own,
        sockets,
        registers.detail.get() & MAIN_TASK_WOKE != 0,
    )?;
    match step {
        Step::Fire { token, deadline_ns } => registers.set_fired(token, deadline_ns),
        Step::Settle => registers.item.set(SETTLE),
        Step::Wait(pause) => {
            registers.item.set(WAIT);
            registers.ms.set(pause.as_secs_f64() * 1e3);
        }
        Step::Check => registers.item.set(CHECK),
        Step::Done => registers.item.set(DONE),
    }
    Ok(())
}

fn end(registers: &Registers, _: sys::napi_env) -> Result<()> {
    registers.named_clock()?.end(registers.item.get() as usize);
    Ok(())
}

fn probe_loop(registers: &Registers, env: sys::napi_env) -> Result<()> {
    let event_loop = EventLoop::of(env);
    let (requests, handles) = event_loop.counts();
    // With no handle but the advance's own, there is nobody for I/O to arrive for.
    let has_io = handles as i32 > registers.mode.get() && event_loop.wait_for_io(Duration::ZERO);
    registers.item.set(requests as i32);
    registers.detail.set(handles as i32);
    registers.mode.set(has_io.into());
    Ok(())
}

/// An object that holds the functions above.
#[napi]
pub fn hot_functions(env: &Env) -> napi::Result<Object<'_>> {
    let mut functions = Object::new(env)?;
    macro_rules! export {
        ($($name:literal => $body:ident),*) => {$({
            unsafe extern "C" fn call(env: sys::napi_env, _: sys::napi_callback_info) -> sys::napi_value {
                if let Err(error) = guarded(|| $body(Registers::get(), env)) {
                    // SAFETY: `env` is that of the call in progress.
                    unsafe { JsError::from(error).throw_into(env) };
                }
                null_mut()
            }
            functions.set_named_property($name, env.create_function::<(), ()>($name, call)?.to_unknown())?;
        })*};
    }
    export!("arm" => arm, "flush" => flush, "read" => read, "begin" => begin, "step" => step, "end" => end, "probeLoop" => probe_loop);
    Ok(functions)
}
