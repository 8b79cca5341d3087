//! Threads as the operating system knows them.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::thread::JoinHandle;

use crate::error::{Error, Result};

/// The kernel's id for this thread, or 0 where there is no use for one.
pub fn thread_id() -> i32 {
    #[cfg(target_os = "linux")]
    return rustix::thread::gettid().as_raw_nonzero().get();
    #[cfg(not(target_os = "linux"))]
    0
}

/// How often this thread has slept in the kernel, or 0 where that cannot be known.
pub fn times_waited() -> u64 {
    #[cfg(target_os = "linux")]
    // SAFETY: `rusage` is plain integers, so zeroes are valid, and the pointer is valid for a write.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage.ru_nvcsw as u64
    }
    #[cfg(not(target_os = "linux"))]
    0
}

/// Stands in for [`only_thread_flag`] where libc has none.
pub static NOT_KNOWN_ALONE: AtomicBool = AtomicBool::new(false);

/// True while the process has never had a second thread. glibc 2.32 and later keep it.
pub fn only_thread_flag() -> &'static AtomicBool {
    static FLAG: once_cell::sync::Lazy<&AtomicBool> = once_cell::sync::Lazy::new(|| {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: the symbol is a `char` of 0 or 1 that lasts as long as the process.
        if let Some(flag) = unsafe {
            let address = libc::dlsym(libc::RTLD_DEFAULT, c"__libc_single_threaded".as_ptr());
            address.cast::<AtomicBool>().as_ref()
        } {
            return flag;
        }
        &NOT_KNOWN_ALONE
    });
    *FLAG
}

/// A number that changes in a forked child, where the parent's other threads are gone.
#[inline]
pub fn fork_count() -> u32 {
    static FORKS: AtomicU32 = AtomicU32::new(0);
    #[cfg(unix)]
    {
        static REGISTER: std::sync::Once = std::sync::Once::new();
        extern "C" fn count() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        // SAFETY: the handler touches one atomic, which is allowed between fork and exec.
        REGISTER.call_once(|| unsafe {
            libc::pthread_atfork(None, None, Some(count));
        });
    }
    FORKS.load(Ordering::Relaxed)
}

/// Starts one of tickline's own threads. It blocks every signal, so that the program's signals
/// still reach the threads that expect them.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let start = || std::thread::Builder::new().name(name.into()).spawn(body);
    #[cfg(unix)]
    // SAFETY: both sets are valid for the calls, and the caller's mask is put back.
    let thread = unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let thread = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        thread
    };
    #[cfg(not(unix))]
    let thread = start();
    thread.map_err(Error::os("start a thread"))
}
