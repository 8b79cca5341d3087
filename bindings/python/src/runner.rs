//! What a test runner has asked for, in `tickline._runner`.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList};

static NAMES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
static BEFORE_FIRST_USE: PyOnceLock<Py<PyList>> = PyOnceLock::new();

/// Lets the runner shield itself, before anything is installed for the first time.
#[inline]
pub fn prepare(py: Python<'_>) -> PyResult<()> {
    let pending = BEFORE_FIRST_USE.import(py, "tickline._runner", "before_first_use")?;
    while !pending.is_empty() {
        pending.call_method0("pop")?.call0()?;
    }
    Ok(())
}

/// The default stall limit, where the running test has a timeout to stay under.
pub fn stall_limit(py: Python<'_>) -> PyResult<Option<Bound<'_, PyAny>>> {
    let names = NAMES.import(py, "tickline._runner", "__dict__")?;
    let limit = names.get_item(intern!(py, "stall_limit"))?;
    Ok(limit.filter(|limit| !limit.is_none()))
}
