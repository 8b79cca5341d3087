//! Waking the owner of a slot.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{CWD, FileType, Mode, OFlags};
use rustix::io::Errno;
use tickline_model::page::Wake;

use super::process::LOOK_AGAIN;
use super::{Directory, Process};
use crate::error::{Error, Result};

/// Open pipes that one process keeps for ringing others.
const MOST_KEPT_PIPES: usize = 64;

/// Opening for both reading and writing never blocks, and never gives end-of-file or SIGPIPE.
fn open_pipe(directory: &Directory, slot: usize) -> rustix::io::Result<OwnedFd> {
    let path = directory.path().join(format!("wake-{slot}"));
    match rustix::fs::mknodat(CWD, &path, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0) {
        Ok(()) | Err(Errno::EXIST) => {}
        Err(error) => return Err(error),
    }
    rustix::fs::open(
        path,
        OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC,
        Mode::empty(),
    )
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
        let pipe = open_pipe(directory, slot).map_err(Error::os("join the timeline"))?;
        let lost = || {
            Error::TimelineLost(format!(
                "cannot see the owner of timeline {:?}",
                directory.name()
            ))
        };
        let owner = match directory.page().header.owner_pid.load(SeqCst) {
            0 => None,
            pid => Some(Process::open(pid).ok_or_else(lost)?),
        };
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
    pub fn wait(&self, limit: Option<Duration>) -> bool {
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
        let _ = rustix::io::read(&self.pipe, &mut [0; 256]);
        watched[1].revents().is_empty()
            && !polled.is_some_and(|owner| owner.ends_within(Duration::ZERO))
    }
}

#[derive(Debug, Default)]
pub struct Ringer {
    pipes: Mutex<HashMap<usize, OwnedFd>>,
}

impl Ringer {
    /// An owner that has died needs no waking, so that is no error.
    pub fn wake(&self, directory: &Directory, index: usize) -> io::Result<()> {
        let slot = &directory.page().slots()[index];
        match slot.wake() {
            Wake::Pipe => {
                let mut pipes = self.pipes.lock();
                if let Some(pipe) = pipes.get(&index) {
                    ring(pipe);
                    return Ok(());
                }
                let pipe = open_pipe(directory, index)?;
                ring(&pipe);
                if pipes.len() < MOST_KEPT_PIPES {
                    pipes.insert(index, pipe);
                }
                Ok(())
            }
            Wake::Signal(signal) => {
                let pid = slot.pid();
                directory.page().announce_wake(pid, slot.tid());
                // SAFETY: `tgkill` takes three integers and touches no memory.
                let is_sent = pid == 0
                    || unsafe { libc::syscall(libc::SYS_tgkill, pid, slot.tid(), signal) } == 0;
                match io::Error::last_os_error() {
                    error if !is_sent && error.raw_os_error() != Some(libc::ESRCH) => Err(error),
                    _ => Ok(()),
                }
            }
        }
    }
}
