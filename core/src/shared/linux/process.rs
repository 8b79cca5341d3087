//! Another process, held by a descriptor so that a reused pid is never signalled.
//!
//! Valgrind and some sandboxes have no such descriptors, and a process can run out. Then its start
//! time tells it apart.

use std::collections::HashSet;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{
    Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, getpid, kill_process, pidfd_open,
    pidfd_send_signal, waitid,
};

use crate::driver::pause;
use crate::os::procfs::{ProcFile, Stat, boottime_ns, children_of, is_alive};
use crate::os::{real_ns, sleep, wait_readable};
use crate::shared::Exit;

/// A killed process is gone in milliseconds, unless it is stuck on a device.
const DYING_LIMIT: Duration = Duration::from_secs(2);
/// How often to look at a process that has no descriptor.
pub(super) const LOOK_AGAIN: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Running,
    Ended(Exit),
    /// It has ended, and someone else has taken its status.
    Reaped,
}

#[derive(Debug)]
pub struct Process {
    pid: Pid,
    opened_ns: i64,
    /// Readable once the process has ended.
    pub(super) descriptor: Option<OwnedFd>,
}

impl Process {
    pub fn open(pid: i32) -> Option<Self> {
        let pid = Pid::from_raw(pid)?;
        let descriptor = match pidfd_open(pid, PidfdFlags::empty()) {
            // The last two are for a pid that is now a thread's.
            Err(Errno::SRCH | Errno::INVAL | Errno::NOENT) => return None,
            opened => opened.ok(),
        };
        Some(Self {
            pid,
            opened_ns: boottime_ns(),
            descriptor,
        })
    }

    pub(super) fn ends_within(&self, limit: Duration) -> bool {
        let end_ns = real_ns() + limit.as_nanos() as i64;
        if let Some(descriptor) = &self.descriptor {
            // A signal ends a wait early.
            let left = || Duration::from_nanos((end_ns - real_ns()).max(0) as u64);
            while !wait_readable(descriptor.as_fd(), Some(left())) {
                if left().is_zero() {
                    return false;
                }
            }
            return true;
        }
        while is_alive(self.pid.as_raw_pid(), self.opened_ns) {
            if real_ns() >= end_ns {
                return false;
            }
            sleep(LOOK_AGAIN);
        }
        true
    }

    /// Leaves the status for the process's launcher to take.
    pub fn standing(&self) -> Standing {
        if !self.ends_within(Duration::ZERO) {
            return Standing::Running;
        }
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let id = self
            .descriptor
            .as_ref()
            .map_or(WaitId::Pid(self.pid), |descriptor| {
                WaitId::PidFd(descriptor.as_fd())
            });
        let status = waitid(id, options).ok().flatten();
        let exit = status.and_then(|status| {
            status
                .exit_status()
                .map(Exit::Code)
                .or(status.terminating_signal().map(Exit::Signal))
        });
        exit.map_or(Standing::Reaped, Standing::Ended)
    }

    fn signal(&self, signal: Signal) -> bool {
        match &self.descriptor {
            // A program may close the timeline that it was launched on.
            _ if self.pid == getpid() => false,
            Some(descriptor) => pidfd_send_signal(descriptor, signal).is_ok(),
            None => !self.ends_within(Duration::ZERO) && kill_process(self.pid, signal).is_ok(),
        }
    }

    pub fn terminate(&self) {
        self.signal(Signal::TERM);
        // A stopped process would never see it.
        self.signal(Signal::CONT);
    }

    /// Whether it has yet to act on a SIGSTOP. Until it has, its other threads run on.
    fn is_stopping(&self) -> bool {
        let pid = self.pid.as_raw_pid();
        let stat = Stat::read(&mut ProcFile::of_thread(pid, pid, "stat"));
        stat.is_some_and(|stat| matches!(stat.state, b'R' | b'S'))
    }

    /// Kills `processes` and their descendants, and waits until they are gone.
    ///
    /// All are stopped first, so that none starts a child unseen, or sees another die and says so.
    pub fn kill_trees(mut generation: Vec<Self>) {
        let (mut processes, mut seen, start_ns) = (Vec::new(), HashSet::new(), real_ns());
        let waited_ns = || real_ns() - start_ns;
        while !generation.is_empty() {
            generation.retain(|process| process.signal(Signal::STOP) && seen.insert(process.pid));
            let mut children = Vec::new();
            for process in &generation {
                while process.is_stopping() && waited_ns() < DYING_LIMIT.as_nanos() as i64 {
                    sleep(pause(waited_ns()));
                }
                children.extend(children_of(process.pid.as_raw_pid()));
            }
            processes.append(&mut generation);
            generation.extend(children.into_iter().filter_map(Self::open));
        }
        processes.retain(|process| process.signal(Signal::KILL));
        for process in &processes {
            process.ends_within(DYING_LIMIT);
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
