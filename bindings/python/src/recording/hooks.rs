//! Passes what the hooks on `time` see to `tickline._recording.reads`, while anything is recorded
//! or replayed. That module knows whether the running code is.

use std::cell::Cell;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;

use crate::calls;
use crate::gil_cell::GilCell;
use crate::hooks;
use crate::real_time::is_off_the_clock;

static HOLDS: GilCell<Cell<usize>> = GilCell::new(Cell::new(0));
static READS: PyOnceLock<Py<PyModule>> = PyOnceLock::new();

#[inline(always)]
pub fn are_held(py: Python<'_>) -> bool {
    HOLDS.get(py).get() != 0
}

/// Takes a hold on the hooks, or gives one up.
#[pyfunction]
pub fn hold_recording_hooks(py: Python<'_>, holds: bool) -> PyResult<()> {
    READS.get_or_try_init(py, || {
        py.import("tickline._recording.reads").map(Bound::unbind)
    })?;
    hooks::bind_reads(py)?;
    hooks::bind_draws(py)?;
    let change = if holds { 1 } else { -1 };
    HOLDS
        .get(py)
        .update(|count| count.saturating_add_signed(change));
    hooks::turn_recorded(py);
    Ok(())
}

#[cold]
fn ask<'py>(
    function: &Bound<'py, PyString>,
    argument: impl IntoPyObject<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = function.py();
    let reads = READS.get(py).expect("it is set by the first hold").bind(py);
    calls::call(
        &reads.getattr(function)?,
        &(argument,).into_pyobject(py)?,
        None,
    )
}

/// `None` is the machine's date.
pub fn wall_ns(py: Python<'_>, wall_ns: Option<i128>) -> PyResult<Option<i128>> {
    ask(intern!(py, "wall_ns"), wall_ns)?.extract()
}

#[inline(always)]
pub fn elapsed_ns(py: Python<'_>, now_ns: i128) -> PyResult<i128> {
    match are_held(py) {
        true => ask(intern!(py, "elapsed_ns"), now_ns)?.extract(),
        false => Ok(now_ns),
    }
}

/// False if the sleep is not a recorded one, and is still to be done.
#[inline(always)]
pub fn has_slept(py: Python<'_>, seconds: Option<f64>) -> PyResult<bool> {
    match seconds.filter(|_| are_held(py) && !is_off_the_clock(py)) {
        Some(seconds) => ask(intern!(py, "has_slept"), seconds)?.extract(),
        None => Ok(false),
    }
}
