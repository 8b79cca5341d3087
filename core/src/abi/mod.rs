//! The clock handle of the C ABI.
//!
//! A process can hold two copies of the core, such as a Python extension and `libtickline.so`.
//! Their locks cannot wake each other's threads, so a handle starts with a table of functions, and
//! every call goes through it to the copy that made the handle.

mod arguments;
mod calls;
mod engine;
#[cfg(feature = "recording")]
mod session;
mod sharing;
mod status;
mod types;
mod unrecorded;

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::Arc;

use parking_lot::Mutex;
#[cfg(feature = "recording")]
pub use session::replay_open;
pub use status::{Failure, guard, last_error};
pub use types::*;

use crate::clock::{Claim, Scheduler, SharedTimeline};

/// The name of the Python capsule that holds a `tickline_clock *`.
pub const CAPSULE_NAME: &CStr = c"tickline.clock";

const MAGIC: u64 = u64::from_le_bytes(*b"tickclok");

/// The start of every handle, which is all that another copy of the core may read.
#[repr(C)]
#[derive(Debug)]
pub struct Head {
    magic: u64,
    abi_version: u32,
    table: &'static Table,
}

impl Head {
    /// The table of the copy that made `clock`, if it has the function that ends at `end`.
    ///
    /// # Safety
    ///
    /// `clock` is NULL, or points to memory as large as a `Head`.
    #[inline]
    pub unsafe fn table(clock: *const Self, end: usize) -> Result<*const Table, Failure> {
        // SAFETY: the caller's promise. The table is read only behind the magic number, and only
        // its first field, which every version has.
        unsafe {
            if clock.is_null() || (*clock).magic != MAGIC {
                return Err(Self::not_a_clock(clock));
            }
            let table: *const Table = (&raw const (*clock).table).cast::<*const Table>().read();
            if (*clock).abi_version != TICKLINE_ABI_VERSION || (*table).size < end {
                return Err(Self::mismatch((*clock).abi_version));
            }
            Ok(table)
        }
    }

    #[cold]
    fn not_a_clock(clock: *const Self) -> Failure {
        match clock.is_null() {
            true => Failure::null("clock"),
            false => Failure(
                TICKLINE_NULL_ARGUMENT,
                "`clock` is not a tickline clock".into(),
            ),
        }
    }

    #[cold]
    fn mismatch(version: u32) -> Failure {
        Failure(
            TICKLINE_UNSUPPORTED,
            format!(
                "this clock comes from a release of tickline (ABI {version}) that lacks this call (ABI {TICKLINE_ABI_VERSION})\nhelp: use one release throughout the process"
            ),
        )
    }
}

/// A `tickline_clock`.
#[repr(C)]
#[derive(Debug)]
pub struct Handle {
    head: Head,
    scheduler: Scheduler,
    timeline: Mutex<Option<(Arc<SharedTimeline>, CString)>>,
    holds: Mutex<Vec<Claim>>,
    #[cfg(feature = "recording")]
    session: Option<session::Owned>,
}

impl Handle {
    /// A new `tickline_clock *` for `scheduler`. End it with [`Self::free`] or `tickline_clock_free`.
    pub fn into_raw(scheduler: Scheduler) -> *mut Self {
        Self::new(scheduler).leak()
    }

    /// [`Self::into_raw`] for a clock that has just been made, and that only C will hold.
    pub fn owning(scheduler: Scheduler) -> *mut Self {
        Self::into_raw(scheduler.kept())
    }

    fn new(scheduler: Scheduler) -> Self {
        let head = Head {
            magic: MAGIC,
            abi_version: TICKLINE_ABI_VERSION,
            table: &calls::TABLE,
        };
        Self {
            head,
            scheduler,
            timeline: Mutex::default(),
            holds: Mutex::default(),
            #[cfg(feature = "recording")]
            session: None,
        }
    }

    fn leak(self) -> *mut Self {
        Arc::into_raw(Arc::new(self)).cast_mut()
    }

