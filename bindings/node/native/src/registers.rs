//! Memory that JavaScript and the addon both use, since passing arguments costs as much as the work.

use std::cell::{Cell, UnsafeCell};
use std::ptr::null_mut;
use std::rc::Rc;

use napi::{Env, Unknown, check_status, sys};
use napi_derive::napi;
use tickline::Result;

use crate::clock::Clock;
use crate::timers::{Edit, slot_of};
use crate::values::{join, split};

const MAX_EDITS: usize = 256;

/// Mirrors `Float` and `Int` in native.ts, which say what each is for.
#[repr(C)]
pub struct Registers {
    pub ms: Cell<f64>,
    ns: Cell<f64>,
    pub wall_ms: Cell<f64>,
    deadline_ns: Cell<i64>,
    pub clock: Cell<u32>,
    pub item: Cell<i32>,
    pub mode: Cell<i32>,
    pub detail: Cell<i32>,
    edited_clock: Cell<u32>,
    edit_count: Cell<u32>,
    edits: UnsafeCell<[Edit; MAX_EDITS]>,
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

    /// Carries out what JavaScript has queued. Every call does so before it looks at any clock.
    #[inline]
    pub fn flush(&self) -> Result<()> {
        match self.edit_count.take() as usize {
            0 => Ok(()),
            count => {
                // SAFETY: no JavaScript runs, and so none writes them, while they are applied.
                let edits = unsafe { &*self.edits.get() };
                // A clock that has been collected meanwhile has nobody to run its timers.
                Clock::find(self.edited_clock.get())
                    .map_or(Ok(()), |clock| clock.edit(&edits[..count]))
            }
        }
    }

    /// The clock that the call is for.
    #[inline]
    pub fn named_clock(&self) -> Result<Rc<Clock>> {
        self.flush()?;
        Clock::find(self.clock.get())
    }

    #[inline]
    pub fn time_ns(&self) -> i128 {
        join(self.ms.get(), self.ns.get())
    }

    #[inline]
    pub fn set_time(&self, time_ns: i128) {
        let (ms, ns) = split(time_ns);
        self.ms.set(ms);
        self.ns.set(ns);
    }

    /// Tells JavaScript which timer to run.
    #[inline]
    pub fn set_fired(&self, token: u64, deadline_ns: i64) {
        self.item.set(slot_of(token) as i32);
        self.deadline_ns.set(deadline_ns);
    }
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
