//! Threads that have stepped off whatever is installed.

use std::cell::Cell;

use pyo3::prelude::*;

use crate::gil_cell::GilCell;
use crate::hooks;

/// Open blocks in all threads. While there are none, no hook needs its thread's storage.
static OPEN: GilCell<Cell<usize>> = GilCell::new(Cell::new(0));

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

#[inline(always)]
pub fn is_any_thread_off(py: Python<'_>) -> bool {
    OPEN.get(py).get() != 0
}

/// Whether the calling thread is inside `real_time()`.
#[inline(always)]
#[pyfunction]
pub fn is_off_the_clock(py: Python<'_>) -> bool {
    is_any_thread_off(py) && DEPTH.get() != 0
}

/// Inside this block, the calling thread reads and waits on the machine's clocks. Threads that it
/// starts there do so for as long as they live.
#[pyclass(frozen, name = "real_time", module = "tickline")]
pub struct RealTime;

#[pymethods]
impl RealTime {
    #[new]
    fn new() -> Self {
        Self
    }

    fn __enter__(&self, py: Python<'_>) -> PyResult<()> {
        hooks::bind_starts(py)?;
        OPEN.get(py).update(|open| open + 1);
        DEPTH.set(DEPTH.get() + 1);
        hooks::turn_starts(py);
        Ok(())
    }

    #[pyo3(signature = (_kind, _error, _traceback, /))]
    fn __exit__(&self, py: Python<'_>, _kind: Py<PyAny>, _error: Py<PyAny>, _traceback: Py<PyAny>) {
        if let Some(depth) = DEPTH.get().checked_sub(1) {
            DEPTH.set(depth);
            OPEN.get(py).update(|open| open - 1);
            hooks::turn_starts(py);
        }
    }
}
