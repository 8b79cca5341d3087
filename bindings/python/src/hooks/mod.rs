//! Hooks on CPython's builtins: which there are, and when each is in.

pub mod call;
pub mod dates;
pub mod elapsed;
mod forward;
pub mod functions;
pub mod layout;
mod locks;
pub mod site;

use std::cell::Cell;

use pyo3::prelude::*;

use crate::gil_cell::GilCell;
use crate::{installed, monotonic, real_time, recording, waiter};
use site::Group;

static DATES: Group = Group::new();
/// These stay in after a block that has left monotonic time ahead of the machine's.
static ELAPSED: Group = Group::new();
static BY_ID: Group = Group::new();
static WAITS: Group = Group::new();
static SLEEP: Group = Group::new();
static DRAWS: Group = Group::new();
static GUARDS: Group = Group::new();
static STARTS: Group = Group::new();

/// Binds a set of hooks, until that has once worked.
struct Binding(GilCell<Cell<bool>>);

impl Binding {
    const fn new() -> Self {
        Self(GilCell::new(Cell::new(false)))
    }

    #[inline]
    fn once(&self, py: Python<'_>, bind: impl FnOnce() -> PyResult<()>) -> PyResult<()> {
        if !self.0.get(py).get() {
            bind()?;
            self.0.get(py).set(true);
        }
        Ok(())
    }
}

/// Checks the builtins of `time` and `datetime`, and patches nothing.
#[inline]
pub fn bind_reads(py: Python<'_>) -> PyResult<()> {
    static READS: Binding = Binding::new();
    READS.once(py, || {
        dates::bind(py, &DATES)?;
        forward::bind_uuid(py, &DATES)?;
        elapsed::bind(py, &ELAPSED, &BY_ID)
    })
}

pub fn bind_sleep(py: Python<'_>) -> PyResult<()> {
    elapsed::bind_sleep(py, &SLEEP)
}

pub fn bind_starts(py: Python<'_>) -> PyResult<()> {
    static BINDING: Binding = Binding::new();
    BINDING.once(py, || forward::bind_starts(py, &STARTS))
}

pub fn bind_waits(py: Python<'_>) -> PyResult<()> {
    static BINDING: Binding = Binding::new();
    BINDING.once(py, || {
        waiter::prepare_for_forks();
        bind_sleep(py)?;
        bind_starts(py)?;
        locks::bind(py, &WAITS)?;
        forward::bind_waits(py, &WAITS)
    })
}

pub fn bind_draws(py: Python<'_>) -> PyResult<()> {
    static BINDING: Binding = Binding::new();
    bind_sleep(py)?;
    BINDING.once(py, || forward::bind_draws(py, &DRAWS))
}

/// Puts in or takes out the hooks that keep a replay from the world. Putting them in again covers
/// drivers that have been imported since.
#[pyfunction]
pub fn turn_guards(py: Python<'_>, on: bool) -> PyResult<()> {
    if on {
        forward::bind_guards(py, &GUARDS)?;
    }
    GUARDS.turn(py, on);
    Ok(())
}

pub fn turn_recorded(py: Python<'_>) {
    DRAWS.turn(py, recording::hooks::are_held(py));
    turn_dates(py, installed::is_travelling(py));
    turn_waits(py);
}

#[inline]
pub fn turn_dates(py: Python<'_>, on: bool) {
    let on = on || recording::hooks::are_held(py);
    DATES.turn(py, on);
    BY_ID.turn(py, on || monotonic::is_ours(py));
}

pub fn turn_starts(py: Python<'_>) {
    STARTS.turn(
        py,
        installed::has_clock(py) || real_time::is_any_thread_off(py),
    );
}

pub fn turn_waits(py: Python<'_>) {
    let is_recording = recording::hooks::are_held(py);
    ELAPSED.turn(py, monotonic::is_ours(py) || is_recording);
    SLEEP.turn(py, installed::has_clock(py) || is_recording);
    WAITS.turn(py, installed::has_clock(py));
    turn_starts(py);
}
