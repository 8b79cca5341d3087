//! Reasons for time not to move: a program's holds, and answers that are due from outside.

use std::cell::Cell;

use pyo3::prelude::*;

use crate::gil_cell::GilCell;
use crate::installed;

/// Keeps time from running ahead, until it is released or its block ends.
#[pyclass(frozen, module = "tickline")]
pub struct Claim(GilCell<Cell<Option<tickline::Claim>>>);

impl From<tickline::Claim> for Claim {
    fn from(claim: tickline::Claim) -> Self {
        Self(GilCell::new(Cell::new(Some(claim))))
    }
}

#[pymethods]
impl Claim {
    /// Lets time go on. Calling it twice is harmless.
    fn release(&self, py: Python<'_>) {
        self.0.get(py).take();
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (_kind, _error, _traceback, /))]
    fn __exit__(&self, py: Python<'_>, _kind: Py<PyAny>, _error: Py<PyAny>, _traceback: Py<PyAny>) {
        self.release(py);
    }
}

/// Says to the installed clock that `what` is due from process `pid`, unless that is on the
/// timeline. One that `lapses` is given up at the stall limit, as a request may have no answer;
/// `waited_ns` of that has gone already.
#[pyfunction]
#[pyo3(signature = (pid, what, lapses, waited_ns=0))]
pub fn await_process(
    py: Python<'_>,
    pid: i32,
    what: String,
    lapses: bool,
    waited_ns: i64,
) -> Claim {
    let claim = installed::clock(py).map(|layer| layer.scheduler.await_process(pid, what, lapses));
    let claim = claim.inspect(|claim| claim.backdate(waited_ns));
    Claim(GilCell::new(Cell::new(claim)))
}

/// Says to the installed clock that child `pid` has just been started.
#[pyfunction]
pub fn await_start(py: Python<'_>, pid: i32) {
    installed::clock(py).inspect(|layer| layer.scheduler.await_start(pid));
}

/// Says to the installed clock whether socket `fd` awaits an answer. `None` is for a closed one.
#[pyfunction]
pub fn note_exchange(py: Python<'_>, fd: i32, has_asked: Option<bool>) {
    if let Some(layer) = installed::clock(py) {
        layer.scheduler.note_exchange(fd, has_asked);
    }
}
