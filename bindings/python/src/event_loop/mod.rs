//! What makes an asyncio loop tickline's: its timers are the clock's, and its wait is a wait on
//! the clock. `tickline._hooks.loops` lends these methods to a loop, and takes them back.

mod handle;
mod timers;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyBool, PyDict, PyModule, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use crate::calls::{call, call_with};
use crate::convert::{nanoseconds, seconds};
use crate::gil_cell::GilCell;
use crate::installed::{self, Layer};
use crate::wait::{self, Cause, Outcome};
use crate::{errors, monotonic};
pub use handle::Handle;
use handle::Place;
use timers::{Timers, delay_until};

type Object<'py> = Bound<'py, PyAny>;

fn loops(py: Python<'_>) -> PyResult<Bound<'_, PyModule>> {
    py.import("tickline._hooks.loops")
}

/// Runs a handle of ours or of asyncio's, unless it is cancelled.
fn run(handle: &Object<'_>) -> PyResult<()> {
    let py = handle.py();
    if let Ok(handle) = handle.cast_exact::<Handle>() {
        Handle::_run(handle)?;
    } else if !handle.getattr(intern!(py, "_cancelled"))?.is_truthy()? {
        call_with(&handle.getattr(intern!(py, "_run"))?, &[])?;
    }
    Ok(())
}

#[pyclass(frozen, module = "tickline._native")]
pub struct Engine {
    event_loop: Py<PyAny>,
    /// Its `__dict__`, which is quicker to ask than the loop.
    attributes: Py<PyDict>,
    /// The loop's own queue of handles, and two of that queue's methods.
    ready: Py<PyAny>,
    append: Py<PyAny>,
    pop: Py<PyAny>,
    /// `loop=` the loop.
    as_keyword: Py<PyDict>,
    selector: i32,
    /// The selector's registrations, and the loop's signal handlers.
    watched: [Py<PyDict>; 2],
    layer: GilCell<Rc<Layer>>,
    /// The installed clock's generation, until the engine is stopped.
    generation: GilCell<Cell<Option<u64>>>,
    timers: GilCell<Timers>,
    /// The loop's time never reads less than that of a timer that has fired, whatever the rounding.
    least_time: GilCell<Cell<f64>>,
    /// The task that the loop is run for, and what that last waited on.
    main: GilCell<RefCell<[Option<Py<PyAny>>; 2]>>,
}

impl Engine {
    fn flag(&self, name: &Bound<'_, pyo3::types::PyString>) -> PyResult<bool> {
        let py = name.py();
        // SAFETY: the GIL is held, and the borrowed value is only compared.
        let value = unsafe { pyo3::ffi::PyDict_GetItem(self.attributes.as_ptr(), name.as_ptr()) };
        match value == PyBool::new(py, false).as_ptr() {
            true => Ok(false),
            false => self.event_loop.bind(py).getattr(name)?.is_truthy(),
        }
    }

    /// Makes the checks that asyncio makes before it takes a callback.
    #[inline]
    fn check(&self, callback: &Object<'_>, method: &str) -> PyResult<()> {
        let py = callback.py();
        if self.flag(intern!(py, "_closed"))? || self.flag(intern!(py, "_debug"))? {
            let event_loop = self.event_loop.bind(py);
            event_loop.call_method0("_check_closed")?;
            event_loop.call_method0("_check_thread")?;
            event_loop.call_method1("_check_callback", (callback, method))?;
        }
        Ok(())
    }

    /// Once the clock has changed, a loop is given back by its own thread, at its next call.
    fn hand_back(&self, py: Python<'_>) -> PyResult<()> {
        loops(py)?
            .call_method1("rehome", (&self.event_loop,))
            .map(drop)
    }

    /// Passes a call on to whatever the loop has for `method` now.
    #[cold]
    fn pass_on<'py>(
        &self,
        method: &str,
        first: [Object<'py>; 2],
        args: Bound<'py, PyTuple>,
        context: Option<Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let py = args.py();
        self.hand_back(py)?;
        let (all, keywords): (Vec<_>, _) =
            (first.into_iter().chain(args).collect(), PyDict::new(py));
        keywords.set_item("context", context)?;
        call(
            &self.event_loop.bind(py).getattr(method)?,
            &PyTuple::new(py, all)?,
            Some(&keywords),
        )
    }

    fn has_work(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(self.timers.get(py).has_fired()
            || self.ready.bind(py).len()? > 0
            || self.flag(intern!(py, "_stopping"))?)
    }

    /// Whether the selector has more than the loop's own wake-up socket to tell of.
    fn has_descriptors(&self, py: Python<'_>) -> bool {
        self.watched[0].bind(py).len() > 1 || !self.watched[1].bind(py).is_empty()
    }

    fn main_task_still_waits(&self, py: Python<'_>) -> PyResult<bool> {
        let main = self.main.get(py);
        let Some(task) = main.borrow()[0].as_ref().map(|task| task.bind(py).clone()) else {
            return Ok(false);
        };
        let awaited = task
            .getattr_opt(intern!(py, "_fut_waiter"))?
            .unwrap_or(task);
        let before = main.borrow_mut()[1].replace(awaited.clone().unbind());
        Ok(before.is_some_and(|before| before.is(&awaited)))
    }

    fn wait(&self, py: Python<'_>) -> PyResult<Outcome> {
        let had_descriptors = self.has_descriptors(py);
        let cause = Cause {
            condition: Some(&mut || {
                Ok(self.has_work(py)? || self.has_descriptors(py) != had_descriptors)
            }),
            polls: false,
            watches: &[(self.selector, libc::POLLIN)],
            is_indoors: !had_descriptors,
            watches_only_wake: !had_descriptors,
            main_task_still_waits: self.main_task_still_waits(py)?,
        };
        wait::on_installed(py, self.layer.get(py), None, cause)
    }

    fn arm<'py>(
        this: &Bound<'py, Self>,
        (when, now_ns, delay_ns): (f64, i128, Option<i128>),
        callback: Object<'py>,
        args: Bound<'py, PyTuple>,
        context: Option<Object<'py>>,
    ) -> PyResult<Object<'py>> {
        this.get().check(&callback, "call_at")?;
        let timers = this.get().timers.get(this.py());
        let key = timers.new_key();
        let handle = Handle::new(this, Some(when), callback, args, context, Place::Clock(key))?;
        timers.arm(key, &handle, when, now_ns, delay_ns)?;
        Ok(handle.into_any())
    }
}

