//! A descriptor that one side makes readable for another side's event loop.

use std::io;
use std::mem::swap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::{FdFlags, dup2, fcntl_setfd};
use rustix::process::{Pid, getpid};

/// A descriptor that is readable from `raise` to `clear`.
#[derive(Debug)]
pub struct Readiness {
    reader: OwnedFd,
    writer: OwnedFd,
    /// The process that it was made in.
    pid: Pid,
    /// In a forked child, the one that this replaced. An epoll from before the fork watches that.
    inherited: Option<Box<Self>>,
}

impl Readiness {
    /// A descriptor that is not readable yet.
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        fcntl_setfl(&reader, OFlags::NONBLOCK)?;
        fcntl_setfl(&writer, OFlags::NONBLOCK)?;
        Ok(Self {
            reader: reader.into(),
            writer: writer.into(),
            pid: getpid(),
            inherited: None,
        })
    }

    /// For a forked child: puts a pipe of its own, which is readable, under the same number. With
    /// one pipe, either process could clear what the other had raised.
    pub(crate) fn part_from_parent(&mut self) -> io::Result<()> {
        let mut parents = Self::new()?;
        let reader = std::mem::replace(&mut parents.reader, self.reader.try_clone()?);
        dup2(reader, &mut self.reader)?;
        fcntl_setfd(&self.reader, FdFlags::CLOEXEC)?;
        swap(&mut self.writer, &mut parents.writer);
        swap(&mut self.pid, &mut parents.pid);
        self.raise();
        parents.inherited = self.inherited.take();
        self.inherited = Some(Box::new(parents));
        Ok(())
    }

    /// This one, and those of forebears that have exited, as a daemon's do.
    fn pipes(&self) -> impl Iterator<Item = &Self> {
        let older = std::iter::successors(self.inherited.as_deref(), |it| it.inherited.as_deref());
        let is_left = |it: &&Self| has_exited(it.pid);
        [self].into_iter().chain(older.take_while(is_left))
    }

    /// Makes it readable. An edge-triggered loop sees each call.
    pub fn raise(&self) {
        for pipe in self.pipes() {
            // A full pipe is readable already.
            let _ = rustix::io::write(&pipe.writer, &[0]);
        }
    }

    /// Makes it unreadable.
    pub fn clear(&self) {
        let mut bytes = [0; 256];
        for pipe in self.pipes() {
            while rustix::io::read(&pipe.reader, &mut bytes) == Ok(bytes.len()) {}
        }
    }
}

fn has_exited(pid: Pid) -> bool {
    // One that has not been reaped can still be signalled.
    #[cfg(target_os = "linux")]
    return !super::procfs::is_alive(pid.as_raw_pid(), i64::MAX);
    #[cfg(not(target_os = "linux"))]
    rustix::process::test_kill_process(pid).is_err()
}

impl AsFd for Readiness {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

/// Waits in real time until `descriptor` is readable, and says whether it is.
pub fn wait_readable(descriptor: BorrowedFd<'_>, limit: Option<Duration>) -> bool {
    let limit = limit.and_then(crate::os::own_timeout);
    poll(
        &mut [PollFd::new(&descriptor, PollFlags::IN)],
        limit.as_ref(),
    ) == Ok(1)
}
