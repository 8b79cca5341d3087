//! Signals that are aimed at one thread. They may end its sleep, so the census is told first.

use core::ffi::{c_int, c_long};

use libc::{pid_t, pthread_t, sigval};

use crate::{kernel, timeline};

/// 0 stands for any process or thread.
pub fn announce(pid: pid_t, tid: pid_t) {
    if let Some(timeline) = timeline::virtual_time() {
        timeline.page.announce_wake(pid, tid);
    }
}

/// For a call that is made through `syscall`.
pub fn announce_call(number: c_long, first: usize, second: usize) {
    match number {
        libc::SYS_tgkill | libc::SYS_rt_tgsigqueueinfo => announce(first as _, second as _),
        libc::SYS_tkill => announce(0, 0),
        _ => {}
    }
}

macro_rules! announced {
    ($($name:ident($($argument:ident: $type:ty),*) wakes $pid:expr, $tid:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            announce($pid, $tid);
            // SAFETY: the caller's contract.
            unsafe { next!($name($($argument),*)) }
        }
    )*};
}

announced! {
    pthread_kill(thread: pthread_t, number: c_int) wakes kernel::pid(), 0;
    pthread_sigqueue(thread: pthread_t, number: c_int, value: sigval) wakes kernel::pid(), 0;
    pthread_cancel(thread: pthread_t) wakes kernel::pid(), 0;
    tgkill(pid: pid_t, tid: pid_t, number: c_int) wakes pid, tid;
}
