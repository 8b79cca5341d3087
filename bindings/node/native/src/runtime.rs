//! The functions of libuv and V8 that Node exports beside Node-API.
//!
//! They are looked up on first use, so that all but async advances work in a runtime without them.

use std::ffi::{c_int, c_void};
use std::sync::LazyLock;

#[cfg(unix)]
use libloading::os::unix::Library;
#[cfg(windows)]
use libloading::os::windows::Library;
use tickline::{Error, Result};

type Question<Answer> = unsafe extern "C" fn(*mut c_void) -> Answer;
/// Or else the name of what is missing.
type Found = std::result::Result<Runtime, &'static str>;
type Visitor = unsafe extern "C" fn(*mut c_void, *mut c_void);

/// `v8::Isolate::GetCurrent` and `v8::Isolate::HasPendingBackgroundTasks`.
const V8_NAMES: [&str; 2] = if cfg!(target_env = "msvc") {
    [
        "?GetCurrent@Isolate@v8@@SAPEAV12@XZ",
        "?HasPendingBackgroundTasks@Isolate@v8@@QEAA_NXZ",
    ]
} else {
    [
        "_ZN2v87Isolate10GetCurrentEv",
        "_ZN2v87Isolate25HasPendingBackgroundTasksEv",
    ]
};

pub struct Runtime {
    pub uv_backend_fd: Question<c_int>,
    pub uv_handle_get_type: Question<c_int>,
    pub uv_has_ref: Question<c_int>,
    pub uv_is_active: Question<c_int>,
    pub uv_is_closing: Question<c_int>,
    pub uv_is_readable: Question<c_int>,
    pub uv_pipe_getpeername: unsafe extern "C" fn(*mut c_void, *mut u8, *mut usize) -> c_int,
    pub uv_walk: unsafe extern "C" fn(*mut c_void, Visitor, *mut c_void),
    pub current_isolate: unsafe extern "C" fn() -> *mut c_void,
    pub has_background_tasks: Question<bool>,
}

impl Runtime {
    #[inline]
    pub fn get() -> Result<&'static Self> {
        static FOUND: LazyLock<Found> = LazyLock::new(Runtime::find);
        FOUND.as_ref().map_err(|name| {
            Error::Unsupported(format!(
                "cannot see this runtime's event loop, since it has no {name}\n\
                 help: use Node, or `waitForIo: false`"
            ))
        })
    }

    fn find() -> Found {
        #[cfg(unix)]
        let program = Library::this();
        #[cfg(windows)]
        let program = Library::this().map_err(|_| "module handle")?;
        macro_rules! find {
            ($name:expr) => {
                // SAFETY: the field has the type that uv.h or v8-isolate.h gives the function, a
                // method's receiver being its first argument, and the program is never unloaded.
                *unsafe { program.get($name.as_bytes()) }.map_err(|_| $name)?
            };
        }
        Ok(Self {
            uv_backend_fd: find!("uv_backend_fd"),
            uv_handle_get_type: find!("uv_handle_get_type"),
            uv_has_ref: find!("uv_has_ref"),
            uv_is_active: find!("uv_is_active"),
            uv_is_closing: find!("uv_is_closing"),
            uv_is_readable: find!("uv_is_readable"),
            uv_pipe_getpeername: find!("uv_pipe_getpeername"),
            uv_walk: find!("uv_walk"),
            current_isolate: find!(V8_NAMES[0]),
            has_background_tasks: find!(V8_NAMES[1]),
        })
    }
}
