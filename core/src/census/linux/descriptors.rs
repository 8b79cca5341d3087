//! A process's open descriptors, read again only after it has run.

use super::call::Call;
use super::thread::Thread;
use crate::os::procfs::{Descriptor, DescriptorKind, DescriptorTable, epoll_interests};

#[derive(Debug)]
pub struct Descriptors {
    pub table: DescriptorTable,
    /// In order of number.
    open: Vec<Descriptor>,
    pub are_stale: bool,
    /// Its link to the timeline. While the process only sleeps on the clock, this and the standard
    /// streams are taken to stay as they are.
    pub doorbell: [i32; 2],
    is_trusted: bool,
}

/// The pipes and sockets that one thread waits to read from.
#[derive(Debug)]
pub struct Wait {
    pub tid: i32,
    pub since_ns: i64,
    pub call: Call,
    pub channels: Vec<Descriptor>,
    /// They are in an epoll set, which holds the idle ones too.
    pub is_loop: bool,
}

impl Descriptors {
    pub fn new(table: DescriptorTable) -> Self {
        Self {
            table,
            open: Vec::new(),
            are_stale: true,
            doorbell: [0; 2],
            is_trusted: true,
        }
    }

    pub fn distrust(&mut self) {
        self.is_trusted = false;
    }

    /// Thread `tid` has not ended.
    pub fn read_through(&mut self, pid: i32, tid: i32) {
        if self.table.tid != tid {
            (self.table, self.are_stale) = (DescriptorTable::new(pid, tid), true);
        }
    }

    /// Reads all descriptors, or just `only`, and says whether they have changed.
    pub fn scan(&mut self, only: Option<Vec<i32>>) -> bool {
        self.are_stale = false;
        if only.is_none() && self.is_unchanged() {
            return false;
        }
        let mut numbers = only.unwrap_or_else(|| self.table.numbers());
        numbers.sort_unstable();
        let open = numbers.into_iter().filter_map(|fd| self.table.describe(fd));
        let before = std::mem::replace(&mut self.open, open.collect());
        self.open != before
    }

    /// If as many are open as before, and the old ones are the same, then none is new.
    fn is_unchanged(&mut self) -> bool {
        let is_fixed =
            |fd| self.is_trusted && (fd <= libc::STDERR_FILENO || self.doorbell.contains(&fd));
        let mut changeable = self.open.iter().filter(|old| !is_fixed(old.fd));
        self.table.count() == Some(self.open.len())
            && changeable.all(|old| self.table.describe(old.fd) == Some(*old))
    }

    pub fn get(&self, fd: i32) -> Option<Descriptor> {
        let index = self.open.binary_search_by_key(&fd, |open| open.fd).ok()?;
        Some(self.open[index])
    }

    pub fn channels(&self) -> impl Iterator<Item = Descriptor> {
        self.open.iter().copied().filter(Descriptor::is_channel)
    }

    /// Whether a descriptor other than this one and the standard streams refers to the same thing.
    pub fn holds_elsewhere(&self, inode: u64, fd: i32) -> bool {
        let mut others = self.channels();
        others.any(|other| other.inode == inode && other.fd != fd && other.fd > libc::STDERR_FILENO)
    }

    /// Whether it has a terminal for input, and nothing else that a read could block on in the same
    /// kernel function.
    pub fn could_only_read_a_terminal(&self) -> bool {
        let is_plain = |open: &Descriptor| match open.kind {
            DescriptorKind::Pipe | DescriptorKind::Terminal => true,
            DescriptorKind::Socket => false,
            DescriptorKind::Other => {
                open.fd <= libc::STDERR_FILENO || self.doorbell.contains(&open.fd)
            }
        };
        let input = self.get(libc::STDIN_FILENO);
        input.is_some_and(|input| input.kind == DescriptorKind::Terminal)
            && self.open.iter().all(is_plain)
    }

    /// The channels that the epoll descriptor `fd` would report as readable.
    pub fn in_epoll(&self, fd: i32) -> impl Iterator<Item = Descriptor> {
        let interests = epoll_interests(&mut self.table.details(fd)).into_iter();
        let reads = interests.filter(|(_, events)| events & libc::EPOLLIN as u32 != 0);
        let open = reads.filter_map(|(fd, _)| self.get(fd));
        open.filter(Descriptor::is_channel)
    }

    pub fn wait_of(&self, thread: &Thread) -> Wait {
        let mut wait = Wait {
            tid: thread.tid,
            since_ns: thread.since_ns,
            call: thread.call,
            channels: Vec::new(),
            is_loop: matches!(thread.call, Call::Hidden { .. }),
        };
        if wait.is_loop {
            wait.channels.extend(self.channels());
        }
        let awaited = thread.call.awaited_descriptors(thread.tid);
        for open in awaited.into_iter().filter_map(|fd| self.get(fd)) {
            if open.is_channel() {
                wait.channels.push(open);
            } else if !self.doorbell.contains(&open.fd) {
                let before = wait.channels.len();
                wait.channels.extend(self.in_epoll(open.fd));
                wait.is_loop |= wait.channels.len() > before;
            }
        }
        wait
    }
}