    /// Gives up one reference to a handle.
    ///
    /// # Safety
    ///
    /// `handle` came from this copy's [`Self::into_raw`], and that reference is not used again.
    pub unsafe fn free(handle: *const Self) {
        // SAFETY: the caller's promise.
        unsafe { Arc::decrement_strong_count(handle) }
    }
}

type Clock = *const Handle;
type Status = tickline_status;

/// Each function does what its namesake in `tickline.h` says. Entries are only ever appended.
#[repr(C)]
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Table {
    size: usize,
    pub last_error: extern "C" fn() -> *const c_char,
    pub retain: unsafe extern "C" fn(Clock) -> Status,
    pub free: unsafe extern "C" fn(Clock) -> Status,
    pub kind: unsafe extern "C" fn(Clock, *mut tickline_kind) -> Status,
    pub now_ns: unsafe extern "C" fn(Clock) -> i64,
    pub wall_now: unsafe extern "C" fn(Clock, *mut i64, *mut u32) -> Status,
    pub wall_fault: unsafe extern "C" fn(Clock, *const c_char, *const c_char) -> Status,
    pub seed: unsafe extern "C" fn(Clock, *mut u64) -> Status,
    pub set_seed: unsafe extern "C" fn(Clock, u64) -> Status,
    pub set_stall_limit: unsafe extern "C" fn(Clock, i64) -> Status,
    pub sleep_until: unsafe extern "C" fn(Clock, i64) -> Status,
    pub sleep_until_wall: unsafe extern "C" fn(Clock, i64, u32) -> Status,
    pub timer_at: unsafe extern "C" fn(Clock, i64, &tickline_callback, *mut u64) -> Status,
    pub timer_every: unsafe extern "C" fn(Clock, i64, &tickline_callback, *mut u64) -> Status,
    pub timer_at_wall:
        unsafe extern "C" fn(Clock, i64, u32, &tickline_callback, *mut u64) -> Status,
    pub timer_cancel: unsafe extern "C" fn(Clock, u64) -> Status,
    pub next_deadline: unsafe extern "C" fn(Clock, *mut i64) -> Status,
    pub fd: unsafe extern "C" fn(Clock, *mut i32) -> Status,
    pub dispatch: unsafe extern "C" fn(Clock) -> Status,
    pub advance_to: unsafe extern "C" fn(Clock, i64) -> Status,
    pub suspend: unsafe extern "C" fn(Clock, i64) -> Status,
    pub advance_until: unsafe extern "C" fn(Clock, tickline_condition, *mut c_void, i64) -> Status,
    pub hold: unsafe extern "C" fn(Clock) -> Status,
    pub release: unsafe extern "C" fn(Clock) -> Status,
    pub share: unsafe extern "C" fn(Clock, *mut *const c_char) -> Status,
    pub spawn:
        unsafe extern "C" fn(Clock, *const c_char, *const *const c_char, u32, *mut i32) -> Status,
    pub close: unsafe extern "C" fn(Clock) -> Status,
    pub copy: unsafe extern "C" fn(Clock, *mut *mut Handle) -> Status,
    pub host_wall_now: unsafe extern "C" fn(Clock, *const c_char, *mut i64, *mut u32) -> Status,
    pub record_open: unsafe extern "C" fn(
        Clock,
        *const c_char,
        *const tickline_record_options,
        *mut *mut Handle,
    ) -> Status,
    pub record_input: unsafe extern "C" fn(Clock, *const c_char, *const c_void, usize) -> Status,
    pub record_checkpoint: unsafe extern "C" fn(Clock, *const c_char, u64) -> Status,
    pub record_draw: unsafe extern "C" fn(Clock, *const c_char, *mut c_void, usize) -> Status,
    pub record_effect: unsafe extern "C" fn(Clock, *mut tickline_effect) -> Status,
    pub record_finish: unsafe extern "C" fn(Clock) -> Status,
    pub replay_run:
        unsafe extern "C" fn(Clock, tickline_input_handler, *mut c_void, *mut u64) -> Status,
}
