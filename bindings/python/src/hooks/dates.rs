//! The builtins that read the date.

use std::sync::OnceLock;

use pyo3::exceptions::{PyOverflowError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};

use super::call::{Answer, Call};
use super::site::{Group, hook};
use crate::convert::{seconds, split};
use crate::installed;

pub fn bind(py: Python<'_>, group: &Group) -> PyResult<()> {
    let time = py.import("time")?;
    group.bind(&time, "time", hook!(time_in_seconds))?;
    group.bind(&time, "time_ns", hook!(time_in_ns))?;
    group.bind(&time, "gmtime", hook!(at_given_seconds))?;
    group.bind(&time, "localtime", hook!(at_given_seconds))?;
    group.bind(&time, "ctime", hook!(at_given_seconds))?;
    group.bind(&time, "asctime", hook!(at_given_fields::<0>))?;
    group.bind(&time, "strftime", hook!(at_given_fields::<1>))?;
    let module = py.import("_datetime")?;
    let (date, datetime) = (module.getattr("date")?, module.getattr("datetime")?);
    group.bind(&datetime, "now", hook!(now))?;
    group.bind(&datetime, "utcnow", hook!(utcnow))?;
    group.bind(&date, "today", hook!(today))
}

#[inline(always)]
fn time_in_seconds(call: Call<'_>) -> Answer<'_> {
    match installed::wall_ns(call.py)? {
        Some(wall_ns) => Ok(PyFloat::new(call.py, seconds(wall_ns)).into_any()),
        None => call.original(),
    }
}

fn time_in_ns(call: Call<'_>) -> Answer<'_> {
    match installed::wall_ns(call.py)? {
        Some(wall_ns) => crate::convert::integer(call.py, wall_ns),
        None => call.original(),
    }
}

/// For a function whose one argument is a timestamp that defaults to now.
fn at_given_seconds(call: Call<'_>) -> Answer<'_> {
    let wants_now = call.count() <= 1 && call.argument(0).is_none_or(|given| given.is_none());
    if wants_now && let Some(wall_ns) = installed::wall_ns(call.py)? {
        return call.original_with(&[&split(wall_ns).0.into_bound_py_any(call.py)?]);
    }
    call.original()
}

/// For a function whose argument at `POSITION` is a time tuple that defaults to the local time.
fn at_given_fields<const POSITION: usize>(call: Call<'_>) -> Answer<'_> {
    if call.count() == POSITION
        && let Some(wall_ns) = installed::wall_ns(call.py)?
    {
        let fields = broken_down(call.py, "localtime", split(wall_ns).0)?;
        return match call.argument(0) {
            Some(format) => call.original_with(&[&format, &fields]),
            None => call.original_with(&[&fields]),
        };
    }
    call.original()
}

fn broken_down<'py>(py: Python<'py>, function: &str, whole_seconds: i64) -> Answer<'py> {
    py.import("time")?.call_method1(function, (whole_seconds,))
}

fn now(call: Call<'_>) -> Answer<'_> {
    if let Some([zone]) = call.parameters(["tz"])?
        && let Some(wall_ns) = installed::wall_ns(call.py)?
    {
        let zone = zone.filter(|zone| !zone.is_none());
        return datetime_at(&call.receiver(), wall_ns, zone);
    }
    call.original()
}

fn utcnow(call: Call<'_>) -> Answer<'_> {
    // The original gives the deprecation warning, on the versions that have one.
    let real = call.original()?;
    match installed::wall_ns(call.py)? {
        Some(wall_ns) => datetime_from_fields(&call.receiver(), "gmtime", wall_ns),
        None => Ok(real),
    }
}

fn today(call: Call<'_>) -> Answer<'_> {
    let Some(wall_ns) = installed::wall_ns(call.py)? else {
        return call.original();
    };
    let class = call.receiver();
    if class.hasattr(intern!(call.py, "utcnow"))? {
        return datetime_at(&class, wall_ns, None);
    }
    class.call_method1(intern!(call.py, "fromtimestamp"), (split(wall_ns).0,))
}

/// What `class.now(zone)` gives when the wall reads `wall_ns`.
fn datetime_at<'py>(
    class: &Bound<'py, PyAny>,
    wall_ns: i128,
    zone: Option<Bound<'py, PyAny>>,
) -> Answer<'py> {
    /// Up to here, a float holds a timestamp to within half a microsecond.
    const EXACT_SECONDS: u64 = 1 << 33;
    let py = class.py();
    let (whole_seconds, nanoseconds) = split(wall_ns);
    let microseconds = nanoseconds / 1000;
    let from_timestamp: &Bound<'_, PyString> = intern!(py, "fromtimestamp");
    if whole_seconds.unsigned_abs() < EXACT_SECONDS {
        let timestamp = whole_seconds as f64 + f64::from(microseconds) / 1e6;
        return match zone {
            None => class.call_method1(from_timestamp, (timestamp,)),
            Some(zone) => class.call_method1(from_timestamp, (timestamp, zone)),
        };
    }
    match class.call_method1(from_timestamp, (whole_seconds, &zone)) {
        Ok(whole) => {
            let fraction = PyDict::new(py);
            fraction.set_item("microsecond", microseconds)?;
            whole.call_method("replace", (), Some(&fraction))
        }
        // To find a repeated hour it looks a day back, which the first day of year 1 cannot bear.
        Err(error)
            if zone.is_none()
                && (error.is_instance_of::<PyValueError>(py)
                    || error.is_instance_of::<PyOverflowError>(py)) =>
        {
            datetime_from_fields(class, "localtime", wall_ns)
        }
        Err(error) => Err(error),
    }
}

fn datetime_from_fields<'py>(
    class: &Bound<'py, PyAny>,
    function: &str,
    wall_ns: i128,
) -> Answer<'py> {
    let py = class.py();
    let (whole_seconds, nanoseconds) = split(wall_ns);
    let fields = broken_down(py, function, whole_seconds)?.cast_into::<PyTuple>()?;
    let mut arguments: Vec<_> = fields.iter().take(6).collect();
    arguments.push((nanoseconds / 1000).into_bound_py_any(py)?);
    class.call1(PyTuple::new(py, arguments)?)
}

/// Clears the last timestamps that `uuid` keeps. It never stamps earlier than those, so they would
/// carry one date's stamps over to the next.
pub fn forget_uuid_stamps(py: Python<'_>) -> PyResult<()> {
    let Some(uuid) = crate::modules::loaded(intern!(py, "uuid"))? else {
        return Ok(());
    };
    let names = uuid.dict();
    let stamps = [
        intern!(py, "_last_timestamp"),
        intern!(py, "_last_timestamp_v6"),
        intern!(py, "_last_timestamp_v7"),
    ];
    static COUNT: OnceLock<usize> = OnceLock::new();
    let count = *COUNT.get_or_init(|| if py.version_info() < (3, 14) { 1 } else { 3 });
    for stamp in &stamps[..count] {
        if names.get_item(stamp)?.is_some_and(|last| !last.is_none()) {
            names.set_item(stamp, py.None())?;
        }
    }
    Ok(())
}
