//! The recorder. Each verb takes the lane, which is the thread's name in the recording.

use std::path::PathBuf;

use pyo3::prelude::*;
use tickline::recording::{self, Due, Event, RecordOptions, Redaction};

use super::wire::Wire;
use crate::errors::OrRaise;

#[pyclass(frozen, module = "tickline._native")]
pub struct Recorder(recording::Recorder);

#[pymethods]
impl Recorder {
    /// With no rules, nothing is redacted.
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        rules: Option<Vec<(String, String)>>,
        about: Wire,
    ) -> PyResult<Self> {
        let redaction = rules.map_or(Ok(Redaction::off()), |rules| {
            let add = |all: Redaction, (option, text): &(String, String)| all.rule(option, text);
            rules.iter().try_fold(Redaction::default(), add)
        });
        let options = RecordOptions {
            redaction: redaction.or_raise(py)?,
            about: about.0,
            ..RecordOptions::default()
        };
        Ok(Self(recording::Recorder::create_or_report(path, options)))
    }

    fn read(&self, lane: &str, source: String, value: Wire) {
        self.0.record_on(
            lane,
            Event::Read {
                source,
                value: value.0,
            },
        );
    }

    fn draw(&self, lane: &str, source: String, value: Wire) {
        self.0.record_on(
            lane,
            Event::Draw {
                source,
                value: value.0,
            },
        );
    }

    fn arm(&self, lane: &str, name: String, delay_ns: i64) -> u64 {
        self.0.record_on(
            lane,
            Event::Arm {
                name,
                due: Due::After(delay_ns),
            },
        )
    }

    fn fire(&self, lane: &str, timer: u64) {
        self.0.record_on(
            lane,
            Event::Fire {
                timer,
                deadline_ns: None,
            },
        );
    }

    fn cancel(&self, lane: &str, id: u64) {
        self.0.record_on(lane, Event::Cancel { id });
    }

    fn call(
        &self,
        lane: &str,
        kind: String,
        name: String,
        arguments: Wire,
        parameters: Vec<String>,
    ) -> u64 {
        let Wire(mut arguments) = arguments;
        self.0.redact_parameters(&parameters, &mut arguments);
        self.0.record_on(
            lane,
            Event::Call {
                kind,
                name,
                arguments,
            },
        )
    }

    fn complete(&self, lane: &str, call: u64, is_ok: bool, value: Wire) {
        let outcome = if is_ok { Ok(value.0) } else { Err(value.0) };
        self.0.record_on(lane, Event::Complete { call, outcome });
    }

    fn fail(&self, why: &str) {
        self.0.fail(why);
    }

    /// An error has been reported already.
    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        self.0.finish().map(drop).or_raise(py)
    }
}
