//! The replayer.

use std::time::Duration;

use pyo3::prelude::*;
use tickline::recording::{self, Due, Turn, Value};

use super::wire::Wire;
use crate::errors::OrRaise;

#[pyclass(frozen, module = "tickline._native")]
pub struct Replayer(recording::Replayer);

impl Replayer {
    /// Raises a divergence with its parts.
    fn checked<T>(&self, py: Python<'_>, result: tickline::Result<T>) -> PyResult<T> {
        result.or_raise(py).or_else(|error| {
            if let Some(found) = self.0.divergence() {
                let raised = error.value(py);
                raised.setattr("sequence", found.sequence)?;
                raised.setattr("expected", found.expected)?;
                raised.setattr("actual", found.actual)?;
            }
            Err(error)
        })
    }
}

#[pymethods]
impl Replayer {
    #[new]
    fn new(source: &Bound<'_, PyAny>, stall_limit_ns: Option<u64>) -> PyResult<Self> {
        let replayer = recording::Replayer::new(&super::open(source)?);
        if let Some(limit_ns) = stall_limit_ns {
            replayer.set_stall_limit(Duration::from_nanos(limit_ns));
        }
        Ok(Self(replayer))
    }

    fn read(&self, py: Python<'_>, source: &str) -> PyResult<Wire> {
        self.checked(py, self.0.read(source).map(Wire))
    }

    fn draw(&self, py: Python<'_>, source: &str) -> PyResult<Wire> {
        self.checked(py, self.0.draw(source).map(Wire))
    }

    fn draw_bytes(&self, py: Python<'_>, source: &str, length: usize) -> PyResult<Vec<u8>> {
        self.checked(py, self.0.draw_bytes(source, length))
    }

    fn arm(&self, py: Python<'_>, name: &str, delay_ns: i64) -> PyResult<u64> {
        self.checked(py, self.0.arm(name, Due::After(delay_ns)))
    }

    fn cancel(&self, py: Python<'_>, id: u64) -> PyResult<()> {
        self.checked(py, self.0.cancel(id))
    }

    fn call(&self, py: Python<'_>, kind: &str, name: &str, arguments: Wire) -> PyResult<u64> {
        self.checked(py, self.0.call(kind, name, arguments.0))
    }

    /// Whether a blocking call succeeded, and its result or error.
    fn outcome(&self, py: Python<'_>, call: u64) -> PyResult<(bool, Wire)> {
        self.checked(py, self.0.outcome(call)).map(split)
    }

    /// The next event's lane, and the timer or call that it ends. `None` at the end.
    fn next(&self, py: Python<'_>) -> PyResult<Option<(String, Option<u64>)>> {
        let next = self
            .0
            .peek(|next| next.map(|next| (next.host.clone(), next.event.subject())));
        self.checked(py, next)
    }

    /// Whether the next event is the outcome of `call`, in a wrapper of the type `marker`.
    fn ends_next_as(&self, py: Python<'_>, call: u64, marker: &str) -> PyResult<bool> {
        self.checked(py, self.0.ends_next_as(call, marker))
    }

    /// A timer or call and its outcome, or else how many seconds to leave the program alone.
    fn turn(&self, py: Python<'_>) -> PyResult<(Option<u64>, (bool, Wire), f64)> {
        let nothing = || split(Ok(Value::Null));
        Ok(match self.checked(py, self.0.turn())? {
            Turn::Fire { timer, .. } => (Some(timer), nothing(), 0.0),
            Turn::Complete { call, outcome } => (Some(call), split(outcome), 0.0),
            Turn::Input { name, .. } => {
                return self
                    .diverge(py, &format!("nothing to take the input {name:?}"))
                    .map(|()| (None, nothing(), 0.0));
            }
            // The reads that a fault changed are in the recording.
            Turn::Fault { .. } => (None, nothing(), 0.0),
            Turn::Wait(pause) => (None, nothing(), pause.as_secs_f64()),
            Turn::End => (None, nothing(), self.linger(py)?),
        })
    }

    /// How many seconds to wait for another thread.
    fn linger(&self, py: Python<'_>) -> PyResult<f64> {
        self.checked(py, self.0.linger())
            .map(|pause| pause.as_secs_f64())
    }

    /// Always raises.
    fn diverge(&self, py: Python<'_>, actual: &str) -> PyResult<()> {
        self.checked(py, Err(self.0.diverge(actual)))
    }

    /// Raises if the replay has failed.
    fn check(&self, py: Python<'_>) -> PyResult<()> {
        self.checked(py, self.0.failure().map_or(Ok(()), Err))
    }

    /// Gives the events at which the program was handed a redacted value.
    fn finish(&self, py: Python<'_>) -> PyResult<Vec<u64>> {
        self.checked(py, self.0.finish()).map(|done| done.redacted)
    }
}

fn split(outcome: recording::Outcome) -> (bool, Wire) {
    let is_ok = outcome.is_ok();
    let (Ok(value) | Err(value)) = outcome;
    (is_ok, Wire(value))
}
