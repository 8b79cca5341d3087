//! The calls made for each timer. They take and give numbers in a shared array, and are plain
//! Node-API callbacks, since reading arguments would cost as much as the work.

use std::cell::Cell;
use std::ptr::null_mut;
use std::time::Duration;

use napi::bindgen_prelude::{JsObjectValue, Object};
use napi::{Env, JsError, JsValue, Unknown, check_status, sys};
use napi_derive::napi;
use tickline::{Class, Manner, Own, OwnSockets, Result, Step, checked_time};

use crate::advance::Aim;
use crate::clock::{Clock, HORIZON_NS};
use crate::event_loop::EventLoop;
use crate::timers::{Armed, Repeat};
use crate::values::{guarded, join, split};

/// Mirrors `Register` in native.ts.
#[derive(Clone, Copy)]
pub enum Register {
    Clock,
    Item,
    Ms,
    Ns,
    Mode,
    Detail,
    OtherMs,
}
use Register::{Detail, Item, Mode, Ms, Ns, OtherMs};

const REGISTER_COUNT: usize = 7;
pub const DONE: f64 = -1.0;
const SETTLE: f64 = -2.0;
const WAIT: f64 = -3.0;
const CHECK: f64 = -4.0;

thread_local! {
    static ARRAY: Cell<sys::napi_ref> = const { Cell::new(null_mut()) };
    static NUMBERS: Cell<*mut f64> = const { Cell::new(null_mut()) };
}

#[derive(Clone, Copy)]
pub struct Registers(*mut f64);

impl Registers {
    #[inline]
    pub fn of_this_thread() -> Self {
        let numbers = NUMBERS.get();
        assert!(!numbers.is_null(), "the registers are made on loading");
        Self(numbers)
    }

    #[inline]
    pub fn get(self, register: Register) -> f64 {
        // SAFETY: `ARRAY` keeps the buffer alive, and JavaScript is not running while we are.
        unsafe { self.0.add(register as usize).read() }
    }

    #[inline]
    pub fn set(self, register: Register, value: impl Into<f64>) {
        // SAFETY: as for `get`.
        unsafe { self.0.add(register as usize).write(value.into()) }
    }

    #[inline]
    fn number(self, register: Register) -> u32 {
        self.get(register) as u32
    }

    #[inline]
    fn clock(self) -> Result<std::rc::Rc<Clock>> {
        Clock::get(self.number(Register::Clock))
    }

    #[inline]
    pub fn time_ns(self) -> i128 {
        join(self.get(Ms), self.get(Ns))
    }

    #[inline]
    fn set_time(self, time_ns: i128) {
        let (ms, ns) = split(time_ns);
        self.set(Ms, ms);
        self.set(Ns, ns);
    }

    /// Tells JavaScript which timer to run.
    #[inline]
    pub fn set_fired(self, clock: &Clock, token: u64, deadline_ns: i64) -> Result<()> {
        self.set(
            Item,
            clock.timers.borrow_mut().fired(&clock.scheduler(), token)?,
        );
        self.set_time(deadline_ns.into());
        Ok(())
    }
}

/// The thread's one buffer, however often the addon is loaded.
#[napi]
pub fn register_buffer(env: &Env) -> napi::Result<Unknown<'_>> {
    let (env, mut buffer) = (env.raw(), null_mut());
    // SAFETY: `env` is that of the call in progress, and the reference is never deleted.
    unsafe {
        if ARRAY.get().is_null() {
            let (mut numbers, mut reference) = (null_mut(), null_mut());
            let bytes = REGISTER_COUNT * size_of::<f64>();
            check_status!(sys::napi_create_arraybuffer(
                env,
                bytes,
                &mut numbers,
                &mut buffer
            ))?;
            check_status!(sys::napi_create_reference(env, buffer, 1, &mut reference))?;
            ARRAY.set(reference);
            NUMBERS.set(numbers.cast());
        }
        check_status!(sys::napi_get_reference_value(env, ARRAY.get(), &mut buffer))?;
        Ok(Unknown::from_raw_unchecked(env, buffer))
    }
}

