//! The core's scheduler, for `tickline._clocks` to build on. Times here are nanoseconds.

use std::time::Duration;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict, PyInt};
use tickline::{Blocker, Class, Goal, Kind, Manner, TimerId, Waited, checked_time, time_after};

use crate::advance::Advance;
use crate::claim::Claim;
use crate::convert::{date_ns, span_ns};
use crate::errors::OrRaise;
use crate::wait::{Cause, Outcome, Wait};
use crate::wall::Wall;
use crate::{callback, installed, installing, runner};

type Given<'py> = Option<Bound<'py, PyAny>>;

#[pyclass(frozen, module = "tickline._native")]
pub struct Scheduler(pub tickline::Scheduler);

/// Blocks in `wait`, where Ctrl-C and the clock's notices can reach the thread.
pub fn block_on(
    py: Python<'_>,
    scheduler: &tickline::Scheduler,
    wait: impl Fn(&mut dyn Blocker) -> tickline::Result<Waited>,
) -> PyResult<()> {
    loop {
        let layer = installed::clock(py).filter(|layer| layer.scheduler.is(scheduler));
        let mut blocker = Wait::new(py, Cause::default())?;
        if let Some(layer) = &layer {
            blocker = blocker.on(layer);
        }
        if blocker.run(&wait)? != Outcome::Moved {
            return Ok(());
        }
        if !installed::is_installed(py, scheduler) && scheduler.kind() == Kind::Virtual {
            let message = "the clock that this thread slept on has been uninstalled".into();
            return Err(crate::errors::named(py, "StateError", message));
        }
    }
}

fn checked_seed(seed: &Bound<'_, PyAny>) -> PyResult<u64> {
    if !seed.is_instance_of::<PyInt>() {
        let message = format!("a seed must be a whole number, not {seed:?}");
        return Err(PyTypeError::new_err(message));
    }
    let message = || format!("a seed must be from 0 to 2**64 - 1, not {seed:?}");
    seed.extract().map_err(|_| PyValueError::new_err(message()))
}

#[pymethods]
impl Scheduler {
    #[staticmethod]
    pub fn new_virtual(
        py: Python<'_>,
        at: Given<'_>,
        seed: Given<'_>,
        limit: Given<'_>,
        stall_limit: Given<'_>,
    ) -> PyResult<Self> {
        let seed = seed.as_ref().map(checked_seed).transpose()?;
        let start_ns = at.as_ref().map(date_ns).transpose()?;
        let start_ns = checked_time(start_ns.unwrap_or_else(tickline::os::system_wall_ns));
        let scheduler = start_ns.and_then(tickline::Scheduler::new_virtual);
        let this = Self(scheduler.or_raise(py)?);
        seed.inspect(|&seed| this.0.set_seed(seed));
        if let Some(limit) = limit {
            let limit_ns = this.0.now_ns().saturating_add(span_ns(&limit)?);
            this.0.set_limit(Some(limit_ns));
        }
        if let Some(limit) = stall_limit.or(runner::stall_limit(py)?) {
            this.set_stall_limit(&limit)?;
        }
        Ok(this)
    }

    #[staticmethod]
    fn system() -> Self {
        Self(tickline::Scheduler::system())
    }

    #[staticmethod]
    fn attach(py: Python<'_>) -> PyResult<Self> {
        tickline::Scheduler::attach().map(Self).or_raise(py)
    }

    fn copy(&self, py: Python<'_>) -> PyResult<Self> {
        self.0.copy().map(Self).or_raise(py)
    }

    fn is_system(&self) -> bool {
        self.0.kind() == Kind::System
    }

    fn is_real_time(&self) -> bool {
        self.0.is_real_time()
    }

    fn now_ns(&self) -> i64 {
        self.0.now_ns()
    }

    fn now_for_arming_ns(&self) -> i64 {
        self.0.now_for_arming_ns()
    }

    fn wall_ns(&self) -> i128 {
        self.0.wall_ns()
    }

    fn seed(&self) -> u64 {
        self.0.seed()
    }

    fn next_deadline_ns(&self) -> Option<i64> {
        self.0.next_deadline_ns()
    }

    fn stall_limit_ns(&self) -> u128 {
        self.0.stall_limit().as_nanos()
    }

    fn set_stall_limit(&self, limit: &Bound<'_, PyAny>) -> PyResult<()> {
        let limit_ns = span_ns(limit)?;
        if limit_ns == 0 {
            let message = format!("a stall limit must be above zero, not {limit:?}");
            return Err(PyValueError::new_err(message));
        }
        self.0
            .set_stall_limit(Duration::from_nanos(limit_ns as u64));
        Ok(())
    }

    fn after_ns(&self, py: Python<'_>, duration_ns: i128) -> PyResult<i64> {
        time_after(self.0.now_ns(), duration_ns).or_raise(py)
    }

