//! Notices that a socket has sent or received, where the kernel keeps no count of either.
//!
//! An edge-triggered epoll hears that a socket is writable whenever something that it sent has been
//! taken. It hears of arrivals too, but forgets those that the owner has read by the time that it
//! is asked. So they go to an inner epoll that is always ready, whose edges the outer one keeps.
//! Neither holds the socket open.

use std::os::fd::OwnedFd;

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{EventfdFlags, Timespec, eventfd};

use super::procfs::noting_shortage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Sent,
    Received,
}

#[derive(Debug)]
pub struct Tripwires {
    outer: OwnedFd,
    always_ready: OwnedFd,
}

/// Keeps one socket's arrivals noticed.
#[derive(Debug)]
pub struct Tripwire {
    _inner: OwnedFd,
}

fn new_epoll() -> Option<OwnedFd> {
    noting_shortage(epoll::create(CreateFlags::CLOEXEC)).ok()
}

impl Tripwires {
    pub fn new() -> Option<Self> {
        Some(Self {
            outer: new_epoll()?,
            always_ready: noting_shortage(eventfd(1, EventfdFlags::CLOEXEC)).ok()?,
        })
    }

    /// The next [`Self::take`] gives edges for the socket that mean nothing.
    pub fn set(&self, socket: &OwnedFd, inode: u64) -> Option<Tripwire> {
        let inner = new_epoll()?;
        let add = |epoll, watched, edge: Edge, events| {
            let data = EventData::new_u64(inode << 1 | edge as u64);
            match epoll::add(epoll, watched, data, events) {
                Ok(()) | Err(rustix::io::Errno::EXIST) => Some(()),
                Err(_) => None,
            }
        };
        let (readable, writable) = (EventFlags::IN, EventFlags::OUT);
        add(&inner, &self.always_ready, Edge::Received, readable)?;
        add(&inner, socket, Edge::Received, readable | EventFlags::ET)?;
        add(
            &self.outer,
            &inner,
            Edge::Received,
            readable | EventFlags::ET,
        )?;
        add(&self.outer, socket, Edge::Sent, writable | EventFlags::ET)?;
        Some(Tripwire { _inner: inner })
    }

    /// What has happened since the last call, and to which inodes.
    pub fn take(&self) -> Vec<(u64, Edge)> {
        const AT_ONCE: usize = 64;
        let mut edges = Vec::new();
        loop {
            let mut buffer = [std::mem::MaybeUninit::uninit(); AT_ONCE];
            let events = epoll::wait(&self.outer, &mut buffer, Some(&Timespec::default()));
            let events = events.map(|(events, _)| events).unwrap_or_default();
            edges.extend(events.iter().map(|event| {
                let data = event.data.u64();
                (data >> 1, [Edge::Sent, Edge::Received][data as usize & 1])
            }));
            if events.len() < AT_ONCE {
                return edges;
            }
        }
    }
}
