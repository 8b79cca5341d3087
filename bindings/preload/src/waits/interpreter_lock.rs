//! CPython's interpreter lock, whose waits stay real.
//!
//! A Python thread asks for the interpreter only after waiting 5 ms for it. The holder is running,
//! so on the timeline those 5 ms would never pass.

use core::ffi::c_void;

use crate::loaded::Object;

/// Whether `condition` is part of the state of an interpreter, however that was loaded.
///
/// # Safety
/// `condition` is in use.
pub unsafe fn is_at(condition: *const c_void) -> bool {
    // SAFETY: the caller's promise.
    let runtime = unsafe { Object::at(condition) }.and_then(|object| object.symbol(c"_PyRuntime"));
    runtime.is_some_and(|runtime| runtime.contains(&(condition as usize)))
}
