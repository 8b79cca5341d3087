//! Installs a clock on both halves of the package. The Python half, `tickline._install`, is called
//! only when it has something to do, since a suite installs a clock for each test.

use std::cell::Cell;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;
use tickline::Scheduler;

use crate::gil_cell::GilCell;
use crate::{errors, hooks, installed, modules, runner, threads};

struct Package {
    install: Py<PyModule>,
    running_loop: Py<PyAny>,
    /// `threading`'s table of the threads that run.
    threads: Py<PyDict>,
}

static HAS_LEFTOVERS: GilCell<Cell<bool>> = GilCell::new(Cell::new(false));

/// Says that the Python half may now hold something that belongs to the installed clock.
#[inline]
pub fn note_leftovers(py: Python<'_>) {
    HAS_LEFTOVERS.get(py).set(true);
}

/// Loaded at first use, since it brings in asyncio and multiprocessing.
fn package(py: Python<'_>) -> PyResult<&Package> {
    static PACKAGE: PyOnceLock<Package> = PyOnceLock::new();
    PACKAGE.get_or_try_init(py, || {
        let threads = py.import("threading")?.getattr("_active")?;
        Ok(Package {
            install: py.import("tickline._install")?.unbind(),
            running_loop: py.import("asyncio")?.getattr("_get_running_loop")?.unbind(),
            threads: threads.cast_into()?.unbind(),
        })
    })
}

/// Makes `clock`, whose core is `scheduler`, the innermost.
pub fn install(clock: &Bound<'_, PyAny>, scheduler: &Scheduler, skips: bool) -> PyResult<()> {
    let (py, package) = (clock.py(), package(clock.py())?);
    if installed::is_installed(py, scheduler) {
        let message = format!("{clock:?} is installed already");
        return Err(errors::named(py, "StateError", message));
    }
    let running = package.running_loop.bind(py).call0()?;
    let has_gevent = modules::loaded(intern!(py, "gevent.monkey"))?.is_some();
    if (has_gevent || !running.is_none()) && !scheduler.is_real_time() {
        let loops = py.import("tickline._hooks.loops")?;
        loops.call_method0("refuse_gevent")?;
        loops.call_method1("refuse_if_foreign", (&running,))?;
    }
    runner::prepare(py)?;
    installed::install(clock, scheduler, skips)?;
    follow(py, package, !running.is_none()).inspect_err(|_| drop(uninstall(py, scheduler)))
}

/// Does nothing if `scheduler` is not installed.
pub fn uninstall(py: Python<'_>, scheduler: &Scheduler) -> PyResult<()> {
    if !installed::is_installed(py, scheduler) {
        return Ok(());
    }
    let package = package(py)?;
    let left = installed::uninstall(py, scheduler);
    // A loop that is running has an engine, which is a leftover.
    left.and(follow(py, package, false))
}

fn follow(py: Python<'_>, package: &Package, has_loop: bool) -> PyResult<()> {
    let has_clock = installed::has_clock(py);
    hooks::functions::turn(py, has_clock)?;
    let has_threads = has_clock && package.threads.bind(py).len() > 1;
    // What an outer clock has left stays until the last one goes.
    let leftovers = HAS_LEFTOVERS.get(py);
    let has_leftovers = leftovers.replace(leftovers.get() && has_clock);
    if has_leftovers || has_loop || has_threads || (has_clock && !threads::is_named()) {
        let follow = intern!(py, "follow");
        package.install.call_method1(py, follow, (has_clock,))?;
    }
    Ok(())
}
