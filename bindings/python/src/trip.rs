//! A date that stands in for the wall, for `travel` and `freeze_time`. Now is left alone.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use pyo3::prelude::*;

use crate::gil_cell::GilCell;
use crate::hooks::dates::forget_uuid_stamps;
use crate::{installed, monotonic};

#[derive(Default)]
pub struct Date {
    wall_ns: Cell<i128>,
    ticks: Cell<bool>,
    /// The monotonic time at which a ticking date read `wall_ns`. `None` until its first reading.
    since_ns: Cell<Option<i128>>,
    /// Added after each reading.
    step_ns: Cell<i128>,
    /// Says whether the code that reads the date is to see through this trip.
    pub is_ignored: OnceCell<Py<PyAny>>,
}

impl Date {
    #[inline(always)]
    pub fn read_ns(&self, py: Python<'_>) -> i128 {
        let wall_ns = self.wall_ns.get();
        if !self.ticks.get() {
            self.wall_ns.set(wall_ns + self.step_ns.get());
            return wall_ns;
        }
        let now_ns = monotonic::now_ns(py);
        let Some(since_ns) = self.since_ns.get() else {
            self.since_ns.set(Some(now_ns));
            return wall_ns;
        };
        now_ns + (wall_ns - since_ns)
    }
}

#[pyclass(frozen, subclass, module = "tickline._native")]
pub struct Trip(GilCell<Rc<Date>>);

#[pymethods]
impl Trip {
    #[new]
    fn new(wall_ns: &Bound<'_, PyAny>, ticks: &Bound<'_, PyAny>) -> PyResult<Self> {
        let narrow = wall_ns.extract::<i64>().map(i128::from);
        Ok(Self(GilCell::new(Rc::new(Date {
            wall_ns: narrow.or_else(|_| wall_ns.extract())?.into(),
            ticks: ticks.is_truthy()?.into(),
            ..Date::default()
        }))))
    }

    /// The date, in nanoseconds since the epoch.
    fn time_ns(&self, py: Python<'_>) -> i128 {
        self.0.get(py).read_ns(py)
    }

    fn _peek_ns(&self, py: Python<'_>) -> i128 {
        let date = self.0.get(py);
        match date.ticks.get() {
            true => date.read_ns(py),
            false => date.wall_ns.get(),
        }
    }

    #[pyo3(signature = (is_ignored=None))]
    pub fn _begin(&self, py: Python<'_>, is_ignored: Option<Py<PyAny>>) -> PyResult<()> {
        let date = self.0.get(py);
        is_ignored.map(|test| date.is_ignored.set(test));
        installed::begin_trip(py, date.clone())
    }

    pub fn _end(&self, py: Python<'_>) -> PyResult<()> {
        installed::end_trip(py, self.0.get(py))
    }

    fn _is_open(&self, py: Python<'_>) -> bool {
        Rc::strong_count(self.0.get(py)) > 1
    }

    fn _set(&self, py: Python<'_>, wall_ns: i128, ticks: Option<Bound<'_, PyAny>>) -> PyResult<()> {
        let date = self.0.get(py);
        if let Some(ticks) = ticks {
            date.ticks.set(ticks.is_truthy()?);
        }
        date.wall_ns.set(wall_ns);
        date.since_ns.set(None);
        forget_uuid_stamps(py)
    }

    fn _shift(&self, py: Python<'_>, by_ns: i128) -> PyResult<()> {
        self.0.get(py).wall_ns.update(|wall_ns| wall_ns + by_ns);
        forget_uuid_stamps(py)
    }

    #[getter(_step_ns)]
    fn step_ns(&self, py: Python<'_>) -> i128 {
        self.0.get(py).step_ns.get()
    }

    #[setter(_step_ns)]
    fn set_step_ns(&self, py: Python<'_>, step_ns: i128) {
        self.0.get(py).step_ns.set(step_ns);
    }
}
