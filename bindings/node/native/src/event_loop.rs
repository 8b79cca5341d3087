//! A look at libuv's loop: whether anything is in flight, or has arrived and not been served.

use std::ffi::{c_uint, c_void};
use std::time::Duration;

use napi::sys;

/// The public fields that `uv_loop_t` has begun with throughout libuv 1.x.
#[repr(C)]
struct LoopHead {
    data: *mut c_void,
    active_handles: c_uint,
    handle_queue: [*mut c_void; 2],
    active_requests: c_uint,
}

#[derive(Clone, Copy)]
pub struct EventLoop(*const LoopHead);

impl EventLoop {
    /// The loop of the calling thread, for use during one call from JavaScript.
    pub fn of(env: sys::napi_env) -> Self {
        let mut event_loop = std::ptr::null_mut();
        // SAFETY: `env` is that of the call in progress, and the other argument is for output.
        let status = unsafe { sys::napi_get_uv_event_loop(env, &mut event_loop) };
        assert_eq!(
            status,
            sys::Status::napi_ok,
            "this runtime has no libuv loop"
        );
        Self(event_loop.cast())
    }

    /// How many requests are in flight, and how many handles keep the loop alive.
    pub fn counts(self) -> (u32, u32) {
        // SAFETY: the loop outlives the call, and only this thread writes these fields.
        unsafe { ((*self.0).active_requests, (*self.0).active_handles) }
    }

    /// The epoll or kqueue descriptor, which is readable while the loop has I/O to serve.
    #[cfg(unix)]
    pub fn descriptor(self) -> Option<i32> {
        type BackendFd = unsafe extern "C" fn(*const LoopHead) -> i32;
        static BACKEND_FD: std::sync::LazyLock<Option<BackendFd>> =
            std::sync::LazyLock::new(|| {
                // SAFETY: the name ends in NUL, and Node exports it with this signature or not at all.
                unsafe {
                    std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"uv_backend_fd".as_ptr()))
                }
            });
        // SAFETY: it only reads a field of the loop.
        BACKEND_FD.map(|backend_fd| unsafe { backend_fd(self.0) })
    }

    #[cfg(not(unix))]
    pub fn descriptor(self) -> Option<i32> {
        None
    }

    /// Waits up to `limit` of real time for I/O, and says whether there is some.
    pub fn wait_for_io(self, limit: Duration) -> bool {
        #[cfg(unix)]
        if let Some(descriptor) = self.descriptor() {
            // SAFETY: the loop keeps its descriptor open.
            let descriptor = unsafe { std::os::fd::BorrowedFd::borrow_raw(descriptor) };
            return tickline::os::wait_readable(descriptor, Some(limit));
        }
        tickline::os::sleep(limit);
        false
    }
}
