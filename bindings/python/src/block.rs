//! Entering and leaving a `virtual` block, which a suite does once a test.

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

use crate::clock::Scheduler;
use crate::{errors, installing};

type Given = Option<Py<PyAny>>;

#[pyclass(subclass, module = "tickline._native")]
pub struct Block {
    at: Given,
    skip: bool,
    /// The setting of TZ.
    zone: Given,
    seed: Given,
    limit: Given,
    stall_limit: Given,
    /// Each open block's clock, and the `Surroundings` that it has changed.
    open: Vec<(tickline::Scheduler, Given)>,
}

/// A `VirtualClock` around `core`, without the cost of its `__init__`.
fn public_clock(py: Python<'_>, core: Scheduler) -> PyResult<Bound<'_, PyAny>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let class = CLASS.import(py, "tickline._clocks", "VirtualClock")?;
    // SAFETY: the GIL is held, and an instance of a class written in Python needs no more set-up.
    let clock = unsafe {
        let clock = pyo3::ffi::PyType_GenericAlloc(class.as_type_ptr(), 0);
        Bound::from_owned_ptr_or_err(py, clock)?
    };
    clock.setattr(intern!(py, "_core"), core)?;
    Ok(clock)
}

fn restore(py: Python<'_>, surroundings: &Given) -> PyResult<()> {
    let restore = |changed: &Py<PyAny>| changed.call_method0(py, "restore").map(drop);
    surroundings.iter().try_for_each(restore)
}

#[pymethods]
impl Block {
    #[new]
    #[pyo3(signature = (at=None, *, skip=true, tz=None, seed=None, limit=None, stall_limit=None))]
    fn new(
        at: Option<Bound<'_, PyAny>>,
        #[pyo3(from_py_with = crate::convert::is_true)] skip: bool,
        tz: Option<Bound<'_, PyAny>>,
        seed: Given,
        limit: Given,
        stall_limit: Given,
    ) -> PyResult<Self> {
        if let Some(at) = at.as_ref().filter(|at| at.is_callable()) {
            return Err(PyTypeError::new_err(format!(
                "{at:?} is not a date: to decorate it, write @tickline.virtual()"
            )));
        }
        let setting_for = |tz: Bound<'_, PyAny>| {
            let zones = tz.py().import("tickline._zones")?;
            zones.call_method1("setting_for", (tz,)).map(Bound::unbind)
        };
        Ok(Self {
            at: at.map(Bound::unbind),
            skip,
            zone: tz.map(setting_for).transpose()?,
            seed,
            limit,
            stall_limit,
            open: Vec::new(),
        })
    }

    fn __enter__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        static SURROUNDINGS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = this.py();
        let block = this.borrow()._fresh(py);
        // The zone comes first, since `at` is read in it.
        let surroundings = (block.zone.is_some() || block.seed.is_some()).then(|| {
            let class = SURROUNDINGS.import(py, "tickline._virtual", "Surroundings")?;
            class.call1((&block.zone,)).map(Bound::unbind)
        });
        let surroundings = surroundings.transpose()?;
        let enter = || {
            let given = |value: &Given| value.as_ref().map(|value| value.bind(py).clone());
            let (at, seed) = (given(&block.at), given(&block.seed));
            let limits = (given(&block.limit), given(&block.stall_limit));
            let core = Scheduler::new_virtual(py, at, seed, limits.0, limits.1)?;
            if let (Some(surroundings), Some(seed)) = (&surroundings, &block.seed) {
                surroundings.call_method1(py, "seed", (seed,))?;
            }
            let scheduler = core.0.clone();
            let clock = public_clock(py, core)?;
            installing::install(&clock, &scheduler, block.skip)?;
            PyResult::Ok((scheduler, clock))
        };
        let (scheduler, clock) = enter().inspect_err(|_| drop(restore(py, &surroundings)))?;
        this.borrow_mut().open.push((scheduler, surroundings));
        Ok(clock)
    }

    #[pyo3(signature = (_kind, _error, _traceback, /))]
    fn __exit__(
        this: &Bound<'_, Self>,
        _kind: &Bound<'_, PyAny>,
        _error: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let py = this.py();
        let Some((scheduler, surroundings)) = this.borrow_mut().open.pop() else {
            let message = "this block has not been entered".into();
            return Err(errors::named(py, "StateError", message));
        };
        installing::uninstall(py, &scheduler).and(restore(py, &surroundings))
    }

    /// A copy that is not open, so that overlapping calls each end their own block.
    fn _fresh(&self, py: Python<'_>) -> Self {
        let copy = |value: &Given| value.as_ref().map(|value| value.clone_ref(py));
        Self {
            at: copy(&self.at),
            skip: self.skip,
            zone: copy(&self.zone),
            seed: copy(&self.seed),
            limit: copy(&self.limit),
            stall_limit: copy(&self.stall_limit),
            open: Vec::new(),
        }
    }
}
