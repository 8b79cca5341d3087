//! What libuv's loop and V8 have in hand, for the core to judge.

use std::cell::RefCell;
use std::ffi::{c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use napi::sys;
use napi_derive::napi;
use tickline::event_loop::{self, Kinds, LoopWatch, Turn, Verdict, Waits};
use tickline::{OwnSockets, Result};

use crate::protocol::Int;
use crate::registers::Registers;
use crate::runtime::Runtime;

/// From libuv's `uv_handle_type`.
const UV_ASYNC: c_int = 1;
const UV_IDLE: c_int = 6;
const UV_NAMED_PIPE: c_int = 7;
const UV_PROCESS: c_int = 10;
const UV_TCP: c_int = 12;
const UV_UDP: c_int = 15;

/// The public fields that `uv_loop_t` has begun with throughout libuv 1.x.
#[repr(C)]
struct LoopHead {
    data: *mut c_void,
    active_handles: c_uint,
    handle_queue: [*mut c_void; 2],
    active_requests: c_uint,
}

thread_local! {
    static WATCH: RefCell<LoopWatch> = RefCell::default();
}

/// The loop of the calling thread, for use during one call from JavaScript.
pub struct EventLoop {
    head: *mut c_void,
    runtime: &'static Runtime,
}

impl EventLoop {
    #[inline]
    pub fn of(env: sys::napi_env) -> Result<Self> {
        let (runtime, mut head) = (Runtime::get()?, null_mut());
        // SAFETY: `env` is that of the call in progress, and the other argument is for output.
        let status = unsafe { sys::napi_get_uv_event_loop(env, &mut head) };
        assert_eq!(status, sys::Status::napi_ok, "Node always has a loop");
        let head = head.cast();
        Ok(Self { head, runtime })
    }

    /// `count_waits` has JavaScript fill in the registers of [`Waits`].
    #[inline]
    pub fn judge(self, turn: Turn, count_waits: impl Fn()) -> Verdict {
        WATCH.with_borrow_mut(|watch| watch.judge(&Seen(self, count_waits), turn))
    }

    /// The epoll or kqueue descriptor, which is readable while the loop has I/O to serve.
    fn descriptor(&self) -> Option<i32> {
        // SAFETY: it only reads a field of the loop.
        Some(unsafe { (self.runtime.uv_backend_fd)(self.head) }).filter(|&fd| fd >= 0)
    }

    /// Waits up to `limit` of real time for I/O, and says whether there is some.
    pub fn wait_for_io(&self, limit: Duration) -> bool {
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

struct Seen<F>(EventLoop, F);

impl<F: Fn()> event_loop::EventLoop for Seen<F> {
    #[inline]
    fn requests(&self) -> u32 {
        // SAFETY: the loop outlives the call, and only this thread writes the field.
        unsafe { (*self.0.head.cast::<LoopHead>()).active_requests }
    }

    #[inline]
    fn handles(&self) -> u32 {
        // SAFETY: as above.
        unsafe { (*self.0.head.cast::<LoopHead>()).active_handles }
    }

    fn has_io(&self) -> bool {
        self.0.wait_for_io(Duration::ZERO)
    }

    #[inline]
    fn is_compiling(&self) -> bool {
        let runtime = self.0.runtime;
        // SAFETY: JavaScript has called us, so this thread is in its isolate.
        unsafe { (runtime.has_background_tasks)((runtime.current_isolate)()) }
    }

    fn sockets(&self) -> OwnSockets {
        (self.0.descriptor()).map_or(OwnSockets::All, OwnSockets::InEpoll)
    }

    fn kinds(&self) -> Kinds {
        unsafe extern "C" fn note(handle: *mut c_void, seen: *mut c_void) {
            // SAFETY: libuv gives a live handle, and the pointer that it was given below.
            unsafe {
                let (runtime, kinds) = &mut *seen.cast::<(&Runtime, Kinds)>();
                if (runtime.uv_is_active)(handle) == 0 {
                    kinds.closing |= (runtime.uv_is_closing)(handle) != 0;
                    return;
                }
                if (runtime.uv_has_ref)(handle) == 0 {
                    return;
                }
                match (runtime.uv_handle_get_type)(handle) {
                    UV_ASYNC => kinds.doorbell = true,
                    UV_IDLE => kinds.immediates = true,
                    UV_PROCESS => kinds.child = true,
                    // One that listens is not readable.
                    UV_TCP => kinds.connection |= (runtime.uv_is_readable)(handle) != 0,
                    UV_UDP => kinds.connection = true,
                    // Only a server's end has a name.
                    UV_NAMED_PIPE => {
                        let (mut name, mut length) = ([0; 256], 256);
                        let peer_name = runtime.uv_pipe_getpeername;
                        let status = peer_name(handle, name.as_mut_ptr(), &mut length);
                        kinds.connection |= status == 0 && name[..length].iter().any(|&it| it != 0);
                    }
                    _ => {}
                }
            }
        }
        let mut seen = (self.0.runtime, Kinds::default());
        // SAFETY: this is the loop's thread, and `note` changes no handle.
        unsafe { (self.0.runtime.uv_walk)(self.0.head, note, (&raw mut seen).cast()) };
        seen.1
    }

    fn waits(&self) -> Waits {
        (self.1)();
        let count = |register: Int| Registers::get()[register].get() as u32;
        Waits {
            connects: count(Int::Connects),
            writes: count(Int::Writes),
            immediates: count(Int::Immediates),
            children: count(Int::Children),
        }
    }
}

#[napi]
pub fn begin_as_worker(ancestors: Vec<i32>) -> Vec<i32> {
    WATCH.with_borrow_mut(|watch| watch.begin_as_worker(&ancestors))
}

#[napi]
pub fn started_worker() {
    WATCH.with_borrow_mut(LoopWatch::started_worker);
}
