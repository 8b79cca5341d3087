//! Looks modules up without importing them.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

/// The module called `name`, if something has imported it.
pub fn loaded<'py>(name: &Bound<'py, PyString>) -> PyResult<Option<Bound<'py, PyModule>>> {
    // SAFETY: the GIL is held, and the interpreter keeps its table of modules alive.
    let modules = unsafe { Bound::from_borrowed_ptr(name.py(), ffi::PyImport_GetModuleDict()) };
    let module = modules.cast::<PyDict>()?.get_item(name)?;
    Ok(module.and_then(|module| module.cast_into().ok()))
}
