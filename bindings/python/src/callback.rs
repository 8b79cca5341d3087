//! Python functions as the core's callbacks, and the way back for their exceptions.

use std::cell::{Cell, RefCell};

use pyo3::prelude::*;
use tickline::Timer;

use crate::calls::call_with;

thread_local! {
    /// How many calls that can raise a callback's exception this thread is inside.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
    static FAILURE: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// A timer that calls `function` with its deadline.
pub fn timer(function: Py<PyAny>) -> Timer {
    Timer::call(move |deadline_ns| {
        // A C library that holds the clock may fire this on any thread.
        Python::try_attach(|py| {
            let (function, Ok(deadline_ns)) = (function.bind(py), deadline_ns.into_pyobject(py));
            match call_with(function, &[&deadline_ns]) {
                Ok(_) => {}
                Err(error) if DEPTH.get() == 0 || HAS_FAILED.replace(true) => {
                    error.write_unraisable(py, Some(function));
                }
                Err(error) => FAILURE.set(Some(error)),
            }
        });
    })
}

#[inline]
pub fn has_failed() -> bool {
    HAS_FAILED.get()
}

/// Runs `work`, which may run callbacks, and raises the exception of the first that failed.
#[inline]
pub fn raising<T>(work: impl FnOnce() -> T) -> PyResult<T> {
    DEPTH.set(DEPTH.get() + 1);
    let result = work();
    DEPTH.set(DEPTH.get() - 1);
    match HAS_FAILED.replace(false).then(|| FAILURE.take()).flatten() {
        Some(error) => Err(error),
        None => Ok(result),
    }
}
