//! Waking the owner of a slot.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{CWD, FileType, Mode, OFlags};
use rustix::io::Errno;
use tickline_model::page::{Bell, Identity, Wake};

use super::process::LOOK_AGAIN;
use super::{Directory, Process};
use crate::error::{Error, Result};
use crate::shared::members::is_alive;

/// Open pipes that one process keeps for ringing others.
const MOST_KEPT_PIPES: usize = 64;

fn pipe_path(directory: &Directory, slot: usize) -> PathBuf {
    directory.path().join(format!("wake-{slot}"))
}

/// Opening for both reading and writing never blocks, and never gives end-of-file or SIGPIPE.
fn open_pipe(path: PathBuf) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::fs::open(path, flags, Mode::empty())
}

fn ring(pipe: &OwnedFd) {
    // A full pipe has been rung already.
    let _ = rustix::io::write(pipe, &[0]);
}

/// What a linked queue waits on: its slot's pipe, and the death of the timeline's owner.
#[derive(Debug)]
pub struct Doorbell {
    pipe: OwnedFd,
    owner: Option<Process>,
}

impl Doorbell {
    pub fn open(directory: &Directory, slot: usize) -> Result<Self> {
        let (path, mode) = (pipe_path(directory, slot), Mode::RUSR | Mode::WUSR);
        let pipe = match rustix::fs::mknodat(CWD, &path, FileType::Fifo, mode, 0) {
            Ok(()) | Err(Errno::EXIST) => open_pipe(path),
            Err(error) => Err(error),
        };
        let pipe = pipe.map_err(Error::os("join the timeline"))?;
        let open = |owner: Identity| {
            // Once it is open, its pid can no longer come to mean another.
            let process = Process::open(owner.pid()).filter(|_| is_alive(owner));
            process.ok_or_else(|| {
                Error::TimelineLost(format!(
                    "cannot reach timeline {:?}: its owner has died",
                    directory.name()
                ))
            })
        };
        let owner = directory.page().header.owner.get().map(open).transpose()?;
        Ok(Self { pipe, owner })
    }

    pub fn descriptors(&self) -> [i32; 2] {
        let owner = self
            .owner
            .as_ref()
            .and_then(|owner| owner.descriptor.as_ref())
            .unwrap_or(&self.pipe);
        [&self.pipe, owner].map(AsRawFd::as_raw_fd)
    }

    pub fn ring(&self) {
        ring(&self.pipe);
    }

    /// False if the owner has died.
    pub fn wait(&self, limit: Option<Duration>) -> io::Result<bool> {
        let owner = self
            .owner
            .as_ref()
            .and_then(|owner| owner.descriptor.as_ref());
        let polled = self.owner.as_ref().filter(|_| owner.is_none());
        let limit = limit.into_iter().chain(polled.map(|_| LOOK_AGAIN)).min();
        let mut watched =
            [&self.pipe, owner.unwrap_or(&self.pipe)].map(|fd| PollFd::new(fd, PollFlags::IN));
        let count = 1 + usize::from(owner.is_some());
        let _ = poll(
            &mut watched[..count],
            limit.and_then(crate::os::own_timeout).as_ref(),
        );
        if watched
            .iter()
            .any(|fd| fd.revents().contains(PollFlags::NVAL))
        {
            return Err(io::Error::other("the program has closed its descriptors"));
        }
        let _ = rustix::io::read(&self.pipe, &mut [0; 256]);
        Ok(watched[1].revents().is_empty()
            && !polled.is_some_and(|owner| owner.ends_within(Duration::ZERO)))
    }
}

#[derive(Debug, Default)]
pub struct Ringer {
    pipes: Mutex<HashMap<usize, OwnedFd>>,
}

impl Ringer {
    /// An owner that has died needs no waking, so that is no error.
    pub fn wake(&self, directory: &Directory, bell: Bell) -> io::Result<()> {
        let index = bell.index;
        match bell.wake {
            Wake::Pipe => {
                let mut pipes = self.pipes.lock();
                if let Some(pipe) = pipes.get(&index) {
                    ring(pipe);
                    return Ok(());
                }
                let pipe = open_pipe(pipe_path(directory, index))?;
                ring(&pipe);
                if pipes.len() < MOST_KEPT_PIPES {
                    pipes.insert(index, pipe);
                }
                Ok(())
            }
            Wake::Signal(signal) => {
                let pid = bell.owner.pid();
                directory.page().announce_wake(pid, bell.tid);
                // SAFETY: `tgkill` takes three integers and touches no memory.
                let is_sent =
                    unsafe { libc::syscall(libc::SYS_tgkill, pid, bell.tid, signal) } == 0;
                match io::Error::last_os_error() {
                    error if !is_sent && error.raw_os_error() != Some(libc::ESRCH) => Err(error),
                    _ => Ok(()),
                }
            }
        }
    }
}
