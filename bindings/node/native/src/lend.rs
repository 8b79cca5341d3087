//! Hands a clock to a C library in the same process.

use std::ffi::c_void;
use std::ptr::null_mut;

use napi::{Env, Unknown, check_status, sys};
use napi_derive::napi;
use tickline::abi::Handle;

use crate::calls::on_clock;
use crate::values::{Code, napi_failure};

unsafe extern "C" fn free(_: sys::napi_env, handle: *mut c_void, _: *mut c_void) {
    // SAFETY: Node calls this once, with the pointer that `external` gave it.
    unsafe { Handle::free(handle.cast()) }
}

/// An external whose pointer is a `tickline_clock *`.
#[napi]
pub fn external(env: &Env, id: u32) -> napi::Result<Unknown<'_>, Code> {
    on_clock(id, |clock| {
        let handle = Handle::into_raw(clock.scheduler().clone()).cast();
        let mut value = null_mut();
        clock.is_pinned.set(true);
        clock.is_lent.set(true);
        // SAFETY: `env` is that of the call in progress, and `free` matches `into_raw`.
        unsafe {
            let status =
                sys::napi_create_external(env.raw(), handle, Some(free), null_mut(), &mut value);
            check_status!(status).map_err(napi_failure)?;
            Ok(Unknown::from_raw_unchecked(env.raw(), value))
        }
    })
}
