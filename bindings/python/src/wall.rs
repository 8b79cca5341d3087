//! One host's wall: its faults, and waits for a date on it.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use tickline::wall::{Fault, Jitter};
use tickline::{HostWall, Scheduler};

use crate::clock::block_on;
use crate::convert::{date_ns, signed_ns};
use crate::errors::OrRaise;

type Given<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, module = "tickline._native")]
pub struct Wall {
    pub scheduler: Scheduler,
    pub wall: HostWall,
}

fn optional_ns(duration: Option<Given<'_>>) -> PyResult<Option<i128>> {
    duration.as_ref().map(signed_ns).transpose()
}

impl Wall {
    pub fn new(scheduler: Scheduler, wall: HostWall) -> Self {
        Self { scheduler, wall }
    }

    fn apply(&self, py: Python<'_>, fault: Fault, undo_after: Option<Given<'_>>) -> PyResult<()> {
        let fault = fault.undo_after(optional_ns(undo_after)?);
        self.wall.apply(&fault).or_raise(py)
    }
}

#[pymethods]
impl Wall {
    fn now_ns(&self) -> i128 {
        self.wall.now_ns()
    }

    fn jump(
        &self,
        by: Given<'_>,
        slew: Option<Given<'_>>,
        undo_after: Option<Given<'_>>,
    ) -> PyResult<()> {
        self.apply(
            by.py(),
            Fault::jump(signed_ns(&by)?).slew(optional_ns(slew)?),
            undo_after,
        )
    }

    fn set(
        &self,
        to: Given<'_>,
        slew: Option<Given<'_>>,
        undo_after: Option<Given<'_>>,
    ) -> PyResult<()> {
        self.apply(
            to.py(),
            Fault::set(date_ns(&to)?).slew(optional_ns(slew)?),
            undo_after,
        )
    }

    fn drift(&self, rate: Given<'_>, undo_after: Option<Given<'_>>) -> PyResult<()> {
        let fault = match rate.cast::<PyString>() {
            Ok(text) => Fault::drift_text(&text.to_cow()?),
            Err(_) => Fault::drift(rate.extract()?),
        };
        self.apply(rate.py(), fault.or_raise(rate.py())?, undo_after)
    }

    fn jitter(
        &self,
        choices: Given<'_>,
        every: Option<Given<'_>>,
        seed: Option<u64>,
        undo_after: Option<Given<'_>>,
    ) -> PyResult<()> {
        let py = choices.py();
        if choices.is_none() || choices.eq("off")? {
            return self.apply(py, Fault::jitter_off(), undo_after);
        }
        let no_period = || PyValueError::new_err("a jitter needs a period, such as every='5m'");
        let period_ns = optional_ns(every)?.ok_or_else(no_period)?;
        let jitter = match choices.cast::<PyString>() {
            Ok(text) => Jitter::parse(&text.to_cow()?, period_ns),
            Err(_) => Jitter::new(choices.extract::<Vec<(i128, i128, u32)>>()?, period_ns),
        };
        self.apply(
            py,
            Fault::jitter(jitter.or_raise(py)?.seed(seed)),
            undo_after,
        )
    }

    fn leap(&self, py: Python<'_>, kind: &str) -> PyResult<()> {
        self.apply(py, Fault::leap(kind.parse().or_raise(py)?), None)
    }

    fn reset(&self, py: Python<'_>) -> PyResult<()> {
        self.apply(py, Fault::reset(), None)
    }

    fn apply_text(&self, py: Python<'_>, fault: &str) -> PyResult<()> {
        self.wall.apply(&fault.parse().or_raise(py)?).or_raise(py)
    }

    fn arm(&self, py: Python<'_>, wall_ns: i128, timer: Py<PyAny>) -> PyResult<u64> {
        let id = self.wall.arm(wall_ns, crate::callback::timer(timer));
        id.map(|id| id.0).or_raise(py)
    }

    fn sleep_until(&self, py: Python<'_>, wall_ns: i128) -> PyResult<()> {
        block_on(py, &self.scheduler, |blocker| {
            self.wall.wait_until(wall_ns, blocker)
        })
    }
}
