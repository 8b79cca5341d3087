//! Entering and leaving a `travel` block, which a suite does once a test or more.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyInt, PyString};

use crate::convert::signed_ns;
use crate::errors;
use crate::trip::Trip;

/// The names that it needs from the package's Python modules.
struct Package {
    root: Py<PyModule>,
    zones: Py<PyModule>,
    open_zones: Py<PyAny>,
    resolve: Py<PyAny>,
    traveller: Py<PyAny>,
    mixed_mode: Py<PyAny>,
    epoch: Py<PyAny>,
    epoch_in_utc: Py<PyAny>,
}

fn package(py: Python<'_>) -> PyResult<&Package> {
    static PACKAGE: PyOnceLock<Package> = PyOnceLock::new();
    PACKAGE.get_or_try_init(py, || {
        let travel = py.import("tickline._travel")?;
        let dates = py.import("tickline._dates")?;
        let zones = py.import("tickline._zones")?;
        Ok(Package {
            root: py.import("tickline")?.unbind(),
            open_zones: zones.getattr("settings")?.unbind(),
            zones: zones.unbind(),
            resolve: travel.getattr("resolve")?.unbind(),
            traveller: travel.getattr("Traveller")?.unbind(),
            mixed_mode: travel.getattr("NaiveMode")?.getattr("MIXED")?.unbind(),
            epoch: dates.getattr("EPOCH")?.unbind(),
            epoch_in_utc: dates.getattr("_EPOCH_IN_UTC")?.unbind(),
        })
    })
}

/// The wall at `destination`, and the setting of TZ if it names a zone.
fn resolve(destination: &Bound<'_, PyAny>) -> PyResult<(i128, Option<String>)> {
    let (py, package) = (destination.py(), package(destination.py())?);
    if destination.is_exact_instance_of::<PyFloat>() || destination.is_exact_instance_of::<PyInt>()
    {
        return Ok((signed_ns(destination)?, None));
    }
    let epoch = package.epoch.bind(py);
    if destination.get_type_ptr() == epoch.get_type_ptr()
        && destination.getattr(intern!(py, "tzinfo"))?.is_none()
        && package
            .root
            .getattr(py, intern!(py, "naive_mode"))?
            .is(&package.mixed_mode)
    {
        return Ok((signed_ns(&destination.sub(epoch)?)?, None));
    }
    // Text with an offset means the same in every mode, and names no zone.
    if destination.is_exact_instance_of::<PyString>()
        && let Ok(moment) = epoch
            .get_type()
            .call_method1(intern!(py, "fromisoformat"), (destination,))
        && !moment.getattr(intern!(py, "tzinfo"))?.is_none()
    {
        return Ok((signed_ns(&moment.sub(&package.epoch_in_utc)?)?, None));
    }
    package.resolve.bind(py).call1((destination,))?.extract()
}

#[pyclass(subclass, module = "tickline._native")]
pub struct Journey {
    wall_ns: i128,
    zone: Option<String>,
    #[pyo3(get, set)]
    tick: bool,
    open: Vec<Py<Trip>>,
}

#[pymethods]
impl Journey {
    #[new]
    #[pyo3(signature = (destination, *, tick=true))]
    fn new(
        destination: &Bound<'_, PyAny>,
        #[pyo3(from_py_with = crate::convert::is_true)] tick: bool,
    ) -> PyResult<Self> {
        let (wall_ns, zone) = resolve(destination)?;
        Ok(Self {
            wall_ns,
            zone,
            tick,
            open: Vec::new(),
        })
    }

    /// Moves the date until `stop`.
    fn start<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, Trip>> {
        let (py, package) = (this.py(), package(this.py())?);
        let journey = this.borrow();
        let (wall_ns, tick, zone) = (journey.wall_ns, journey.tick, journey.zone.clone());
        drop(journey);
        let given = (crate::convert::integer(py, wall_ns)?, tick);
        let trip = package
            .traveller
            .bind(py)
            .call1(given)?
            .cast_into::<Trip>()?;
        trip.get()._begin(py, None)?;
        this.borrow_mut().open.push(trip.clone().unbind());
        if let Some(zone) = zone {
            let entered = package
                .zones
                .call_method1(py, intern!(py, "enter"), (&trip, zone));
            entered.inspect_err(|_| drop(Self::stop(this)))?;
        }
        Ok(trip)
    }

    /// Undoes the latest `start`.
    fn stop(this: &Bound<'_, Self>) -> PyResult<()> {
        let (py, package) = (this.py(), package(this.py())?);
        let Some(trip) = this.borrow_mut().open.pop() else {
            return Err(errors::named(
                py,
                "StateError",
                "this travel has not been started".into(),
            ));
        };
        trip.get()._end(py)?;
        if package.open_zones.is_truthy(py)? {
            package
                .zones
                .call_method1(py, intern!(py, "leave"), (trip,))?;
        }
        Ok(())
    }

    fn __enter__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, Trip>> {
        Self::start(this)
    }

    #[pyo3(signature = (_kind, _error, _traceback, /))]
    fn __exit__(
        this: &Bound<'_, Self>,
        _kind: &Bound<'_, PyAny>,
        _error: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        Self::stop(this)
    }

    /// A copy that is not open, so that overlapping calls each end their own trip.
    fn _fresh(&self) -> Self {
        Self {
            zone: self.zone.clone(),
            open: Vec::new(),
            ..*self
        }
    }
}
