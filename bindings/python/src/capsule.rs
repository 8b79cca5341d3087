//! Hands a clock to C code in this process, as a `tickline_clock *`.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tickline::Scheduler;
use tickline::abi::{CAPSULE_NAME, Handle};

pub fn new<'py>(py: Python<'py>, scheduler: &Scheduler) -> PyResult<Bound<'py, PyCapsule>> {
    unsafe extern "C" fn free(capsule: *mut ffi::PyObject) {
        // SAFETY: the capsule was made below, and owns one reference to its handle.
        unsafe { Handle::free(ffi::PyCapsule_GetPointer(capsule, CAPSULE_NAME.as_ptr()).cast()) }
    }
    let handle = Handle::into_raw(scheduler.clone());
    // SAFETY: the GIL is held, the name is static, and the result is a new capsule or NULL.
    unsafe {
        let capsule = ffi::PyCapsule_New(handle.cast(), CAPSULE_NAME.as_ptr(), Some(free));
        let capsule =
            Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| Handle::free(handle))?;
        Ok(capsule.cast_into_unchecked())
    }
}
