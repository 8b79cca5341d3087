//! What the interpreter is on: clocks and trips, innermost last. They may end in any order.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use pyo3::prelude::*;
use tickline::{Claim, OwnSockets, Scheduler};

use crate::alarm::Alarm;
use crate::errors::OrRaise;
use crate::gil_cell::GilCell;
use crate::hooks::{self, dates::forget_uuid_stamps};
use crate::real_time::is_off_the_clock;
use crate::trip::Date;
use crate::{monotonic, recording, runner, waiter};

/// An installed clock.
pub struct Layer {
    /// The public `Clock`, which owns the callbacks that are armed on it.
    clock: Py<PyAny>,
    pub scheduler: Scheduler,
    is_real_time: bool,
    pub alarm: Arc<Alarm>,
    /// Keeps the clock still while another is installed inside it.
    covered: Cell<Option<Claim>>,
}

#[derive(Clone)]
enum Wall {
    Clock(Rc<Layer>),
    Trip(Rc<Date>),
}

struct Installed {
    walls: RefCell<Vec<Wall>>,
    /// The innermost clock whose now is virtual. A live timeline gives only its wall.
    clock: RefCell<Option<Rc<Layer>>>,
    /// Changes with `clock`, so that a wait can tell that it must move.
    generation: Cell<u64>,
}

static INSTALLED: GilCell<Installed> = GilCell::new(Installed {
    walls: RefCell::new(Vec::new()),
    clock: RefCell::new(None),
    generation: Cell::new(0),
});

/// The date that the calling thread reads, or `None` if that is the machine's.
#[inline(always)]
pub fn wall_ns(py: Python<'_>) -> PyResult<Option<i128>> {
    if is_off_the_clock(py) {
        return Ok(None);
    }
    match recording::hooks::are_held(py) {
        true => recording::hooks::wall_ns(py, unrecorded_wall_ns(py)?),
        false => unrecorded_wall_ns(py),
    }
}

#[inline(always)]
fn unrecorded_wall_ns(py: Python<'_>) -> PyResult<Option<i128>> {
    match INSTALLED.get(py).walls.borrow().last() {
        None => return Ok(None),
        Some(Wall::Trip(date)) if date.is_ignored.get().is_none() => {
            return Ok(Some(date.read_ns(py)));
        }
        Some(Wall::Clock(layer)) if !layer.alarm.is_raised() => {
            return Ok(Some(layer.scheduler.wall_ns()));
        }
        _ => {}
    }
    wall_after_asking_python(py)
}

#[cold]
fn wall_after_asking_python(py: Python<'_>) -> PyResult<Option<i128>> {
    let walls = INSTALLED.get(py).walls.borrow().clone();
    for wall in walls.iter().rev() {
        match wall {
            Wall::Clock(layer) => {
                layer.alarm.answer(py, false)?;
                return Ok(Some(layer.scheduler.wall_ns()));
            }
            Wall::Trip(date) => match date.is_ignored.get() {
                Some(is_ignored) if is_ignored.bind(py).call0()?.is_truthy()? => {}
                _ => return Ok(Some(date.read_ns(py))),
            },
        }
    }
    Ok(None)
}

/// The clock that the calling thread waits on, or `None` if that is the machine's.
#[inline(always)]
pub fn clock(py: Python<'_>) -> Option<Rc<Layer>> {
    let clock = INSTALLED.get(py).clock.borrow().clone();
    clock.filter(|_| !is_off_the_clock(py))
}

/// Whether the calling thread waits on a virtual clock.
#[pyfunction]
pub fn is_on_a_clock(py: Python<'_>) -> bool {
    clock(py).is_some()
}

/// The virtual clock that the interpreter is on.
#[pyfunction]
pub fn installed_clock(py: Python<'_>) -> Option<Py<PyAny>> {
    let layer = INSTALLED.get(py).clock.borrow();
    layer.as_ref().map(|layer| layer.clock.clone_ref(py))
}

pub fn has_clock(py: Python<'_>) -> bool {
    INSTALLED.get(py).clock.borrow().is_some()
}

#[inline(always)]
pub fn generation(py: Python<'_>) -> u64 {
    INSTALLED.get(py).generation.get()
}

