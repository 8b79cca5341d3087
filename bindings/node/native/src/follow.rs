//! Timers whose time comes from elsewhere: the machine, another process, or a C library.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use napi::bindgen_prelude::{Function, FunctionRef, Object};
use napi::{Env, JsValue, check_status, sys};
use napi_derive::napi;
use tickline::Scheduler;

use crate::calls::on_clock;
use crate::clock::Clock;
use crate::protocol::{Int, Step};
use crate::registers::Registers;
use crate::values::{Code, napi_failure};

/// Calls JavaScript on its own thread, from any. It keeps nothing alive until asked to.
///
/// napi's wrapper cannot give the function a resource, which runners ask whether it is open.
struct Doorbell(Arc<Mutex<Bell>>);

/// NULL once Node has ended the function, as it does when its thread exits.
struct Bell(sys::napi_threadsafe_function);

// SAFETY: Node lets any thread call and release a thread-safe function.
unsafe impl Send for Bell {}

impl Doorbell {
    fn new(env: &Env, callback: &Function<(), ()>, resource: &Object) -> napi::Result<Self> {
        unsafe extern "C" fn ended(_: sys::napi_env, bell: *mut c_void, _: *mut c_void) {
            // SAFETY: Node calls this once, with the reference that it was given below.
            let bell = unsafe { Arc::from_raw(bell.cast::<Mutex<Bell>>()) };
            bell.lock().unwrap().0 = null_mut();
        }
        let doorbell = Self(Arc::new(Mutex::new(Bell(null_mut()))));
        let name = env.create_string("TicklineFollower")?;
        let nodes_reference = Arc::into_raw(doorbell.0.clone()).cast_mut().cast();
        // SAFETY: the values belong to the call in progress, and `ended` matches its data.
        check_status!(unsafe {
            sys::napi_create_threadsafe_function(
                env.raw(),
                callback.raw(),
                resource.raw(),
                name.raw(),
                0,
                1,
                nodes_reference,
                Some(ended),
                null_mut(),
                None,
                &mut doorbell.0.lock().unwrap().0,
            )
        })?;
        doorbell.keep_alive(env, false);
        Ok(doorbell)
    }

    fn if_open(&self, call: impl FnOnce(sys::napi_threadsafe_function) -> sys::napi_status) {
        let mut bell = self.0.lock().unwrap();
        if !bell.0.is_null() && call(bell.0) == sys::Status::napi_closing {
            bell.0 = null_mut();
        }
    }

    fn keep_alive(&self, env: &Env, keeps: bool) {
        // SAFETY: the function is open, and `env` shows that this is the thread that made it.
        self.if_open(|function| unsafe {
            match keeps {
                true => sys::napi_ref_threadsafe_function(env.raw(), function),
                false => sys::napi_unref_threadsafe_function(env.raw(), function),
            }
        });
    }
}

impl Wake for Doorbell {
    fn wake(self: Arc<Self>) {
        let mode = sys::ThreadsafeFunctionCallMode::nonblocking;
        // SAFETY: the function is open, and stays so while the lock is held.
        self.if_open(|function| unsafe {
            sys::napi_call_threadsafe_function(function, null_mut(), mode)
        });
    }
}

impl Drop for Doorbell {
    fn drop(&mut self) {
        let mode = sys::ThreadsafeFunctionReleaseMode::release;
        // SAFETY: as for `wake`, and this is its last use.
        self.if_open(|function| unsafe { sys::napi_release_threadsafe_function(function, mode) });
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
    // The library's own cleanup may still advance, when JavaScript can no longer run.
    if !Registers::exist() {
        return Ok(());
    }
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
    resource: Object,
    on_due: Function<(), ()>,
    on_fired: Function<(), ()>,
) -> napi::Result<(), Code> {
    on_clock(id, |clock| {
        let doorbell = Doorbell::new(&env, &on_due, &resource);
        let follower = Follower {
            id,
            env,
            doorbell: Arc::new(doorbell.map_err(napi_failure)?),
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
        follower
            .iter()
            .for_each(|follower| follower.doorbell.keep_alive(&env, keeps));
        Ok(())
    })
}

/// Leaves the next timer that is due in the registers, as a step does.
#[napi]
pub fn take_due(id: u32) -> napi::Result<(), Code> {
    on_clock(id, |clock| {
        let (scheduler, registers) = (clock.scheduler().clone(), Registers::get());
        match scheduler.take_due()? {
            Some((token, deadline_ns)) => registers.set_fired(token, deadline_ns),
            None => registers[Int::Item].set(Step::Done as i32),
        }
        Ok(())
    })
}
