//! Errors and panics, turned into a status and a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::types::*;
use crate::error::Error;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// A call's failure, as C sees it.
#[derive(Debug)]
pub struct Failure(pub tickline_status, pub String);

impl Failure {
    /// The argument called `name` is NULL.
    pub fn null(name: &str) -> Self {
        Self(TICKLINE_NULL_ARGUMENT, format!("`{name}` is NULL"))
    }

    /// Leaves the message for [`last_error`], and gives the status.
    #[cold]
    pub fn report(self) -> tickline_status {
        let message = CString::new(self.1.replace('\0', " ")).unwrap_or_default();
        // A thread that is exiting has nowhere to keep it.
        let _ = LAST_ERROR.try_with(|last| last.replace(message));
        self.0
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::InvalidInput(_) => TICKLINE_INVALID_ARGUMENT,
            Error::OutOfRange(_) => TICKLINE_OUT_OF_RANGE,
            Error::AlreadyAdvancing(_) => TICKLINE_ALREADY_ADVANCING,
            Error::Stalled(_) => TICKLINE_STALLED,
            Error::NeedsAsync(_) => TICKLINE_NEEDS_SERVING,
            Error::NotReached(_) | Error::PastLimit(_) => TICKLINE_NOT_REACHED,
            Error::ProgramFailed(_) => TICKLINE_PROGRAM_FAILED,
            Error::TimelineLost(_) => TICKLINE_TIMELINE_LOST,
            Error::Unsupported(_) => TICKLINE_UNSUPPORTED,
            Error::Os(_) => TICKLINE_OS_ERROR,
            Error::Diverged(_) => TICKLINE_DIVERGED,
            Error::Damaged(_) => TICKLINE_DAMAGED,
        };
        Self(status, error.to_string())
    }
}

/// Runs the body of a C function, so that no panic leaves it.
#[inline(always)]
pub fn guard(body: impl FnOnce() -> Result<(), Failure>) -> tickline_status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => TICKLINE_OK,
        Ok(Err(failure)) => failure.report(),
        Err(panic) => {
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref().copied());
            Failure(
                TICKLINE_INTERNAL_ERROR,
                format!("internal error: {}", text.unwrap_or("a panic")),
            )
            .report()
        }
    }
}

/// This thread's last message in this copy of the core. It lasts until the next failure.
pub extern "C" fn last_error() -> *const c_char {
    LAST_ERROR
        .try_with(|last| last.borrow().as_ptr())
        .unwrap_or(c"".as_ptr())
}
