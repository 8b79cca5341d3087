//! Putting threads on the installed clock: those that start there, and those from before it.

use std::cell::Cell;

use pyo3::prelude::*;
use tickline::{Claim, KeptTurn, Thread};

use crate::gil_cell::GilCell;
use crate::wait::without_the_gil;
use crate::{installed, waiter};

/// Counts a thread as running from before it starts.
#[pyclass(frozen, module = "tickline._native")]
pub struct Starting {
    name: String,
    claim: GilCell<Cell<Option<(KeptTurn, Claim)>>>,
}

#[pymethods]
impl Starting {
    #[new]
    fn new(py: Python<'_>, name: String) -> Self {
        let claim = installed::clock(py).map(|layer| {
            let claim = layer
                .scheduler
                .count_as_running(format!("the new thread {name:?}"));
            (layer.scheduler.keep_turn(), claim)
        });
        let claim = GilCell::new(Cell::new(claim));
        Self { name, claim }
    }

    /// Called by the new thread, which then waits for its turn to run.
    fn enter(&self, py: Python<'_>) {
        let kept = self.claim.get(py).take();
        let Some(layer) = installed::clock(py) else {
            return;
        };
        name_this_thread(&self.name);
        waiter::enter(&layer.scheduler);
        if let Some((turn, claim)) = kept {
            drop(claim);
            turn.take(without_the_gil);
        }
    }

    /// For a thread that could not be started.
    fn cancel(&self, py: Python<'_>) {
        self.claim.get(py).take();
    }
}

thread_local! {
    static IS_NAMED: Cell<bool> = const { Cell::new(false) };
}

pub fn is_named() -> bool {
    IS_NAMED.get()
}

/// What messages call the calling thread.
#[pyfunction]
pub fn name_this_thread(name: &str) {
    IS_NAMED.set(true);
    Thread::current().set_name(name);
}

/// Puts on the installed clock those of `threads`, given by native id and name, that are waiting.
#[pyfunction]
pub fn adopt_waiting_threads(py: Python<'_>, threads: Vec<(i32, String)>) {
    if let Some(scheduler) = installed::clock(py).map(|layer| layer.scheduler.clone()) {
        scheduler.adopt_waiting_threads(threads, without_the_gil);
    }
}
