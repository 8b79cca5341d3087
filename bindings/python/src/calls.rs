//! Calls into Python that may still be running when the interpreter shuts down.
//!
//! Before 3.14, CPython ends a daemon thread that asks for the GIL during shutdown with
//! `pthread_exit`. Unwinding through Rust frames would abort the process, so such a thread is
//! stopped for good instead, as CPython 3.14 itself does.

use std::ptr::null_mut;

use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

#[allow(
    clashing_extern_declarations,
    reason = "pyo3 declares these as never unwinding"
)]
unsafe extern "C-unwind" {
    fn PyObject_Call(f: *mut PyObject, args: *mut PyObject, kwargs: *mut PyObject)
    -> *mut PyObject;
    fn PyObject_CallFunctionObjArgs(f: *mut PyObject, ...) -> *mut PyObject;
    fn PyObject_CallMethodObjArgs(o: *mut PyObject, name: *mut PyObject, ...) -> *mut PyObject;
}

struct HangIfUnwound;

impl Drop for HangIfUnwound {
    fn drop(&mut self) {
        loop {
            std::thread::park();
        }
    }
}

/// Runs `foreign`, which calls C through a `C-unwind` function and does not panic.
#[inline(always)]
pub fn outlasting_shutdown<T>(foreign: impl FnOnce() -> T) -> T {
    let guard = HangIfUnwound;
    let result = foreign();
    std::mem::forget(guard);
    result
}

/// `function(*args, **kwargs)`.
pub fn call<'py>(
    function: &Bound<'py, PyAny>,
    args: &Bound<'py, PyTuple>,
    kwargs: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let kwargs = kwargs.map_or(null_mut(), Bound::as_ptr);
    // SAFETY: the GIL is held, the arguments have the types asked for, and the result is owned.
    unsafe {
        let result =
            outlasting_shutdown(|| PyObject_Call(function.as_ptr(), args.as_ptr(), kwargs));
        Bound::from_owned_ptr_or_err(function.py(), result)
    }
}

/// `function(*args)` for up to four arguments, without making a tuple.
#[inline]
pub fn call_with<'py>(
    function: &Bound<'py, PyAny>,
    args: &[&Bound<'py, PyAny>],
) -> PyResult<Bound<'py, PyAny>> {
    assert!(args.len() <= 4);
    let [a, b, c, d, end] =
        std::array::from_fn(|index| args.get(index).map_or(null_mut(), |arg| arg.as_ptr()));
    // SAFETY: the GIL is held, the list of live objects ends with NULL, and the result is owned.
    unsafe {
        let result = outlasting_shutdown(|| {
            PyObject_CallFunctionObjArgs(function.as_ptr(), a, b, c, d, end)
        });
        Bound::from_owned_ptr_or_err(function.py(), result)
    }
}

/// `object.name(argument)`.
#[inline]
pub fn call_method<'py>(
    object: &Bound<'py, PyAny>,
    name: &Bound<'py, PyString>,
    argument: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let (name, argument, end) = (name.as_ptr(), argument.as_ptr(), null_mut::<PyObject>());
    // SAFETY: the GIL is held, the list of live objects ends with NULL, and the result is owned.
    unsafe {
        let result = outlasting_shutdown(|| {
            PyObject_CallMethodObjArgs(object.as_ptr(), name, argument, end)
        });
        Bound::from_owned_ptr_or_err(object.py(), result)
    }
}
