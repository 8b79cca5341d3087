//! A descriptor that one side makes readable for another side's event loop.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{OFlags, fcntl_setfl};

/// A descriptor that is readable from `raise` to `clear`.
#[derive(Debug)]
pub struct Readiness {
    reader: OwnedFd,
    writer: OwnedFd,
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
        })
    }

    /// Makes it readable. An edge-triggered loop sees each call.
    pub fn raise(&self) {
        // A full pipe is readable already.
        let _ = rustix::io::write(&self.writer, &[0]);
    }

    /// Makes it unreadable.
    pub fn clear(&self) {
        let mut bytes = [0; 256];
        while rustix::io::read(&self.reader, &mut bytes) == Ok(bytes.len()) {}
    }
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