    fn arm(&self, py: Python<'_>, deadline_ns: i128, timer: Py<PyAny>) -> PyResult<u64> {
        let deadline_ns = checked_time(deadline_ns).or_raise(py)?;
        let id = self
            .0
            .arm(deadline_ns, Class::Ordinary, callback::timer(timer));
        id.map(|id| id.0).or_raise(py)
    }

    fn arm_every(&self, py: Python<'_>, period_ns: i64, timer: Py<PyAny>) -> PyResult<u64> {
        let id = self.0.arm_every(period_ns, callback::timer(timer));
        id.map(|id| id.0).or_raise(py)
    }

    fn cancel(&self, id: u64) -> bool {
        self.0.cancel(TimerId(id))
    }

    fn sleep_until(&self, py: Python<'_>, deadline_ns: i128) -> PyResult<()> {
        let deadline_ns = checked_time(deadline_ns).or_raise(py)?;
        block_on(py, &self.0, |blocker| {
            self.0.wait(Some(deadline_ns), blocker)
        })
    }

    fn fd(&self, py: Python<'_>) -> PyResult<i32> {
        self.0.fd().or_raise(py)
    }

    fn dispatch(&self, py: Python<'_>) -> PyResult<()> {
        callback::raising(|| self.0.dispatch())?.or_raise(py)
    }

    fn begin_to(
        &self,
        py: Python<'_>,
        time_ns: i128,
        leaps: bool,
        is_async: bool,
    ) -> PyResult<Advance> {
        let time_ns = checked_time(time_ns).or_raise(py)?;
        let goal = if leaps { Goal::Suspend } else { Goal::To }(time_ns);
        self.0
            .begin(goal, manner(is_async))
            .map(Advance::new)
            .or_raise(py)
    }

    fn begin_until(
        &self,
        py: Python<'_>,
        within_ns: Option<i64>,
        is_async: bool,
    ) -> PyResult<Advance> {
        let limit_ns = within_ns.and_then(|ns| self.0.now_ns().checked_add(ns));
        let advance = self.0.begin(Goal::Until { limit_ns }, manner(is_async));
        advance.map(Advance::new).or_raise(py)
    }

    fn wall(&self, py: Python<'_>, host: Option<&str>) -> PyResult<Wall> {
        let wall = self.0.wall(host).or_raise(py)?;
        Ok(Wall::new(self.0.clone(), wall))
    }

    fn own_wall(&self) -> Wall {
        Wall::new(self.0.clone(), self.0.own_wall())
    }

    fn hold(&self) -> Claim {
        self.0.hold().into()
    }

    fn count_as_running(&self, what: String) -> Claim {
        self.0.count_as_running(what).into()
    }

    fn install(&self, clock: &Bound<'_, PyAny>, skips: bool) -> PyResult<()> {
        installing::install(clock, &self.0, skips)
    }

    fn uninstall(&self, py: Python<'_>) -> PyResult<()> {
        installing::uninstall(py, &self.0)
    }

    fn capsule<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        crate::capsule::new(py, &self.0)
    }

    fn status<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (status, fields) = (self.0.status(), PyDict::new(py));
        let participants = status.participants.into_iter();
        let participants = participants.map(|p| {
            (
                p.pid,
                p.program,
                p.host,
                p.rank,
                p.has_joined,
                p.next_deadline_ns,
            )
        });
        fields.set_item("now_ns", status.now_ns)?;
        fields.set_item("next_deadline_ns", status.next_deadline_ns)?;
        fields.set_item("held_by", status.held_by)?;
        fields.set_item("ran_at_real_speed", status.ran_at_real_speed)?;
        fields.set_item("advancer_pid", status.advancer_pid)?;
        fields.set_item("participants", participants.collect::<Vec<_>>())?;
        Ok(fields)
    }
}

pub fn manner(is_async: bool) -> Manner {
    if is_async {
        Manner::Async
    } else {
        Manner::Sync
    }
}

/// The tick that follows the one planned for `planned_ns`, for a consumer that is at `now_ns`.
#[pyfunction]
pub fn next_tick_ns(planned_ns: i64, period_ns: std::num::NonZeroI64, now_ns: i64) -> Option<i64> {
    tickline_model::time::next_tick_ns(planned_ns, period_ns.get(), now_ns)
}

#[pyfunction]
pub fn format_date(time_ns: i128) -> String {
    tickline::text::format_date(time_ns)
}

#[pyfunction]
pub fn format_duration(duration_ns: i128) -> String {
    tickline::text::format_duration(duration_ns)
}

/// The stall limit, in seconds, for a test that is stopped after `timeout` seconds.
#[pyfunction]
pub fn stall_limit_under(timeout: Option<f64>) -> f64 {
    let timeout = timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    tickline::stall_limit_under(timeout).as_secs_f64()
}

/// Whether a timeline can be shared between processes on this platform.
#[pyfunction]
pub fn can_share() -> bool {
    tickline::can_share()
}
