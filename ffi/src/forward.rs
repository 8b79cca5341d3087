//! Calls a handle's function in the copy of the core that made the handle.

use std::ffi::CStr;

use tickline::abi::{Failure, Table, tickline_status};

/// Calls `function` in the table of `clock`, and gives its status. `refused` runs if there is no such table.
macro_rules! forward {
    ($clock:ident.$function:ident($($argument:expr),*) $(, refused: $refused:expr)?) => {{
        let end = std::mem::offset_of!(tickline::abi::Table, $function) + size_of::<usize>();
        // SAFETY: the caller passes NULL or a live handle, and pointers that are NULL or valid. The
        // table is long enough to have the function, and lives as long as the process.
        unsafe {
            match tickline::abi::Head::table($clock.cast(), end) {
                Ok(table) => match ((*table).$function)($clock.cast(), $($argument),*) {
                    tickline::abi::TICKLINE_OK => tickline::abi::TICKLINE_OK,
                    status => crate::forward::relay_failure(table, status),
                },
                Err(failure) => {
                    $($refused;)?
                    failure.report()
                }
            }
        }
    }};
}

/// Copies the message from the copy that failed into this one, where `tickline_last_error` looks.
#[cold]
pub(crate) unsafe fn relay_failure(
    table: *const Table,
    status: tickline_status,
) -> tickline_status {
    // SAFETY: every version of the table has `last_error`, which gives a C string.
    let message = unsafe { CStr::from_ptr(((*table).last_error)()) };
    Failure(status, message.to_string_lossy().into_owned()).report()
}
