//! The core's recorder and replayer, for `tickline._recording`.

pub mod hooks;
mod recorder;
mod replayer;
mod wire;

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tickline::recording::{Moment, Recording, Value};

use crate::errors::OrRaise;
pub use recorder::Recorder;
pub use replayer::Replayer;
use wire::Wire;

/// `source` is a recording's bytes, or its path.
fn open(source: &Bound<'_, PyAny>) -> PyResult<Recording> {
    match source.cast::<PyBytes>() {
        Ok(bytes) => Recording::from_bytes(bytes.as_bytes()),
        Err(_) => Recording::open(source.extract::<PathBuf>()?),
    }
    .or_raise(source.py())
}

#[pyfunction]
pub fn recorded_events(source: &Bound<'_, PyAny>) -> PyResult<Wire> {
    let history = open(source)?.history(None).or_raise(source.py())?;
    Ok(Wire(Value::list(
        history.timeline().iter().map(Moment::to_value),
    )))
}