fn arm(registers: Registers, _: sys::napi_env) -> Result<()> {
    let clock = registers.clock()?;
    let is_delay = registers.number(Mode) == 0;
    if is_delay && !clock.is_pinned.get() && clock.scheduler().now_ns() > HORIZON_NS {
        clock.start_afresh(0)?;
    }
    let (scheduler, time_ns) = (clock.scheduler(), registers.time_ns());
    let class = Class::from_bits(registers.number(Detail) as u8);
    let slot = clock.timers.borrow_mut().insert(|timer| {
        let deadline_ns = match registers.number(Mode) {
            0 => checked_time(time_ns + i128::from(scheduler.now_ns()))?,
            1 => checked_time(time_ns)?,
            _ => {
                let id = scheduler.arm_every(tickline::checked_period(time_ns)?, timer)?;
                clock.is_pinned.set(true);
                return Ok(Armed {
                    id,
                    deadline_ns: i64::MAX,
                    class,
                    repeat: Repeat::ByCore,
                });
            }
        };
        let repeat = match registers.number(OtherMs) {
            0 => Repeat::Never,
            period_ms => Repeat::AfterMs(period_ms),
        };
        let id = scheduler.arm(deadline_ns, class, timer)?;
        Ok(Armed {
            id,
            deadline_ns,
            class,
            repeat,
        })
    })?;
    registers.set(Item, slot);
    Ok(())
}

fn cancel(registers: Registers, _: sys::napi_env) -> Result<()> {
    let clock = registers.clock()?;
    (clock.timers.borrow_mut()).cancel(&clock.scheduler(), registers.number(Item));
    Ok(())
}

fn read(registers: Registers, _: sys::napi_env) -> Result<()> {
    let clock = registers.clock()?;
    let (elapsed_ns, wall_ns) = (clock.elapsed_ns(), clock.scheduler().wall_ns());
    registers.set_time(elapsed_ns);
    registers.set(
        OtherMs,
        if clock.is_endless.get() {
            f64::INFINITY
        } else {
            split(wall_ns).0
        },
    );
    Ok(())
}

fn begin(registers: Registers, _: sys::napi_env) -> Result<()> {
    let time_ns = (!registers.get(Ms).is_nan()).then(|| registers.time_ns());
    let manner = [Manner::Sync, Manner::Async][registers.number(Detail) as usize];
    let aim = Aim::from_number(registers.number(Mode));
    registers.set(Item, registers.clock()?.begin(aim, time_ns, manner)?);
    Ok(())
}

fn step(registers: Registers, env: sys::napi_env) -> Result<()> {
    let own = match registers.number(Mode) {
        0 => Own::Idle,
        1 => Own::Running("this thread's file, network or crypto work (see `waitForIo`)"),
        _ => Own::Awaiting("a connection or a name look-up by this thread"),
    };
    let sockets = match registers.number(Detail) {
        0 => OwnSockets::Default,
        _ => EventLoop::of(env)
            .descriptor()
            .map_or(OwnSockets::All, OwnSockets::InEpoll),
    };
    let clock = registers.clock()?;
    match clock.step(registers.number(Item), own, sockets)? {
        Step::Fire { token, deadline_ns } => registers.set_fired(&clock, token, deadline_ns)?,
        Step::Settle => registers.set(Item, SETTLE),
        Step::Wait(pause) => {
            registers.set(Item, WAIT);
            registers.set(Ms, pause.as_secs_f64() * 1e3);
        }
        Step::Check => registers.set(Item, CHECK),
        Step::Done => registers.set(Item, DONE),
    }
    Ok(())
}

fn end(registers: Registers, _: sys::napi_env) -> Result<()> {
    registers.clock()?.end(registers.number(Item));
    Ok(())
}

fn probe_loop(registers: Registers, env: sys::napi_env) -> Result<()> {
    let event_loop = EventLoop::of(env);
    let (requests, handles) = event_loop.counts();
    // With no handle but the advance's own, there is nobody for I/O to arrive for.
    let has_io = f64::from(handles) > registers.get(Mode) && event_loop.wait_for_io(Duration::ZERO);
    registers.set(Item, requests);
    registers.set(Detail, handles);
    registers.set(Mode, u8::from(has_io));
    Ok(())
}

/// An object that holds the functions above.
#[napi]
pub fn hot_functions(env: &Env) -> napi::Result<Object<'_>> {
    let mut functions = Object::new(env)?;
    macro_rules! export {
        ($($name:literal => $body:ident),*) => {$({
            unsafe extern "C" fn call(env: sys::napi_env, _: sys::napi_callback_info) -> sys::napi_value {
                if let Err(error) = guarded(|| $body(Registers::of_this_thread(), env)) {
                    // SAFETY: `env` is that of the call in progress.
                    unsafe { JsError::from(error).throw_into(env) };
                }
                null_mut()
            }
            functions.set_named_property($name, env.create_function::<(), ()>($name, call)?.to_unknown())?;
        })*};
    }
    export!("arm" => arm, "cancel" => cancel, "read" => read, "begin" => begin, "step" => step, "end" => end, "probeLoop" => probe_loop);
    Ok(functions)
}
