//! Python's durations and dates, as nanoseconds and back.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyInt, PyString, PyType};
use pyo3::{IntoPyObjectExt, intern};
use tickline::text::{parse_date, parse_duration};

use crate::errors::OrRaise;

pub const SECOND_NS: i64 = 1_000_000_000;
/// Far past year 9999, and small enough that no sum of such times overflows.
const MOST_SECONDS: f64 = 1e15;

/// Whole seconds, rounded down, and the nanoseconds left over.
#[inline(always)]
pub fn split(time_ns: i128) -> (i64, u32) {
    // Dividing 128 bits costs as much as all the rest of `time.time()`.
    if let Ok(ns) = i64::try_from(time_ns) {
        return (ns.div_euclid(SECOND_NS), ns.rem_euclid(SECOND_NS) as u32);
    }
    let second_ns = i128::from(SECOND_NS);
    (
        time_ns.div_euclid(second_ns) as i64,
        time_ns.rem_euclid(second_ns) as u32,
    )
}

#[inline(always)]
pub fn seconds(time_ns: i128) -> f64 {
    // From 2004 on, a float is so coarse that multiplying rounds as dividing does, and is quicker.
    if let Ok(ns @ 1_073_741_824_000_000_000..) = u64::try_from(time_ns) {
        let second_ns = SECOND_NS as u64;
        return (ns / second_ns) as i64 as f64 + f64::from((ns % second_ns) as u32) * 1e-9;
    }
    let (whole, nanoseconds) = split(time_ns);
    whole as f64 + f64::from(nanoseconds) / 1e9
}

#[inline]
pub fn integer(py: Python<'_>, value: i128) -> PyResult<Bound<'_, PyAny>> {
    match i64::try_from(value) {
        Ok(small) => small.into_bound_py_any(py),
        Err(_) => value.into_bound_py_any(py),
    }
}

/// The nearest nanosecond to `seconds`. `None` if that is not finite, or is absurdly far.
///
/// A large float cannot tell nanoseconds apart, so whole microseconds win where they fit: the
/// timestamp written as 1577836800.123456 is not read as 1577836800.123455954.
#[inline]
pub fn nanoseconds(seconds: f64) -> Option<i128> {
    (seconds.abs() < MOST_SECONDS).then(|| {
        let whole = seconds as i64;
        let fraction = seconds - whole as f64;
        let nearest = |scale: f64| (fraction * scale + 0.5f64.copysign(fraction)) as i64;
        let microseconds = nearest(1e6);
        let fraction_ns = match whole as f64 + microseconds as f64 / 1e6 == seconds {
            true => microseconds * 1000,
            false => nearest(1e9),
        };
        i128::from(whole) * i128::from(SECOND_NS) + i128::from(fraction_ns)
    })
}

pub fn is_true(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    value.is_truthy()
}

/// `value` as seconds, if it is a number.
fn number_ns(value: &Bound<'_, PyAny>) -> PyResult<Option<i128>> {
    if value.is_exact_instance_of::<PyInt>()
        && let Ok(seconds) = value.extract::<u32>()
    {
        return Ok(Some(i128::from(seconds) * i128::from(SECOND_NS)));
    }
    let seconds = match value.extract::<f64>() {
        Ok(seconds) => seconds,
        Err(_) if value.is_instance_of::<PyInt>() => f64::INFINITY,
        Err(_) => return Ok(None),
    };
    let out_of_range = || PyValueError::new_err(format!("{value:?} seconds is out of range"));
    nanoseconds(seconds).map(Some).ok_or_else(out_of_range)
}

/// A duration of either sign, from seconds, a timedelta or text.
#[pyfunction]
pub fn signed_ns(duration: &Bound<'_, PyAny>) -> PyResult<i128> {
    static TIMEDELTA: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let py = duration.py();
    if !duration.is_exact_instance_of::<PyFloat>() && !duration.is_exact_instance_of::<PyInt>() {
        if let Ok(text) = duration.cast::<PyString>() {
            return parse_duration(&text.to_cow()?).or_raise(py);
        }
        if duration.is_instance(TIMEDELTA.import(py, "_datetime", "timedelta")?)? {
            let part = |name| duration.getattr(name)?.extract::<i64>().map(i128::from);
            let seconds = part(intern!(py, "days"))? * 86_400 + part(intern!(py, "seconds"))?;
            return Ok(seconds * i128::from(SECOND_NS) + part(intern!(py, "microseconds"))? * 1000);
        }
    }
    number_ns(duration)?.ok_or_else(|| {
        PyTypeError::new_err(format!(
            "{duration:?} is not a duration: give seconds, a timedelta, or text such as '90s'"
        ))
    })
}

/// As [`signed_ns`], for what cannot be negative.
#[pyfunction]
pub fn span_ns(duration: &Bound<'_, PyAny>) -> PyResult<i64> {
    let span_ns = i64::try_from(signed_ns(duration)?).ok();
    span_ns.filter(|&ns| ns >= 0).ok_or_else(|| {
        PyValueError::new_err(format!(
            "the duration {duration:?} is out of range: it must be from 0 to 292 years"
        ))
    })
}

/// The short way for a `datetime` in the years where a float holds each of its microseconds.
fn plain_datetime_ns(date: &Bound<'_, PyAny>) -> Option<i128> {
    static DATETIME: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    const EXACT_SECONDS: f64 = 8e9;
    let py = date.py();
    let class = DATETIME.import(py, "_datetime", "datetime").ok()?;
    let timestamp = date.is_exact_instance(class).then(|| {
        let timestamp = date.call_method0(intern!(py, "timestamp"));
        timestamp.and_then(|timestamp| timestamp.extract::<f64>())
    });
    nanoseconds(timestamp?.ok().filter(|t| t.abs() < EXACT_SECONDS)?)
}

/// A date, from a timestamp in seconds, a date object or text. With no zone, it is local.
#[pyfunction]
pub fn date_ns(date: &Bound<'_, PyAny>) -> PyResult<i128> {
    static OBJECT_NS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = date.py();
    if let Ok(text) = date.cast::<PyString>() {
        return parse_date(&text.to_cow()?).or_raise(py);
    }
    if let Some(time_ns) = plain_datetime_ns(date) {
        return Ok(time_ns);
    }
    match number_ns(date)? {
        Some(time_ns) => Ok(time_ns),
        None => OBJECT_NS
            .import(py, "tickline._dates", "object_ns")?
            .call1((date,))?
            .extract(),
    }
}
