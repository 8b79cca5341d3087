//! Whether our runtime has I/O to collect. It parks before it polls for I/O, and does not say what
//! a poll found.

#[cfg(target_os = "linux")]
pub use linux::Reactor;
#[cfg(not(target_os = "linux"))]
pub use portable::Reactor;

#[cfg(target_os = "linux")]
mod linux {
    use std::os::fd::{AsFd, AsRawFd, OwnedFd};
    use std::time::Duration;

    use rustix::event::epoll::{self, EventData, EventFlags};
    use tokio::net::unix::pipe::Receiver;

    use crate::census::OwnSockets;
    use crate::clock::{Own, Scheduler};
    use crate::error::{Error, Result};
    use crate::os;
    use crate::os::procfs::ProcFile;
    use crate::tokio::Children;

    /// The runtime's epoll descriptor.
    #[derive(Debug)]
    pub struct Reactor {
        epoll: OwnedFd,
        children: Children,
        /// `/proc/self/fd`, and the number of descriptors in it at the start.
        /// `None` once there may be sockets.
        untouched: Option<(ProcFile, usize)>,
    }

    impl Reactor {
        /// Finds the current runtime's epoll: the one that knows a descriptor just given to it.
        pub fn find() -> Result<Self> {
            let doing = "find the runtime's I/O driver";
            let (probe, writer) = std::io::pipe().map_err(Error::os(doing))?;
            let probe = Receiver::from_owned_fd(probe.into()).map_err(Error::os(doing))?;
            let mut directory = ProcFile::new("/proc/self/fd".into());
            let descriptors = directory.entries().map_err(Error::os(doing))?;
            let epoll = descriptors.into_iter().rev().find_map(|fd| {
                // SAFETY: the borrow lasts for two calls that the kernel refuses, and nothing more,
                // unless the descriptor is the runtime's own, which is open.
                let candidate = unsafe { std::os::fd::BorrowedFd::borrow_raw(fd) };
                epoll::modify(
                    candidate,
                    &probe,
                    EventData::new_u64(0),
                    EventFlags::empty(),
                )
                .ok()?;
                candidate.try_clone_to_owned().ok()
            });
            let epoll =
                epoll.ok_or_else(|| Error::os(doing)("no epoll descriptor holds its sockets"))?;
            drop((probe, writer));
            // A parallel test could close as many as this one opens. A lone test has two threads.
            let threads = ProcFile::new("/proc/self/task".into()).count_subdirectories();
            let untouched = directory
                .count_descriptors()
                .filter(|_| threads <= Some(2))
                .map(|count| (directory, count));
            Ok(Self {
                epoll,
                children: Children::new(),
                untouched,
            })
        }

        pub fn has_events(&mut self) -> bool {
            self.wait(Duration::ZERO)
        }

        /// Says whether I/O ended the wait.
        pub fn wait(&mut self, limit: Duration) -> bool {
            let has_events = os::wait_readable(self.epoll.as_fd(), Some(limit));
            self.untouched.take_if(|_| has_events);
            has_events
        }

        /// A child that tokio watches has a descriptor, so call [`Self::sockets`] first.
        pub fn observe_children(&mut self, clock: &Scheduler) -> Own<'static> {
            match self.untouched {
                Some(_) => Own::Idle,
                None => self.children.observe(clock),
            }
        }

        /// Looking at sockets costs more than a step, so it starts when there may be any.
        pub fn sockets(&mut self) -> OwnSockets {
            self.untouched
                .take_if(|(directory, at_start)| directory.count_descriptors() != Some(*at_start));
            match self.untouched {
                Some(_) => OwnSockets::Default,
                None => OwnSockets::InEpoll(self.epoll.as_raw_fd()),
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod portable {
    use std::time::Duration;

    use crate::census::OwnSockets;
    use crate::clock::{Own, Scheduler};
    use crate::error::Result;

    /// Rounds of I/O that the runtime is given before each step.
    const ROUNDS: u32 = 4;

    #[derive(Debug)]
    pub struct Reactor(u32);

    impl Reactor {
        pub fn find() -> Result<Self> {
            Ok(Self(0))
        }

        pub fn has_events(&mut self) -> bool {
            self.0 = (self.0 + 1) % (ROUNDS + 1);
            self.0 != 0
        }

        pub fn wait(&mut self, limit: Duration) -> bool {
            crate::os::sleep(limit);
            false
        }

        pub fn observe_children(&mut self, _: &Scheduler) -> Own<'static> {
            Own::Idle
        }

        pub fn sockets(&mut self) -> OwnSockets {
            OwnSockets::Default
        }
    }
}