/// Whether a clock or a trip stands in for the machine's date.
#[pyfunction]
pub fn is_travelling(py: Python<'_>) -> bool {
    !INSTALLED.get(py).walls.borrow().is_empty()
}

pub fn begin_trip(py: Python<'_>, date: Rc<Date>) -> PyResult<()> {
    runner::prepare(py)?;
    hooks::bind_reads(py)?;
    INSTALLED.get(py).walls.borrow_mut().push(Wall::Trip(date));
    walls_changed(py)
}

pub fn end_trip(py: Python<'_>, date: &Rc<Date>) -> PyResult<()> {
    remove(
        py,
        |wall| matches!(wall, Wall::Trip(open) if Rc::ptr_eq(open, date)),
    );
    walls_changed(py)
}

fn remove(py: Python<'_>, is_it: impl Fn(&Wall) -> bool) -> Option<Wall> {
    let mut walls = INSTALLED.get(py).walls.borrow_mut();
    let index = walls.iter().rposition(is_it)?;
    Some(walls.remove(index))
}

fn walls_changed(py: Python<'_>) -> PyResult<()> {
    hooks::turn_dates(py, is_travelling(py));
    forget_uuid_stamps(py)
}

/// Puts the interpreter on `scheduler`. The calling thread gets its errors.
pub fn install(clock: &Bound<'_, PyAny>, scheduler: &Scheduler, skips: bool) -> PyResult<()> {
    let (py, is_real_time) = (clock.py(), scheduler.is_real_time());
    hooks::bind_reads(py)?;
    if !is_real_time {
        hooks::bind_waits(py)?;
        scheduler.set_has_interpreter_lock();
        scheduler.watch_sockets(OwnSockets::AllBesideOtherThreads);

        if skips {
            scheduler.set_skip(true).or_raise(py)?;
        }
    }
    let layer = Layer {
        clock: clock.clone().unbind(),
        scheduler: scheduler.clone(),
        is_real_time,
        alarm: Alarm::listen(scheduler),
        covered: Cell::new(None),
    };
    INSTALLED
        .get(py)
        .walls
        .borrow_mut()
        .push(Wall::Clock(Rc::new(layer)));
    choose_clock(py);
    walls_changed(py)
}

/// Takes the interpreter off `scheduler`, and raises an error that was still waiting to be.
pub fn uninstall(py: Python<'_>, scheduler: &Scheduler) -> PyResult<()> {
    let Some(Wall::Clock(layer)) = remove(py, |wall| wall.is(scheduler)) else {
        return Ok(());
    };
    Alarm::stop_listening(scheduler);
    let stopped = scheduler.set_skip(false).or_raise(py);
    choose_clock(py);
    walls_changed(py).and(stopped)?;
    layer.alarm.answer(py, false)
}

fn choose_clock(py: Python<'_>) {
    let installed = INSTALLED.get(py);
    let innermost = installed
        .walls
        .borrow()
        .iter()
        .rev()
        .find_map(|wall| match wall {
            Wall::Clock(layer) if !layer.is_real_time => Some(layer.clone()),
            _ => None,
        });
    let before = installed.clock.replace(innermost.clone());
    if before.as_ref().map(Rc::as_ptr) == innermost.as_ref().map(Rc::as_ptr) {
        return;
    }
    installed.generation.update(|generation| generation + 1);
    monotonic::follow(py, innermost.as_ref().map(|layer| &layer.scheduler));
    if let Some(layer) = &innermost {
        drop(layer.covered.take());
        waiter::enter(&layer.scheduler);
        layer.scheduler.take_turns();
    }
    if let Some(layer) = before {
        if is_installed(py, &layer.scheduler) {
            layer.covered.set(Some(layer.scheduler.hold()));
        }
        layer.scheduler.release_threads();
    }
    hooks::turn_waits(py);
}

pub fn is_installed(py: Python<'_>, scheduler: &Scheduler) -> bool {
    INSTALLED
        .get(py)
        .walls
        .borrow()
        .iter()
        .any(|wall| wall.is(scheduler))
}

impl Wall {
    fn is(&self, scheduler: &Scheduler) -> bool {
        matches!(self, Self::Clock(layer) if layer.scheduler.is(scheduler))
    }
}
