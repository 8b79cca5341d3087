//! The core's shared timeline, for `tickline._timeline` to build on.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use tickline::{Kind, ShareOptions, SharedTimeline, SpawnOptions};

use crate::advance::Advance;
use crate::clock::{Scheduler, manner};
use crate::errors::OrRaise;

#[pyclass(frozen, module = "tickline._native")]
pub struct Timeline(SharedTimeline);

/// What one program is started with.
#[pyclass(frozen, module = "tickline._native")]
pub struct Launch(tickline::shared::Launch);

#[pymethods]
impl Launch {
    fn env(&self) -> Vec<(OsString, OsString)> {
        self.0.env.clone()
    }
}

#[pymethods]
impl Timeline {
    #[new]
    fn new(py: Python<'_>, clock: &Scheduler, name: Option<&str>) -> PyResult<Self> {
        let timeline = match clock.0.kind() {
            Kind::Attached => clock.0.timeline(),
            _ => clock.0.share_with(&ShareOptions { name }),
        };
        timeline.map(Self).or_raise(py)
    }

    fn trace_to(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.0.directory().trace_to(&path).or_raise(py)
    }

    fn name(&self) -> String {
        self.0.name()
    }

    fn prepare(
        &self,
        py: Python<'_>,
        host: &str,
        preload: bool,
        ld_preload: OsString,
    ) -> PyResult<Launch> {
        let launch = self.0.prepare(SpawnOptions { host, preload }, &ld_preload);
        launch.map(Launch).or_raise(py)
    }

    #[staticmethod]
    fn check_program(
        py: Python<'_>,
        program: OsString,
        search_path: OsString,
        directory: PathBuf,
    ) -> PyResult<()> {
        tickline::shared::check_program(&program, Some(&search_path), Some(&directory)).or_raise(py)
    }

    fn spawned(&self, py: Python<'_>, launch: &Launch, pid: u32, program: &str) -> PyResult<()> {
        self.0.spawned(&launch.0, pid, program).or_raise(py)
    }

    fn begin_close(&self, is_async: bool) -> Option<Advance> {
        self.0.begin_close(manner(is_async)).map(Advance::new)
    }

    fn finish_close(&self) {
        self.0.finish_close();
    }
}

/// Says where the package keeps the preload library.
#[pyfunction]
pub fn set_preload_path(path: PathBuf) {
    tickline::shared::set_preload_path(path);
}