#[pymethods]
impl Engine {
    #[new]
    fn new(event_loop: Object<'_>) -> PyResult<Self> {
        let py = event_loop.py();
        let no_clock = || errors::named(py, "StateError", "no clock is installed".into());
        let layer = installed::clock(py).ok_or_else(no_clock)?;
        crate::installing::note_leftovers(py);
        let (ready, selector) = (
            event_loop.getattr("_ready")?,
            event_loop.getattr("_selector")?,
        );
        Ok(Self {
            append: ready.getattr("append")?.unbind(),
            pop: ready.getattr("popleft")?.unbind(),
            ready: ready.unbind(),
            as_keyword: [("loop", &event_loop)].into_py_dict(py)?.unbind(),
            selector: selector.call_method0("fileno")?.extract()?,
            watched: [
                selector.getattr("_fd_to_key")?.cast_into()?.unbind(),
                event_loop
                    .getattr("_signal_handlers")?
                    .cast_into()?
                    .unbind(),
            ],
            attributes: event_loop.getattr("__dict__")?.cast_into()?.unbind(),
            event_loop: event_loop.unbind(),
            generation: GilCell::new(Cell::new(Some(installed::generation(py)))),
            timers: GilCell::new(Timers::new(&layer.scheduler)),
            layer: GilCell::new(layer),
            least_time: GilCell::default(),
            main: GilCell::default(),
        })
    }

    fn time(&self, py: Python<'_>) -> f64 {
        seconds(monotonic::now_ns(py)).max(self.least_time.get(py).get())
    }

    fn get_debug(&self, py: Python<'_>) -> PyResult<bool> {
        self.flag(intern!(py, "_debug"))
    }

