//! Timers whose time comes from elsewhere: the machine, another process, or a C library.

use std::rc::Rc;
use std::sync::Arc;
use std::task::{Wake, Waker};

use napi::bindgen_prelude::{Function, FunctionRef};
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Status, check_status, sys};
use napi_derive::napi;
use tickline::Scheduler;

use crate::calls::on_clock;
use crate::clock::Clock;
use crate::hot::DONE;
use crate::registers::Registers;
use crate::values::{Code, napi_failure};

/// Calls JavaScript on its own thread, from any. It is weak: it keeps nothing alive until asked to.
struct Doorbell(ThreadsafeFunction<(), (), (), Status, false, true>);

impl Wake for Doorbell {
    fn wake(self: Arc<Self>) {
        self.0.call((), ThreadsafeFunctionCallMode::NonBlocking);
    }
}

pub struct Follower {
    id: u32,
    env: Env,
    doorbell: Arc<Doorbell>,
    on_fired: FunctionRef<(), ()>,
}

impl Follower {
    pub fn watch(&self, scheduler: &Scheduler) {
        let id = self.id;
        // Only the thread that has set the due waker is given tokens.
        scheduler.on_token(move |token, deadline_ns| drop(run_inline(id, token, deadline_ns)));
        scheduler.set_due_waker(Some(Waker::from(self.doorbell.clone())));
    }
}

/// A C library is advancing or dispatching from inside a call by JavaScript. The callback reports
/// its own errors, and the library's next call finds a lost timeline.
fn run_inline(id: u32, token: u64, deadline_ns: i64) -> tickline::Result<()> {
    let clock = Clock::get(id)?;
    Registers::get().set_fired(token, deadline_ns);
    let follower = clock
        .follower
        .borrow()
        .clone()
        .expect("it set this handler");
    let on_fired = follower.on_fired.borrow_back(&follower.env);
    on_fired
        .and_then(|on_fired| on_fired.call(()))
        .map_err(napi_failure)
}

#[napi]
pub fn follow(
    env: Env,
    id: u32,
    on_due: Function<(), ()>,
    on_fired: Function<(), ()>,
) -> napi::Result<(), Code> {
    on_clock(id, |clock| {
        let doorbell = on_due.build_threadsafe_function().weak::<true>().build();
        let follower = Follower {
            id,
            env,
            doorbell: Arc::new(Doorbell(doorbell.map_err(napi_failure)?)),
            on_fired: on_fired.create_ref().map_err(napi_failure)?,
        };
        follower.watch(&clock.scheduler());
        clock.follower.replace(Some(Rc::new(follower)));
        Ok(())
    })
}

#[napi]
pub fn keep_alive(env: Env, id: u32, keeps: bool) -> napi::Result<(), Code> {
    on_clock(id, |clock| {
        let follower = clock.follower.borrow();
        let doorbell = follower.as_ref().expect("it follows").doorbell.0.raw();
        let change = if keeps {
            sys::napi_ref_threadsafe_function
        } else {
            sys::napi_unref_threadsafe_function
        };
        // SAFETY: this is the thread that made the function, which the follower keeps alive.
        check_status!(unsafe { change(env.raw(), doorbell) }).map_err(napi_failure)
    })
}

/// Leaves the next timer that is due in the registers, as a step does.
#[napi]
pub fn take_due(id: u32) -> napi::Result<(), Code> {
    on_clock(id, |clock| {
        let (scheduler, registers) = (clock.scheduler().clone(), Registers::get());
        match scheduler.take_due()? {
            Some((token, deadline_ns)) => registers.set_fired(token, deadline_ns),
            None => registers.item.set(DONE),
        }
        Ok(())
    })
}
