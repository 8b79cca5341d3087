//! asyncio's `Handle` and `TimerHandle`, at a fraction of the cost.

use pyo3::exceptions::{PyKeyboardInterrupt, PySystemExit};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit, intern};

use super::{Engine, loops};
use crate::calls::{call, call_method, call_with};

/// Where a handle's timer is.
pub enum Place {
    Nowhere,
    /// On the clock, under this key of its engine's.
    Clock(u64),
    /// Back with its loop, inside this handle of asyncio's.
    Loop(Py<PyAny>),
}

/// A callback's arguments. The collector's work grows with the objects that pending timers hold,
/// so the usual few are kept without their tuple.
enum Arguments {
    Few([Option<Py<PyAny>>; 2]),
    Many(Py<PyTuple>),
}

impl Arguments {
    const NONE: Self = Self::Few([None, None]);

    fn new(args: Bound<'_, PyTuple>) -> Self {
        let mut items = args.iter_borrowed().map(|item| item.to_owned().unbind());
        match items.len() {
            ..=2 => Self::Few([items.next(), items.next()]),
            _ => Self::Many(args.clone().unbind()),
        }
    }

    fn to_tuple<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        match self {
            Self::Few(few) => PyTuple::new(py, few.iter().flatten().collect::<Vec<_>>()),
            Self::Many(many) => Ok(many.bind(py).clone()),
        }
    }
}

/// What a callback runs in.
enum Context {
    /// The timer of an `asyncio.sleep` only resolves a future, and needs none.
    Needless,
    /// A copy of a context with nothing in it, which is made only once it is needed.
    Empty,
    Given(Py<PyAny>),
}

#[pyclass(weakref, module = "tickline._native")]
pub struct Handle {
    engine: Py<Engine>,
    /// `None` once cancelled.
    #[pyo3(get, name = "_callback")]
    callback: Option<Py<PyAny>>,
    args: Arguments,
    context: Context,
    /// `None` for a handle that is not a timer's.
    #[pyo3(get, name = "_when")]
    when: Option<f64>,
    pub place: Place,
}

/// The standard library's functions that handles need.
struct Library {
    end_sleep: Py<PyAny>,
    new_context: Py<PyAny>,
    copy_context: Py<PyAny>,
    run_in_context: Py<PyAny>,
}

#[inline]
fn library(py: Python<'_>) -> PyResult<&Library> {
    static LIBRARY: PyOnceLock<Library> = PyOnceLock::new();
    LIBRARY.get_or_try_init(py, || {
        let (futures, contexts) = (py.import("asyncio.futures")?, py.import("contextvars")?);
        let class = contexts.getattr("Context")?;
        Ok(Library {
            end_sleep: futures.getattr("_set_result_unless_cancelled")?.unbind(),
            copy_context: contexts.getattr("copy_context")?.unbind(),
            run_in_context: class.getattr("run")?.unbind(),
            new_context: class.unbind(),
        })
    })
}

/// asyncio's `_set_result_unless_cancelled`, without the cost of a frame.
fn end_sleep<'py>(
    future: &Bound<'py, PyAny>,
    result: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = future.py();
    match future.call_method0(intern!(py, "cancelled"))?.is_truthy()? {
        true => Ok(py.None().into_bound(py)),
        false => call_method(future, intern!(py, "set_result"), result),
    }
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
        let (py, library) = (engine.py(), library(engine.py())?);
        let context = match context {
            Some(given) => Context::Given(given.unbind()),
            None if callback.is(&library.end_sleep) && args.len() == 2 => Context::Needless,
            None => match library.copy_context.bind(py).call0()? {
                copy if copy.is_empty()? => Context::Empty,
                copy => Context::Given(copy.unbind()),
            },
        };
        let handle = Self {
            engine: engine.clone().unbind(),
            callback: Some(callback.unbind()),
            args: Arguments::new(args),
            context,
            when,
            place,
        };
        Bound::new(py, handle)
    }
}

#[pymethods]
impl Handle {
    pub fn _run(this: &Bound<'_, Self>) -> PyResult<()> {
        let (py, library, handle) = (this.py(), library(this.py())?, this.borrow());
        let own = |object: &Py<PyAny>| object.bind(py).clone();
        let Some(callback) = handle.callback.as_ref().map(own) else {
            return Ok(());
        };
        let (few, many) = match &handle.args {
            Arguments::Few(few) => (few.each_ref().map(|arg| arg.as_ref().map(own)), None),
            Arguments::Many(many) => ([None, None], Some(many.bind(py).clone())),
        };
        let (is_needless, given) = match &handle.context {
            Context::Given(context) => (false, Some(own(context))),
            context => (matches!(context, Context::Needless), None),
        };
        drop(handle);
        let run = library.run_in_context.bind(py);
        let context = || given.map_or_else(|| Self::get_context(this), Ok);
        let ran = match (&few, many) {
            ([Some(future), Some(result)], _) if is_needless => end_sleep(future, result),
            ([Some(a), Some(b)], _) => call_with(run, &[&context()?, &callback, a, b]),
            ([Some(a), _], _) => call_with(run, &[&context()?, &callback, a]),
            (_, None) => call_with(run, &[&context()?, &callback]),
            (_, Some(many)) => {
                let first = [context()?, callback.clone()];
                let all: Vec<_> = first.into_iter().chain(&many).collect();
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
        let _freed = (
            handle.callback.take(),
            std::mem::replace(&mut handle.args, Arguments::NONE),
        );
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

    #[getter(_args)]
    fn args<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let args = self.callback.as_ref().map(|_| self.args.to_tuple(py));
        args.transpose()
    }

    fn get_context<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let py = this.py();
        if let Context::Given(context) = &this.borrow().context {
            return Ok(context.bind(py).clone());
        }
        let context = library(py)?.new_context.bind(py).call0()?;
        if let kept @ Context::Empty = &mut this.borrow_mut().context {
            *kept = Context::Given(context.clone().unbind());
        }
        Ok(context)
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
        match &self.args {
            Arguments::Few(few) => few.iter().try_for_each(|arg| visit.call(arg))?,
            Arguments::Many(many) => visit.call(many)?,
        }
        if let Place::Loop(stock) = &self.place {
            visit.call(stock)?;
        }
        match &self.context {
            Context::Given(context) => visit.call(context),
            _ => Ok(()),
        }
    }

    fn __clear__(&mut self) {
        (self.callback, self.args, self.place) = (None, Arguments::NONE, Place::Nowhere);
    }
}
