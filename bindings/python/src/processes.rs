//! What the system can say of children and signals, that not every build of Python can.

use std::os::fd::RawFd;

use pyo3::prelude::*;
use rustix::process::{WaitId, WaitIdOptions, waitid};

/// Whether this process has a child, running or ended. It reaps none.
#[pyfunction]
pub fn has_children() -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::All, options).is_ok()
}

/// A new descriptor that is readable once process `pid` has ended, where the system has such a
/// thing.
#[pyfunction]
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn watch_process(pid: i32) -> Option<RawFd> {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Pid, PidfdFlags, pidfd_open};
        let descriptor = pidfd_open(Pid::from_raw(pid.max(0))?, PidfdFlags::empty());
        descriptor.ok().map(std::os::fd::IntoRawFd::into_raw_fd)
    }
    #[cfg(not(target_os = "linux"))]
    None
}

/// A new descriptor that is readable while one of `signals` is pending, where the system has such
/// a thing.
#[pyfunction]
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn watch_signals(signals: Vec<i32>) -> Option<RawFd> {
    #[cfg(target_os = "linux")]
    // SAFETY: the set is emptied before it is used, and outlives the calls.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        Some(libc::signalfd(-1, &set, libc::SFD_CLOEXEC)).filter(|&fd| fd >= 0)
    }
    #[cfg(not(target_os = "linux"))]
    None
}
