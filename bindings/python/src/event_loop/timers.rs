//! One event loop's timers on the clock.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use tickline::{Scheduler, Thread, TimerId};

use crate::errors::OrRaise;
use crate::mailbox::{Inbox, Ring};
use crate::monotonic;

/// The thread that last ran the loop.
struct Runner(Scheduler, Mutex<Thread>);

impl Ring for Runner {
    fn ring(&self) {
        let thread = self.1.lock().unwrap_or_else(PoisonError::into_inner);
        self.0.wake_thread(&thread);
    }
}

pub struct Pending {
    pub handle: Py<PyAny>,
    pub when: f64,
    /// `None` for a time that the clock can never reach.
    id: Option<TimerId>,
}

pub struct Timers {
    inbox: Arc<Inbox<Runner>>,
    /// By key. A timer keeps its key until it is cancelled on the clock or collected from the inbox.
    pending: RefCell<Vec<Option<Pending>>>,
    free_keys: RefCell<Vec<u64>>,
    /// One was due as it was armed, so it must fire even if nobody advances.
    has_overdue: Cell<bool>,
}

impl Timers {
    pub fn new(scheduler: &Scheduler) -> Self {
        Self {
            inbox: Inbox::new(Runner(scheduler.clone(), Mutex::new(Thread::current()))),
            pending: RefCell::default(),
            free_keys: RefCell::default(),
            has_overdue: Cell::new(false),
        }
    }

    fn scheduler(&self) -> &Scheduler {
        &self.inbox.ring.0
    }

    pub fn wake_this_thread(&self) {
        *self
            .inbox
            .ring
            .1
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Thread::current();
    }

    /// A key for [`Self::arm`].
    pub fn new_key(&self) -> u64 {
        self.free_keys.borrow_mut().pop().unwrap_or_else(|| {
            let mut pending = self.pending.borrow_mut();
            pending.push(None);
            pending.len() as u64 - 1
        })
    }

    /// Arms `handle` for `delay_ns` after the monotonic time `now_ns`. `None` is never.
    pub fn arm(
        &self,
        key: u64,
        handle: &Bound<'_, PyAny>,
        when: f64,
        now_ns: i128,
        delay_ns: Option<i128>,
    ) -> PyResult<()> {
        let py = handle.py();
        if delay_ns.is_some_and(|delay_ns| delay_ns <= 0) {
            self.has_overdue.set(true);
        }
        let deadline_ns = delay_ns.and_then(|delay_ns| monotonic::on_clock(py, now_ns + delay_ns));
        let id = deadline_ns.map(|ns| self.scheduler().arm_waker(ns, self.inbox.waker(key)));
        let (handle, id) = (handle.clone().unbind(), id.transpose().or_raise(py)?);
        self.pending.borrow_mut()[key as usize] = Some(Pending { handle, when, id });
        Ok(())
    }

    fn remove(&self, key: u64) -> Option<Pending> {
        let pending = self.pending.borrow_mut().get_mut(key as usize)?.take()?;
        self.free_keys.borrow_mut().push(key);
        Some(pending)
    }

    pub fn cancel(&self, key: u64) {
        let id = self
            .pending
            .borrow()
            .get(key as usize)
            .and_then(|timer| timer.as_ref()?.id);
        if id.is_none_or(|id| self.scheduler().cancel(id)) {
            self.remove(key);
        }
    }

    pub fn fire_overdue(&self, py: Python<'_>) -> PyResult<()> {
        match self.has_overdue.replace(false) {
            true => crate::callback::raising(|| self.scheduler().dispatch())?.or_raise(py),
            false => Ok(()),
        }
    }

    pub fn has_fired(&self) -> bool {
        self.inbox.has_mail()
    }

    /// The next timer that has fired.
    pub fn collect(&self, py: Python<'_>) -> PyResult<Option<Pending>> {
        while let Some(key) = self.inbox.take() {
            let Some(timer) = self.remove(key) else {
                continue;
            };
            // A timer that is still on the clock was woken because the timeline is lost.
            if timer.id.is_some_and(|id| self.scheduler().cancel(id)) {
                self.scheduler().dispatch().or_raise(py)?;
            }
            return Ok(Some(timer));
        }
        Ok(None)
    }

    pub fn handles(&self, py: Python<'_>) -> Vec<Py<PyAny>> {
        let pending = self.pending.borrow();
        pending
            .iter()
            .flatten()
            .map(|timer| timer.handle.clone_ref(py))
            .collect()
    }

    /// Takes every timer off the clock.
    pub fn take_all(&self) -> Vec<Pending> {
        let all: Vec<Pending> = self.pending.take().into_iter().flatten().collect();
        self.free_keys.take();
        for id in all.iter().filter_map(|timer| timer.id) {
            self.scheduler().cancel(id);
        }
        all
    }

    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        let pending = self.pending.try_borrow();
        let mut timers = pending.iter().flat_map(|pending| pending.iter().flatten());
        timers.try_for_each(|timer| visit.call(&timer.handle))
    }
}

impl Drop for Timers {
    fn drop(&mut self) {
        self.take_all();
    }
}

/// The delay from the monotonic time `now_ns` to the loop time `when`. `None` is never.
///
/// `when` is usually `loop.time()` plus a round delay, rounded twice on the way. So the roundest
/// delay that it could stand for is the one that was meant.
pub fn delay_until(when: f64, now_ns: i128) -> Option<i128> {
    let delay_ns = crate::convert::nanoseconds(when.max(0.0))? - now_ns;
    let error_ns = (when.abs() * f64::EPSILON * 2e9) as i128 + 1;
    let units_ns = (1..10).rev().map(|power| 10i128.pow(power));
    let rounded = units_ns.map(|unit_ns| (delay_ns + unit_ns / 2).div_euclid(unit_ns) * unit_ns);
    let mut fitting = rounded.filter(|rounded_ns| (rounded_ns - delay_ns).abs() <= error_ns);
    Some(fitting.next().unwrap_or(delay_ns))
}
