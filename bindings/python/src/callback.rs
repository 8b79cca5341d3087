//! Python functions as the core's callbacks, and the way back for their exceptions.

use std::cell::{Cell, RefCell};

use pyo3::intern;
use pyo3::prelude::*;
use tickline::Timer;

use crate::calls::call_method;

thread_local! {
    /// How many calls that can raise a callback's exception this thread is inside.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
    static FAILURE: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// A timer that calls `_fire`, with its deadline, on what the weak `reference` leads to. The
/// collector cannot see into the core, so the core must not keep that alive.
pub fn timer(reference: Py<PyAny>) -> Timer {
    Timer::call(move |deadline_ns| {
        // A C library that holds the clock may fire this on any thread.
        Python::try_attach(|py| {
            let Ok(deadline_ns) = deadline_ns.into_pyobject(py);
            let timer = reference.bind(py).call0().ok();
            let Some(timer) = timer.filter(|timer| !timer.is_none()) else {
                return;
            };
            match call_method(&timer, intern!(py, "_fire"), &deadline_ns) {
                Ok(_) => {}
                Err(error) if DEPTH.get() == 0 || HAS_FAILED.replace(true) => {
                    error.write_unraisable(py, Some(&timer));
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
