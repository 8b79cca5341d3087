//! Carries out the core's steps: to the end for a synchronous advance, or one by one for a task.

use std::cell::Cell;
use std::time::Duration;

use pyo3::prelude::*;
use tickline::{Own, OwnSockets, Step};

use crate::callback;
use crate::errors::{self, OrRaise};
use crate::gil_cell::GilCell;
use crate::wait::{self, without_the_gil};

#[pyclass(frozen, module = "tickline._native")]
pub struct Advance(GilCell<Cell<Option<tickline::Advance>>>);

impl Advance {
    pub fn new(mut advance: tickline::Advance) -> Self {
        advance.set_interpreter_lock(without_the_gil);
        Self(GilCell::new(Cell::new(Some(advance))))
    }

    fn take(&self, py: Python<'_>) -> PyResult<tickline::Advance> {
        let ended = || errors::named(py, "StateError", "the advance has ended".into());
        self.0.get(py).take().ok_or_else(ended)
    }
}

fn step(py: Python<'_>, advance: &mut tickline::Advance, own: Own<'_>) -> PyResult<Step> {
    py.check_signals()?;
    callback::raising(|| advance.step_with(own))?.or_raise(py)
}

#[pymethods]
impl Advance {
    /// Steps to the end, or until `holds()` is true.
    fn finish(&self, py: Python<'_>, holds: Option<Bound<'_, PyAny>>) -> PyResult<()> {
        let mut advance = self.take(py)?;
        loop {
            match (step(py, &mut advance, Own::Idle)?, &holds) {
                (Step::Wait(pause), _) => py.detach(|| tickline::os::sleep(pause)),
                (Step::Check, Some(holds)) if holds.call0()?.is_truthy()? => return Ok(()),
                (Step::Done, _) => return Ok(()),
                _ => {}
            }
        }
    }

    /// One step for an event loop, which then settles. Gives "settle", "check" or "done".
    ///
    /// A pause ends early when the loop's `selector` is ready.
    fn step(
        &self,
        py: Python<'_>,
        is_idle: bool,
        selector: i32,
        has_sockets: bool,
    ) -> PyResult<&'static str> {
        let mut advance = self.take(py)?;
        if has_sockets {
            advance.watch_sockets(OwnSockets::All);
        }
        let own = if is_idle {
            Own::Idle
        } else {
            Own::Running("a task beside the advancing one")
        };
        let step = step(py, &mut advance, own)?;
        self.0.get(py).set(Some(advance));
        match step {
            Step::Check => return Ok("check"),
            Step::Done => return Ok("done"),
            Step::Wait(Duration::ZERO) => py.detach(|| tickline::os::sleep(Duration::ZERO)),
            Step::Wait(pause) if is_idle => {
                py.detach(|| wait::poll(&[(selector, libc::POLLIN)], None, Some(pause)));
            }
            _ => {}
        }
        Ok("settle")
    }

    /// Ends the advance where it is.
    fn close(&self, py: Python<'_>) {
        self.0.get(py).take();
    }
}
