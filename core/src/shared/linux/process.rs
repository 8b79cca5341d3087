//! Another process, held by a descriptor so that a reused pid is never signalled.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use rustix::process::{
    Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, pidfd_open, pidfd_send_signal, waitid,
};

use crate::census::children_of;
use crate::os::wait_readable;
use crate::shared::Exit;

/// A killed process is gone in milliseconds, unless it is stuck on a device.
const DYING_LIMIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Running,
    Ended(Exit),
    /// It has ended, and someone else has taken its status.
    Reaped,
}

#[derive(Debug)]
pub struct Process {
    pid: i32,
    /// Readable once the process has ended.
    pub(super) descriptor: OwnedFd,
}

impl Process {
    pub fn open(pid: i32) -> Option<Self> {
        let descriptor = pidfd_open(Pid::from_raw(pid)?, PidfdFlags::empty()).ok()?;
        Some(Self { pid, descriptor })
    }

    /// Leaves the status for the process's launcher to take.
    pub fn standing(&self) -> Standing {
        if !wait_readable(self.descriptor.as_fd(), Some(Duration::ZERO)) {
            return Standing::Running;
        }
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::PidFd(self.descriptor.as_fd()), options)
            .ok()
            .flatten();
        let exit = status.and_then(|status| {
            status
                .exit_status()
                .map(Exit::Code)
                .or(status.terminating_signal().map(Exit::Signal))
        });
        exit.map_or(Standing::Reaped, Standing::Ended)
    }

    fn signal(&self, signal: Signal) -> bool {
        pidfd_send_signal(&self.descriptor, signal).is_ok()
    }

    pub fn terminate(&self) {
        self.signal(Signal::TERM);
        // A stopped process would never see it.
        self.signal(Signal::CONT);
    }

    /// Kills `processes` and their descendants, and waits until they are gone.
    pub fn kill_trees(mut processes: Vec<Self>) {
        let mut index = 0;
        while let Some(process) = processes.get(index) {
            // Stopped, it starts no more children while we list them.
            if process.signal(Signal::STOP) {
                let children = children_of(process.pid);
                processes.extend(children.into_iter().filter_map(Self::open));
            }
            index += 1;
        }
        processes.retain(|process| process.signal(Signal::KILL));
        for process in &processes {
            wait_readable(process.descriptor.as_fd(), Some(DYING_LIMIT));
        }
    }
}

/// The program or shared library that this copy of tickline is part of.
pub fn own_module() -> Option<PathBuf> {
    // SAFETY: `Dl_info` is plain pointers, so zeroes are valid. On success the name is a C string
    // that lives as long as this module.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(own_module as *const libc::c_void, &mut info) != 0;
        (found && !info.dli_fname.is_null()).then(|| std::ffi::CStr::from_ptr(info.dli_fname))
    };
    let library = name.map(|name| PathBuf::from(std::ffi::OsStr::from_bytes(name.to_bytes())));
    library
        .filter(|path| path.to_string_lossy().contains(".so"))
        .or(std::env::current_exe().ok())
}