    fn create_future<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        static FUTURE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        FUTURE
            .import(py, "asyncio", "Future")?
            .call((), Some(self.as_keyword.bind(py)))
    }

    #[pyo3(signature = (callback, *args, context=None))]
    fn call_soon<'py>(
        this: &Bound<'py, Self>,
        callback: Object<'py>,
        args: Bound<'py, PyTuple>,
        context: Option<Object<'py>>,
    ) -> PyResult<Bound<'py, Handle>> {
        this.get().check(&callback, "call_soon")?;
        let handle = Handle::new(this, None, callback, args, context, Place::Nowhere)?;
        call_with(this.get().append.bind(this.py()), &[&handle])?;
        Ok(handle)
    }

    #[pyo3(signature = (delay, callback, *args, context=None))]
    fn call_later<'py>(
        this: &Bound<'py, Self>,
        delay: Object<'py>,
        callback: Object<'py>,
        args: Bound<'py, PyTuple>,
        context: Option<Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let py = this.py();
        if !this.get().is_current(py) {
            return this
                .get()
                .pass_on("call_later", [delay, callback], args, context);
        }
        let (delay, now_ns) = (delay.extract::<f64>()?, monotonic::for_arming_ns(py));
        // A delay rounded down to nothing would have its caller wait again for the same remainder.
        let delay_ns =
            nanoseconds(delay.max(-1e9)).map(|ns| if delay > 0.0 { ns.max(1) } else { ns });
        Self::arm(
            this,
            (seconds(now_ns) + delay, now_ns, delay_ns),
            callback,
            args,
            context,
        )
    }

    #[pyo3(signature = (when, callback, *args, context=None))]
    fn call_at<'py>(
        this: &Bound<'py, Self>,
        when: Object<'py>,
        callback: Object<'py>,
        args: Bound<'py, PyTuple>,
        context: Option<Object<'py>>,
    ) -> PyResult<Object<'py>> {
        if !this.get().is_current(this.py()) {
            return this
                .get()
                .pass_on("call_at", [when, callback], args, context);
        }
        let (when, now_ns) = (when.extract()?, monotonic::for_arming_ns(this.py()));
        Self::arm(
            this,
            (when, now_ns, delay_until(when, now_ns)),
            callback,
            args,
            context,
        )
    }

    fn _run_once(&self, py: Python<'_>) -> PyResult<()> {
        if !self.is_current(py) {
            return self.hand_back(py);
        }
        let (timers, event_loop) = (self.timers.get(py), self.event_loop.bind(py));
        timers.fire_overdue(py)?;
        let outcome = if self.has_work(py)? {
            // As in asyncio's own loop, so that a task that spins on `sleep(0)` is seen to spin.
            monotonic::now_ns(py);
            self.layer.get(py).alarm.answer(py, false)?;
            Outcome::Met
        } else {
            self.wait(py)?
        };
        if outcome == Outcome::Ready || self.has_descriptors(py) {
            let selector = event_loop.getattr(intern!(py, "_selector"))?;
            let events = call(
                &selector.getattr(intern!(py, "select"))?,
                &PyTuple::new(py, [0])?,
                None,
            )?;
            call_with(
                &event_loop.getattr(intern!(py, "_process_events"))?,
                &[&events],
            )?;
        }
        while let Some(timer) = timers.collect(py)? {
            let handle = timer.handle.into_bound(py);
            if let Ok(handle) = handle.cast_exact::<Handle>() {
                handle.borrow_mut().place = Place::Nowhere;
            }
            self.least_time
                .get(py)
                .update(|least| least.max(timer.when));
            // While skipping, a turn of the loop usually has this one timer and nothing else.
            if !timers.has_fired() && self.ready.bind(py).is_empty()? {
                return run(&handle);
            }
            call_with(self.append.bind(py), &[&handle])?;
        }
        for _ in 0..self.ready.bind(py).len()? {
            run(&call_with(self.pop.bind(py), &[])?)?;
        }
        Ok(())
    }

    /// False once it is stopped, or its clock is no longer the installed one.
    fn is_current(&self, py: Python<'_>) -> bool {
        self.generation.get(py).get() == Some(installed::generation(py))
    }

    /// Says that the calling thread runs the loop, for the sake of `task` if that is given.
    fn run_here(&self, py: Python<'_>, task: Option<Py<PyAny>>) {
        self.timers.get(py).wake_this_thread();
        self.main.get(py).replace([task, None]);
    }

    /// What the main task waited on when the loop last waited.
    fn main_awaits(&self, py: Python<'_>) -> Option<Py<PyAny>> {
        self.main.get(py).borrow()[1]
            .as_ref()
            .map(|awaited| awaited.clone_ref(py))
    }

    /// Puts a timer of asyncio's own on the clock.
    fn take_over(&self, handle: Object<'_>, when: f64) -> PyResult<()> {
        let (timers, now_ns) = (
            self.timers.get(handle.py()),
            monotonic::for_arming_ns(handle.py()),
        );
        timers.arm(
            timers.new_key(),
            &handle,
            when,
            now_ns,
            delay_until(when, now_ns),
        )
    }

    fn pending(&self, py: Python<'_>) -> Vec<Py<PyAny>> {
        self.timers.get(py).handles(py)
    }

    /// Takes every timer off the clock, and gives their handles.
    fn stop(&self, py: Python<'_>) -> Vec<Py<PyAny>> {
        self.generation.get(py).set(None);
        self.main.get(py).take();
        let timers = self.timers.get(py).take_all();
        timers.into_iter().map(|timer| timer.handle).collect()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        // SAFETY: the collector holds the GIL, and the token only opens cells.
        let py = unsafe { Python::assume_attached() };
        for object in [&self.event_loop, &self.ready, &self.append, &self.pop] {
            visit.call(object)?;
        }
        visit.call(&self.attributes)?;
        visit.call(&self.as_keyword)?;
        self.watched.iter().try_for_each(|dict| visit.call(dict))?;
        if let Ok(main) = self.main.get(py).try_borrow() {
            main.iter().try_for_each(|object| visit.call(object))?;
        }
        self.timers.get(py).traverse(visit)
    }

    fn __clear__(&self, py: Python<'_>) {
        self.stop(py);
    }
}
