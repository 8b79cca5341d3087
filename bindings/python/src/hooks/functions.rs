//! Swaps the code inside the standard library's Python functions, as `site` does for builtins.
//! `tickline._hooks.functions` says which, and makes the code.

use std::cell::{Cell, RefCell};

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyList;

use crate::gil_cell::GilCell;

/// A function, its own code, and the code that stands in for that.
type Swap = (Py<PyAny>, Py<PyAny>, Py<PyAny>);

struct Functions {
    /// Entries of the module's table whose functions have yet to be found.
    unbound: Py<PyList>,
    bind: Py<PyAny>,
    /// The descriptor of a function's `__code__`, and its setter, which is a third of `setattr`.
    code: Py<PyAny>,
    set: ffi::descrsetfunc,
    swaps: GilCell<RefCell<Vec<Swap>>>,
}

static FUNCTIONS: PyOnceLock<Functions> = PyOnceLock::new();
static IS_ON: GilCell<Cell<bool>> = GilCell::new(Cell::new(false));

fn load(py: Python<'_>) -> PyResult<Functions> {
    let module = py.import("tickline._hooks.functions")?;
    let bind = module.getattr("bind")?;
    let code = bind.get_type().getattr("__dict__")?.get_item("__code__")?;
    // SAFETY: the slot has this signature in every type, and is null in one that lacks it.
    let set: Option<ffi::descrsetfunc> = unsafe {
        let slot = ffi::PyType_GetSlot(code.get_type_ptr(), ffi::Py_tp_descr_set);
        std::mem::transmute::<*mut std::ffi::c_void, Option<ffi::descrsetfunc>>(slot)
    };
    Ok(Functions {
        unbound: module.getattr("unbound")?.cast_into()?.unbind(),
        bind: bind.unbind(),
        code: code.unbind(),
        set: set.expect("a function's code can be set"),
        swaps: GilCell::default(),
    })
}

/// Puts the hooks in, or takes them out.
pub fn turn(py: Python<'_>, on: bool) -> PyResult<()> {
    if IS_ON.get(py).replace(on) == on {
        return Ok(());
    }
    let functions = FUNCTIONS.get_or_try_init(py, || load(py))?;
    let swaps = functions.swaps.get(py);
    if on && !functions.unbound.bind(py).is_empty() {
        let found: Vec<Swap> = functions.bind.call0(py)?.extract(py)?;
        swaps.borrow_mut().extend(found);
    }
    // An audit hook may run in between, so no borrow spans the setting.
    let at = |index: usize| {
        let swaps = swaps.borrow();
        let (function, own, stand_in) = swaps.get(index)?;
        Some((function.as_ptr(), if on { stand_in } else { own }.as_ptr()))
    };
    for (function, code) in (0..).map_while(at) {
        // SAFETY: the GIL is held, and a swap's objects are never freed.
        if unsafe { (functions.set)(functions.code.as_ptr(), function, code) } < 0 {
            return Err(PyErr::fetch(py));
        }
    }
    Ok(())
}
