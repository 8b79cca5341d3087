//! The calls made for each timer: plain Node-API callbacks, whose numbers are in the registers.

use std::ptr::null_mut;

use napi::bindgen_prelude::{JsObjectValue, Object};
use napi::{Env, JsError, JsValue, sys};
use napi_derive::napi;
use tickline::event_loop::{Turn, Verdict};
use tickline::{Class, Manner, Own, OwnSockets, Result, Step, checked_period, checked_time};

use crate::event_loop::EventLoop;
use crate::protocol::{self, Flag, Float, Goal, Int};
use crate::registers::Registers;
use crate::timers::token;
use crate::values::{MS_NS, guarded, split};

/// A call from JavaScript that is in progress.
#[derive(Clone, Copy)]
struct Call(sys::napi_env, sys::napi_callback_info);

impl Call {
    /// Calls its first argument. An exception stays pending, and is thrown when this call returns.
    fn call_argument(self) {
        let (Self(env, info), mut count) = (self, 1);
        let (mut function, mut this) = (null_mut(), null_mut());
        // SAFETY: both belong to the call in progress, and there is room for one argument.
        unsafe {
            sys::napi_get_cb_info(env, info, &mut count, &mut function, &mut this, null_mut());
            sys::napi_call_function(env, this, function, 0, null_mut(), null_mut());
        }
    }
}

fn flush(registers: &Registers, _: Call) -> Result<()> {
    registers.flush()
}

fn arm(registers: &Registers, _: Call) -> Result<()> {
    let clock = registers.named_clock()?;
    let (slot, time_ns) = (registers[Int::Item].get() as u32, registers.time_ns());
    let class = Class::from_bits(registers[Int::Detail].get() as u8);
    let repeats = registers[Int::Mode].get() != 0;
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

fn read(registers: &Registers, _: Call) -> Result<()> {
    let clock = registers.named_clock()?;
    let (now_ns, wall_ns) = (clock.scheduler().now_ns(), clock.scheduler().wall_ns());
    let is_endless = clock.is_endless.get();
    registers[Float::NowMs].set((now_ns / MS_NS) as f64 + (now_ns % MS_NS) as f64 / MS_NS as f64);
    registers.set_time(clock.elapsed_at(now_ns));
    registers[Float::WallMs].set(if is_endless {
        f64::INFINITY
    } else {
        split(wall_ns).0
    });
    Ok(())
}

fn begin(registers: &Registers, _: Call) -> Result<()> {
    let time_ns = (!registers[Float::Ms].get().is_nan()).then(|| registers.time_ns());
    let manner = [Manner::Sync, Manner::Async][registers[Int::Detail].get() as usize];
    let aim = Goal::ALL[registers[Int::Mode].get() as usize];
    let index = registers.named_clock()?.begin(aim, time_ns, manner)?;
    registers[Int::Item].set(index as i32);
    Ok(())
}

fn step(registers: &Registers, call: Call) -> Result<()> {
    let flags = registers[Int::Mode].get();
    let has = |flag: Flag| flags & flag as i32 != 0;
    let verdict = if has(Flag::WatchesLoop) {
        let turn = Turn {
            has_polled: registers[Int::HasPolled].take() != 0,
            own_immediates: registers[Int::OwnImmediates].get() as u32,
            runtime_work: registers[Int::RuntimeWork].get() as u32,
            workers: registers[Int::Workers].get() as u32,
            has_fake_immediates: has(Flag::HasFakeImmediates),
            skips: has(Flag::Skips),
            is_shared: has(Flag::IsShared),
        };
        EventLoop::of(call.0)?.judge(turn, || call.call_argument())
    } else {
        Verdict::Step(Own::Idle, OwnSockets::Default)
    };
    let Verdict::Step(own, sockets) = verdict else {
        registers[Int::Item].set(protocol::Step::Turn as i32);
        return Ok(());
    };
    let (clock, index) = (
        registers.named_clock()?,
        registers[Int::Item].get() as usize,
    );
    let step = match clock.step(index, own, sockets, has(Flag::MainTaskWoke))? {
        Step::Fire { token, deadline_ns } => {
            registers.set_fired(token, deadline_ns);
            return Ok(());
        }
        Step::Settle => protocol::Step::Settle,
        Step::Wait(pause) => {
            registers[Float::Ms].set(pause.as_secs_f64() * 1e3);
            protocol::Step::Wait
        }
        Step::Check => protocol::Step::Check,
        Step::Done => protocol::Step::Done,
    };
    registers[Int::Item].set(step as i32);
    Ok(())
}

fn end(registers: &Registers, _: Call) -> Result<()> {
    registers
        .named_clock()?
        .end(registers[Int::Item].get() as usize);
    Ok(())
}

/// An object that holds the functions above.
#[napi]
pub fn hot_functions(env: &Env) -> napi::Result<Object<'_>> {
    let mut functions = Object::new(env)?;
    macro_rules! export {
        ($($name:literal => $body:ident),*) => {$({
            unsafe extern "C" fn call(env: sys::napi_env, info: sys::napi_callback_info) -> sys::napi_value {
                if let Err(error) = guarded(|| $body(Registers::get(), Call(env, info))) {
                    // SAFETY: `env` is that of the call in progress.
                    unsafe { JsError::from(error).throw_into(env) };
                }
                null_mut()
            }
            functions.set_named_property($name, env.create_function::<(), ()>($name, call)?.to_unknown())?;
        })*};
    }
    export!("arm" => arm, "flush" => flush, "read" => read, "begin" => begin, "step" => step, "end" => end);
    Ok(functions)
}
