//! The core's errors as Python's exceptions, which `tickline._errors` defines.

use std::any::Any;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tickline::Error;

/// The exception called `class`.
pub fn named(py: Python<'_>, class: &str, message: String) -> PyErr {
    let errors = py.import("tickline._errors");
    let error = errors.and_then(|errors| errors.call_method1(class, (message,)));
    error.map_or_else(|failure| failure, PyErr::from_value)
}

pub fn from_panic(py: Python<'_>, panic: &(dyn Any + Send)) -> PyErr {
    let text = panic.downcast_ref::<&str>().copied();
    let text = text.or(panic.downcast_ref::<String>().map(String::as_str));
    named(py, "InternalError", text.unwrap_or("a panic").into())
}

#[cold]
fn from_core(py: Python<'_>, error: &Error) -> PyErr {
    let class = match error {
        Error::InvalidInput(_) | Error::OutOfRange(_) => {
            return PyValueError::new_err(error.to_string());
        }
        Error::AlreadyAdvancing(_) => "AlreadyAdvancingError",
        Error::Stalled(_) => "StalledError",
        Error::NeedsAsync(_) => "NeedsAsyncError",
        Error::NotReached(_) => "NotReachedError",
        Error::PastLimit(_) => "LimitError",
        Error::ProgramFailed(_) => "ProgramFailedError",
        Error::TimelineLost(_) => "TimelineLostError",
        Error::Unsupported(_) => "UnsupportedError",
        Error::Os(_) => "OperatingSystemError",
        Error::Diverged(_) => "DivergedError",
        Error::Damaged(_) => "DamagedError",
        _ => "InternalError",
    };
    named(py, class, error.to_string())
}

pub trait OrRaise<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T>;
}

impl<T> OrRaise<T> for tickline::Result<T> {
    #[inline]
    fn or_raise(self, py: Python<'_>) -> PyResult<T> {
        self.map_err(|error| from_core(py, &error))
    }
}
