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

/// For how many real seconds a response's body is gathered whole. After that it goes line by line.
#[pyfunction]
pub fn body_patience(content_type: &str, has_length: bool) -> f64 {
    use tickline::recording::http::{Framing, RESPONSE_PATIENCE};
    match Framing::of(content_type, has_length) {
        Framing::Stream => 0.0,
        Framing::Unknown => RESPONSE_PATIENCE.as_secs_f64(),
        Framing::Whole => f64::INFINITY,
    }
}
