//! The builtins that read elapsed time, and `time.sleep`.

use std::cell::RefCell;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyFloat;

use super::call::{Answer, Call};
use super::site::{Group, hook, original};
use crate::convert::{integer, seconds};
use crate::gil_cell::GilCell;
use crate::real_time::is_off_the_clock;
use crate::wait::{self, Cause, Outcome};
use crate::{installed, monotonic, recording};

const SECONDS: bool = false;
const NS: bool = true;

#[cfg(target_os = "linux")]
const DATE_CLOCKS: [libc::clockid_t; 3] = [
    libc::CLOCK_REALTIME,
    libc::CLOCK_REALTIME_COARSE,
    libc::CLOCK_TAI,
];
#[cfg(not(target_os = "linux"))]
const DATE_CLOCKS: [libc::clockid_t; 1] = [libc::CLOCK_REALTIME];
#[cfg(target_os = "linux")]
const ELAPSED_CLOCKS: [libc::clockid_t; 4] = [
    libc::CLOCK_MONOTONIC,
    libc::CLOCK_MONOTONIC_RAW,
    libc::CLOCK_MONOTONIC_COARSE,
    libc::CLOCK_BOOTTIME,
];
#[cfg(not(target_os = "linux"))]
const ELAPSED_CLOCKS: [libc::clockid_t; 1] = [libc::CLOCK_MONOTONIC];

/// `by_id` takes the two builtins that read dates and elapsed time alike.
pub fn bind(py: Python<'_>, reads: &Group, by_id: &Group) -> PyResult<()> {
    let time = py.import("time")?;
    reads.bind(&time, "monotonic", hook!(read::<SECONDS>))?;
    reads.bind(&time, "monotonic_ns", hook!(read::<NS>))?;
    reads.bind(&time, "perf_counter", hook!(read::<SECONDS>))?;
    reads.bind(&time, "perf_counter_ns", hook!(read::<NS>))?;
    by_id.bind(&time, "clock_gettime", hook!(read_by_id::<SECONDS>))?;
    by_id.bind(&time, "clock_gettime_ns", hook!(read_by_id::<NS>))
}

pub fn bind_sleep(py: Python<'_>, group: &Group) -> PyResult<()> {
    group.bind(py.import("time")?.as_any(), "sleep", hook!(sleep))
}

#[inline(always)]
fn in_unit<const IN_NS: bool>(py: Python<'_>, time_ns: i128) -> Answer<'_> {
    match IN_NS {
        true => integer(py, time_ns),
        false => Ok(PyFloat::new(py, seconds(time_ns)).into_any()),
    }
}

#[inline(always)]
fn read<const IN_NS: bool>(call: Call<'_>) -> Answer<'_> {
    if is_off_the_clock(call.py) {
        return call.original();
    }
    // A thread that spins on the clock never waits, so its errors must reach it here.
    if let Some(layer) = installed::clock(call.py) {
        layer.alarm.answer(call.py, false)?;
    }
    let now_ns = recording::hooks::elapsed_ns(call.py, monotonic::now_ns(call.py))?;
    in_unit::<IN_NS>(call.py, now_ns)
}

fn read_by_id<const IN_NS: bool>(call: Call<'_>) -> Answer<'_> {
    let py = call.py;
    let id = call.argument(0).filter(|_| call.count() == 1);
    match id.and_then(|id| id.extract().ok()) {
        Some(id) if DATE_CLOCKS.contains(&id) => match installed::wall_ns(py)? {
            Some(wall_ns) => in_unit::<IN_NS>(py, wall_ns),
            None => call.original(),
        },
        Some(id)
            if ELAPSED_CLOCKS.contains(&id)
                && (monotonic::is_ours(py) || recording::hooks::are_held(py))
                && !is_off_the_clock(py) =>
        {
            let now_ns = monotonic::now_ns(py) + skew_ns(py, id)?;
            in_unit::<IN_NS>(py, recording::hooks::elapsed_ns(py, now_ns)?)
        }
        _ => call.original(),
    }
}

/// How far the machine's clock `id` is ahead of `time.monotonic`. It is measured once, so that it
/// stands still with virtual time.
fn skew_ns(py: Python<'_>, id: libc::clockid_t) -> PyResult<i128> {
    static SKEWS: GilCell<RefCell<Vec<(libc::clockid_t, i128)>>> =
        GilCell::new(RefCell::new(Vec::new()));
    if cfg!(target_os = "linux") && id == libc::CLOCK_MONOTONIC {
        return Ok(0);
    }
    if let Some(&(_, skew_ns)) = SKEWS.get(py).borrow().iter().find(|skew| skew.0 == id) {
        return Ok(skew_ns);
    }
    let time = py.import("time")?;
    let before_ns: i128 = original(time.getattr("monotonic_ns")?).call0()?.extract()?;
    let after_ns: i128 = original(time.getattr("clock_gettime_ns")?)
        .call1((id,))?
        .extract()?;
    SKEWS.get(py).borrow_mut().push((id, after_ns - before_ns));
    Ok(after_ns - before_ns)
}

/// A timeout that the builtins take, in seconds. The original explains any other.
#[pyfunction]
pub fn valid_seconds(timeout: &Bound<'_, PyAny>) -> Option<f64> {
    let seconds = timeout.extract::<f64>().ok()?;
    let is_taken = timeout.is_instance_of::<PyFloat>() || timeout.extract::<i64>().is_ok();
    (is_taken && (0.0..=i64::MAX as f64 / 1e9).contains(&seconds)).then_some(seconds)
}

fn sleep(call: Call<'_>) -> Answer<'_> {
    let py = call.py;
    let seconds = call.argument(0).as_ref().and_then(valid_seconds);
    if recording::hooks::has_slept(py, seconds)? {
        return Ok(py.None().into_bound(py));
    }
    let Some(deadline_ns) = installed::clock(py).and_then(|_| wait::deadline_after(py, seconds))
    else {
        return call.original();
    };
    while let Some(layer) = installed::clock(py) {
        if seconds == Some(0.0) {
            layer.scheduler.pass_turn(wait::without_the_gil);
            layer.alarm.answer(py, false)?;
            return call.original();
        }
        if wait::on_installed(py, &layer, Some(deadline_ns), Cause::default())? != Outcome::Moved {
            return Ok(py.None().into_bound(py));
        }
    }
    call.original_with(&[&wait::seconds_left(py, deadline_ns).into_bound_py_any(py)?])
}
