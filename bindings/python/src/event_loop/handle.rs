//! asyncio's `Handle` and `TimerHandle`, at a fraction of the cost.

use pyo3::exceptions::{PyKeyboardInterrupt, PySystemExit};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit};

use super::{Engine, loops};
use crate::calls::{call, call_with};

/// Where a handle's timer is.
pub enum Place {
    Nowhere,
    /// On the clock, under this key of its engine's.
    Clock(u64),
    /// Back with its loop, inside this handle of asyncio's.
    Loop(Py<PyAny>),
}

#[pyclass(weakref, module = "tickline._native")]
pub struct Handle {
    engine: Py<Engine>,
    /// `None` once cancelled.
    #[pyo3(get, name = "_callback")]
    callback: Option<Py<PyAny>>,
    #[pyo3(get, name = "_args")]
    args: Option<Py<PyTuple>>,
    /// `None` for the timer of an `asyncio.sleep`, which only resolves a future and needs none.
    context: Option<Py<PyAny>>,
    /// `None` for a handle that is not a timer's.
    #[pyo3(get, name = "_when")]
    when: Option<f64>,
    pub place: Place,
}

fn copy_context(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    static COPY_CONTEXT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    COPY_CONTEXT
        .import(py, "contextvars", "copy_context")?
        .call0()
}

impl Handle {
    pub fn new<'py>(
        engine: &Bound<'py, Engine>,
        when: Option<f64>,
        callback: Bound<'py, PyAny>,
        args: Bound<'py, PyTuple>,
        context: Option<Bound<'py, PyAny>>,
        place: Place,
    ) -> PyResult<Bound<'py, Self>> {
        static END_SLEEP: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = engine.py();
        let end_sleep = END_SLEEP.import(py, "asyncio.futures", "_set_result_unless_cancelled")?;
        let context = match context {
            None if callback.is(end_sleep) && args.len() == 2 => None,
            None => Some(copy_context(py)?),
            given => given,
        };
        let handle = Self {
            engine: engine.clone().unbind(),
            callback: Some(callback.unbind()),
            args: Some(args.unbind()),
            context: context.map(Bound::unbind),
            when,
            place,
        };
        Bound::new(py, handle)
    }
}

#[pymethods]
impl Handle {
    pub fn _run(this: &Bound<'_, Self>) -> PyResult<()> {
        static RUN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (py, handle) = (this.py(), this.borrow());
        let (Some(callback), Some(args)) = (&handle.callback, &handle.args) else {
            return Ok(());
        };
        let (callback, args) = (callback.bind(py).clone(), args.bind(py).clone());
        let context = handle
            .context
            .as_ref()
            .map(|context| context.bind(py).clone());
        drop(handle);
        let run = RUN.get_or_try_init(py, || {
            let class = py.import("contextvars")?.getattr("Context")?;
            class.getattr("run").map(Bound::unbind)
        })?;
        let run = run.bind(py);
        let ran = match (context, args.len()) {
            (None, _) => call(&callback, &args, None),
            (Some(context), 0) => call_with(run, &[&context, &callback]),
            (Some(context), 1) => call_with(run, &[&context, &callback, &args.get_item(0)?]),
            (Some(context), 2) => call_with(
                run,
                &[&context, &callback, &args.get_item(0)?, &args.get_item(1)?],
            ),
            (Some(context), _) => {
                let all: Vec<_> = [context, callback.clone()]
                    .into_iter()
                    .chain(&args)
                    .collect();
                call(run, &PyTuple::new(py, all)?, None)
            }
        };
        let Err(error) = ran else {
            return Ok(());
        };
        if error.is_instance_of::<PySystemExit>(py)
            || error.is_instance_of::<PyKeyboardInterrupt>(py)
        {
            return Err(error);
        }
        let event_loop = this.borrow().engine.get().event_loop.clone_ref(py);
        let details = (event_loop, this, callback, error.into_value(py));
        loops(py)?.call_method1("report_failure", details).map(drop)
    }

    fn cancel(this: &Bound<'_, Self>) -> PyResult<()> {
        let (py, mut handle) = (this.py(), this.borrow_mut());
        // Their destructors may use the handle, so these outlive the borrow.
        let _freed = (handle.callback.take(), handle.args.take());
        let place = std::mem::replace(&mut handle.place, Place::Nowhere);
        let engine = handle.engine.clone_ref(py);
        drop(handle);
        match place {
            Place::Nowhere => {}
            Place::Clock(key) => engine.get().timers.get(py).cancel(key),
            Place::Loop(stock) => drop(stock.call_method0(py, "cancel")?),
        }
        Ok(())
    }

    /// Says that `stock`, a handle of asyncio's own, now runs this one.
    fn _move_to(&mut self, stock: Py<PyAny>) {
        self.place = Place::Loop(stock);
    }

    fn cancelled(&self) -> bool {
        self.callback.is_none()
    }

    #[getter(_cancelled)]
    fn is_cancelled(&self) -> bool {
        self.callback.is_none()
    }

    /// asyncio's own methods look for this on a handle that they have been given.
    #[getter(_source_traceback)]
    fn source_traceback(&self) -> Option<()> {
        None
    }

    fn get_context<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let kept = self
            .context
            .as_ref()
            .map(|context| context.bind(py).clone());
        kept.map_or_else(|| copy_context(py), Ok)
    }

    fn when(&self) -> Option<f64> {
        self.when
    }

    /// Makes `isinstance` take it for asyncio's own.
    #[getter(__class__)]
    fn class<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let name = if self.when.is_some() {
            "TimerHandle"
        } else {
            "Handle"
        };
        py.import("asyncio")?.getattr(name)
    }

    fn __repr__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        loops(this.py())?.call_method1("describe", (this,))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.engine)?;
        visit.call(&self.callback)?;
        visit.call(&self.args)?;
        if let Place::Loop(stock) = &self.place {
            visit.call(stock)?;
        }
        visit.call(&self.context)
    }

    fn __clear__(&mut self) {
        (self.callback, self.args, self.place) = (None, None, Place::Nowhere);
    }
}
