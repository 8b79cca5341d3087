//! Recorded values as `tickline._recording.values` passes them. A tuple is a type's name and its
//! data, and all else is itself.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString};
use tickline::recording::Value;

pub struct Wire(pub Value);

fn to_value(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    Ok(if object.is_none() {
        Value::Null
    } else if let Ok(text) = object.cast::<PyString>() {
        text.to_str()?.into()
    } else if let Ok(truth) = object.cast::<PyBool>() {
        truth.is_true().into()
    } else if object.is_instance_of::<PyInt>() {
        object.extract::<i128>()?.into()
    } else if let Ok(number) = object.cast::<PyFloat>() {
        number.value().into()
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        bytes.as_bytes().into()
    } else if let Ok(items) = object.cast::<PyList>() {
        let items = items.iter().map(|item| to_value(&item));
        Value::List(items.collect::<PyResult<_>>()?)
    } else if let Ok(fields) = object.cast::<PyDict>() {
        let fields = fields
            .iter()
            .map(|(key, item)| Ok((to_value(&key)?, to_value(&item)?)));
        Value::Map(fields.collect::<PyResult<_>>()?)
    } else {
        let (name, Wire(data)): (String, Wire) = object.extract()?;
        Value::typed(&name, data)
    })
}

impl<'py> FromPyObject<'_, 'py> for Wire {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        to_value(&object).map(Self)
    }
}

impl<'py> IntoPyObject<'py> for Wire {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match self.0 {
            Value::Null | Value::Undefined => Ok(py.None().into_bound(py)),
            Value::Bool(truth) => truth.into_bound_py_any(py),
            Value::Int(number) => crate::convert::integer(py, number),
            Value::Float(number) => number.into_bound_py_any(py),
            Value::Text(text) => text.into_bound_py_any(py),
            Value::Bytes(bytes) => Ok(PyBytes::new(py, &bytes).into_any()),
            Value::List(items) => Ok(PyList::new(py, items.into_iter().map(Self))?.into_any()),
            Value::Map(fields) => {
                let dict = PyDict::new(py);
                for (key, item) in fields {
                    dict.set_item(Self(key), Self(item))?;
                }
                Ok(dict.into_any())
            }
            Value::Typed(name, data) => (name, Self(*data)).into_bound_py_any(py),
        }
    }
}
