//! Memory that JavaScript and the addon both use, since passing arguments costs as much as the work.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::ops::Index;
use std::ptr::null_mut;
use std::rc::Rc;

use napi::{Env, Unknown, check_status, sys};
use napi_derive::napi;
use tickline::Result;

use crate::clock::Clock;
use crate::protocol::{Float, Int, Limit};
use crate::table;
use crate::timers::{Edit, slot_of};
use crate::values::{join, split};

const FIRST_INT: usize = Int::Clock as usize;
const _: () = assert!(FIRST_INT == 2 * Float::ALL.len());

#[repr(C)]
pub struct Registers {
    floats: [Cell<f64>; Float::ALL.len()],
    ints: [Cell<i32>; Int::Edits as usize - FIRST_INT],
    edits: UnsafeCell<[Edit; Limit::Edits as usize]>,
}

impl Index<Float> for Registers {
    type Output = Cell<f64>;

    #[inline]
    fn index(&self, register: Float) -> &Cell<f64> {
        &self.floats[register as usize]
    }
}

impl Index<Int> for Registers {
    type Output = Cell<i32>;

    #[inline]
    fn index(&self, register: Int) -> &Cell<i32> {
        &self.ints[register as usize - FIRST_INT]
    }
}

thread_local! {
    static BUFFER: Cell<sys::napi_ref> = const { Cell::new(null_mut()) };
    static REGISTERS: Cell<*const Registers> = const { Cell::new(null_mut()) };
}

impl Registers {
    /// For use during one call from JavaScript.
    #[inline]
    pub fn get<'call>() -> &'call Self {
        // SAFETY: `BUFFER` keeps the memory alive, any bits are valid, and only this thread's
        // JavaScript writes it.
        unsafe { REGISTERS.get().as_ref() }.expect("the registers are made on loading")
    }

    /// False once Node has begun to free this thread's environment.
    pub fn exist() -> bool {
        !REGISTERS.get().is_null()
    }

    /// Carries out what JavaScript has queued. Every call does so before it looks at any clock.
    #[inline]
    pub fn flush(&self) -> Result<()> {
        match self[Int::EditCount].take() as usize {
            0 => Ok(()),
            count => {
                // SAFETY: no JavaScript runs, and so none writes them, while they are applied.
                let edits = unsafe { &*self.edits.get() };
                // A clock that has been collected meanwhile has nobody to run its timers.
                table::find(self[Int::EditedClock].get() as u32)
                    .map_or(Ok(()), |clock| clock.edit(&edits[..count]))
            }
        }
    }

    /// The clock that the call is for.
    #[inline]
    pub fn named_clock(&self) -> Result<Rc<Clock>> {
        self.flush()?;
        table::find(self[Int::Clock].get() as u32)
    }

    #[inline]
    pub fn time_ns(&self) -> i128 {
        join(self[Float::Ms].get(), self[Float::Ns].get())
    }

    #[inline]
    pub fn set_time(&self, time_ns: i128) {
        let (ms, ns) = split(time_ns);
        self[Float::Ms].set(ms);
        self[Float::Ns].set(ns);
    }

    /// Tells JavaScript which timer to run.
    #[inline]
    pub fn set_fired(&self, token: u64, deadline_ns: i64) {
        self[Int::Item].set(slot_of(token) as i32);
        self[Float::DeadlineNs].set(f64::from_bits(deadline_ns as u64));
    }
}

/// Node frees the buffer with its environment, and an embedder may start another on this thread.
unsafe extern "C" fn clean_up(_: *mut c_void) {
    table::clear();
    BUFFER.set(null_mut());
    REGISTERS.set(null_mut());
}

/// The thread's one buffer, however often the addon is loaded.
#[napi]
pub fn register_buffer(env: &Env) -> napi::Result<Unknown<'_>> {
    let (env, mut buffer) = (env.raw(), null_mut());
    // SAFETY: `env` is that of the call in progress, and the reference is never deleted.
    unsafe {
        if BUFFER.get().is_null() {
            let (mut memory, mut reference, bytes) =
                (null_mut(), null_mut(), size_of::<Registers>());
            check_status!(sys::napi_create_arraybuffer(
                env,
                bytes,
                &mut memory,
                &mut buffer
            ))?;
            check_status!(sys::napi_create_reference(env, buffer, 1, &mut reference))?;
            check_status!(sys::napi_add_env_cleanup_hook(env, Some(clean_up), memory))?;
            BUFFER.set(reference);
            REGISTERS.set(memory.cast());
        }
        check_status!(sys::napi_get_reference_value(
            env,
            BUFFER.get(),
            &mut buffer
        ))?;
        Ok(Unknown::from_raw_unchecked(env, buffer))
    }
}
