//! Finds the method definition behind a builtin.
//!
//! The definition's place in the object is outside the stable ABI. So no pointer is followed until
//! the fields around it have been found where CPython 3.10 to 3.14 keep them.

use std::ffi::CStr;

use pyo3::ffi::{self, PyMethodDef, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyDict};

use crate::errors;

const WORD: usize = size_of::<usize>();

/// The definition that `builtin`, a C function or a C type's method, shares with all its copies.
pub fn definition(builtin: &Bound<'_, PyAny>, label: &str) -> PyResult<*mut PyMethodDef> {
    let refuse = |cause: &str| {
        let message = format!("cannot put {label} on the clock: {cause}");
        errors::named(builtin.py(), "UnsupportedError", message)
    };
    let found = if builtin.is_instance_of::<PyCFunction>() {
        in_function(builtin)?
    } else if is_descriptor(builtin) {
        in_descriptor(builtin)?
    } else {
        return Err(refuse(&format!(
            "it is {builtin:?}, not the interpreter's own builtin"
        )));
    };
    let name: String = builtin.getattr("__name__")?.extract()?;
    // SAFETY: the fields around it matched, so it points to a definition, whose name is a C string.
    let is_named = |def: &*mut PyMethodDef| unsafe {
        !def.is_null() && CStr::from_ptr((**def).ml_name).to_bytes() == name.as_bytes()
    };
    found
        .filter(is_named)
        .ok_or_else(|| refuse("this interpreter does not lay it out as CPython 3.10 to 3.14 do"))
}

fn is_descriptor(object: &Bound<'_, PyAny>) -> bool {
    let kind = object.get_type_ptr();
    kind == &raw mut ffi::PyMethodDescr_Type || kind == &raw mut ffi::PyClassMethodDescr_Type
}

/// A function's fields begin: definition, self.
fn in_function(function: &Bound<'_, PyAny>) -> PyResult<Option<*mut PyMethodDef>> {
    let Some([def, receiver]) = first_fields(function)? else {
        return Ok(None);
    };
    let def = def.cast::<PyMethodDef>();
    // SAFETY: `function` is a C function, and `def` is read only once its neighbour has matched.
    let matches = unsafe {
        receiver == ffi::PyCFunction_GetSelf(function.as_ptr())
            && !def.is_null()
            && (*def).ml_flags == ffi::PyCFunction_GetFlags(function.as_ptr())
    };
    Ok(matches.then_some(def))
}

/// A descriptor's fields begin: type, name, qualified name, definition.
fn in_descriptor(descriptor: &Bound<'_, PyAny>) -> PyResult<Option<*mut PyMethodDef>> {
    let Some([owner, name, _, def]) = first_fields(descriptor)? else {
        return Ok(None);
    };
    let matches = owner == descriptor.getattr("__objclass__")?.as_ptr()
        && name == descriptor.getattr("__name__")?.as_ptr();
    Ok(matches.then_some(def.cast()))
}

/// The first `N` words after the object's header, if it has as many.
fn first_fields<const N: usize>(object: &Bound<'_, PyAny>) -> PyResult<Option<[*mut PyObject; N]>> {
    let size_of = |kind: Bound<'_, PyAny>| kind.getattr("__basicsize__")?.extract::<usize>();
    let header = size_of(object.py().get_type::<PyAny>().into_any())?;
    if size_of(object.get_type().into_any())? < header + N * WORD {
        return Ok(None);
    }
    // SAFETY: the words lie inside the live object, as its type's size has just shown.
    Ok(Some(unsafe {
        object.as_ptr().byte_add(header).cast::<[_; N]>().read()
    }))
}

/// A copy of what is registered with a `select.poll()` object, which has no way to ask. Its first
/// field is that dict.
#[pyfunction]
pub fn poll_registrations<'py>(poller: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
    let py = poller.py();
    let is_known = poller.get_type().fully_qualified_name()? == "select.poll"
        && first_fields::<4>(poller)?.is_some()
        && first_fields::<5>(poller)?.is_none();
    let Some([dict]) = first_fields(poller)?.filter(|_| is_known) else {
        let message = format!("cannot put {poller:?} on the clock: its layout is not known");
        return Err(errors::named(py, "UnsupportedError", message));
    };
    // SAFETY: the object has the name and the size of the type whose first field is a live object.
    unsafe { Bound::from_borrowed_ptr(py, dict) }
        .cast::<PyDict>()?
        .copy()
}
