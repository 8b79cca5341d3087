//! Finds the functions that ours stand in front of: libc's, or another preloaded library's.

use core::ffi::{CStr, c_void};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// Runs a block when the library is loaded.
macro_rules! at_load {
    ($body:block) => {
        const _: () = {
            extern "C" fn run() $body
            #[used]
            #[unsafe(link_section = ".init_array")]
            static RUN: extern "C" fn() = run;
        };
    };
}

/// Calls the next function of this name, with the type of the one that is in scope.
///
/// It is looked up at load, since `dlsym` is not safe in a signal handler or after `vfork`.
macro_rules! next {
    (@infer $argument:expr) => { _ };
    ($name:ident($($argument:expr),* $(,)?)) => {{
        static NEXT: $crate::next::Next = $crate::next::Next::new(concat!(stringify!($name), "\0"));
        at_load!({
            NEXT.find();
        });
        let own: unsafe extern "C" fn($(next!(@infer $argument)),*) -> _ = $name;
        NEXT.like(own)($($argument),*)
    }};
}

pub struct Next {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
}

impl Next {
    pub const fn new(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else {
            panic!("a name ends with a zero");
        };
        Self {
            name,
            address: AtomicPtr::new(null_mut()),
        }
    }

    #[cold]
    pub fn find(&self) -> *mut c_void {
        let name = self.name.as_ptr();
        let mut address = null_mut();
        // Before glibc 2.36, `dlsym` gives the oldest version, whose `timer_t` is another type.
        if self.name.to_bytes().starts_with(b"timer_") {
            // SAFETY: both strings end with a zero.
            address = unsafe { libc::dlvsym(libc::RTLD_NEXT, name, c"GLIBC_2.34".as_ptr()) };
        }
        if address.is_null() {
            // SAFETY: the name ends with a zero.
            address = unsafe { libc::dlsym(libc::RTLD_NEXT, name) };
        }
        if address.is_null() {
            // SAFETY: no precondition. It keeps the program from finding our error.
            unsafe { libc::dlerror() };
        }
        self.address.store(address, Relaxed);
        address
    }

    /// Null if there is none, or until it has been looked for.
    pub fn found(&self) -> *mut c_void {
        self.address.load(Relaxed)
    }

    /// # Safety
    /// `F` is the type of a pointer to this function.
    #[inline]
    pub unsafe fn like<F: Copy>(&self, _: F) -> F {
        let mut address = self.found();
        if address.is_null() {
            address = self.find();
            if address.is_null() {
                crate::report::fail(format_args!("this C library has no {:?}", self.name));
            }
        }
        // SAFETY: the caller's promise.
        unsafe { core::mem::transmute_copy(&address) }
    }
}
