//! Enters a child on the page before its parent can exit and leave it unseen.

use core::ffi::c_int;

use libc::pid_t;
use rustix::fd::IntoRawFd;

use crate::timeline::{self, Timeline};
use crate::timers;

pub fn announce(timeline: &Timeline, pid: pid_t) {
    if !timeline.is_apart() {
        timeline.enter(pid);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fork() -> pid_t {
    let timeline = timeline::joined();
    // SAFETY: the caller's contract.
    let child = unsafe { next!(fork()) };
    match (timeline, child) {
        (Some(timeline), 0) => {
            timeline.forget_parent();
            if !timeline.is_apart() {
                timeline.member();
            }
            timers::inherit(timeline);
        }
        (Some(timeline), 1..) => announce(timeline, child),
        _ => {}
    }
    child
}

/// libc's own would fork without us.
#[unsafe(no_mangle)]
unsafe extern "C" fn daemon(keep_directory: c_int, keep_streams: c_int) -> c_int {
    // SAFETY: the caller's contract; the strings end with a zero.
    unsafe {
        match fork() {
            -1 => return -1,
            0 => {}
            _ => libc::_exit(0),
        }
        if libc::setsid() < 0 || (keep_directory == 0 && libc::chdir(c"/".as_ptr()) < 0) {
            return -1;
        }
        if keep_streams == 0 {
            let (flags, mode) = (rustix::fs::OFlags::RDWR, rustix::fs::Mode::empty());
            let null = match rustix::fs::open(c"/dev/null", flags, mode) {
                Ok(null) => null.into_raw_fd(),
                Err(error) => return crate::kernel::failure(error.raw_os_error()),
            };
            for stream in 0..=2 {
                libc::dup2(null, stream);
            }
            if null > 2 {
                libc::close(null);
            }
        }
    }
    0
}
