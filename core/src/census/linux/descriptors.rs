//! A process's open descriptors, read again only after it has run.

use crate::os::procfs::{Descriptor, ProcFile};

#[derive(Debug)]
pub struct Descriptors {
    directory: ProcFile,
    pub open: Vec<Descriptor>,
    pub are_stale: bool,
    /// Its link to the timeline, which stays open, as the standard streams do.
    pub doorbell: [i32; 2],
}

impl Descriptors {
    pub fn new(pid: i32) -> Self {
        Self {
            directory: ProcFile::new(format!("/proc/{pid}/fd")),
            open: Vec::new(),
            are_stale: true,
            doorbell: [0; 2],
        }
    }

    /// Reads all descriptors, or just `only`.
    pub fn scan(&mut self, only: Option<Vec<i32>>) {
        self.are_stale = false;
        if only.is_none() && self.is_unchanged() {
            return;
        }
        let numbers = only.or_else(|| self.directory.entries().ok());
        self.open = self
            .directory
            .describe(&numbers.unwrap_or_default())
            .unwrap_or_default();
    }

    /// If as many are open as before, and the old ones are the same, then none is new.
    fn is_unchanged(&mut self) -> bool {
        if self.directory.count_descriptors() != Some(self.open.len()) {
            return false;
        }
        let is_fixed = |fd| fd <= libc::STDERR_FILENO || self.doorbell.contains(&fd);
        let changeable = self.open.iter().filter(|old| !is_fixed(old.fd));
        let (numbers, old): (Vec<i32>, Vec<Descriptor>) =
            changeable.map(|old| (old.fd, *old)).unzip();
        self.directory
            .describe(&numbers)
            .is_ok_and(|new| new == old)
    }

    pub fn get(&mut self, fd: i32) -> Option<Descriptor> {
        self.directory.describe(&[fd]).ok()?.pop()
    }

    /// Whether a descriptor other than `fd` and the standard streams refers to `inode`.
    pub fn holds_elsewhere(&self, inode: u64, fd: i32) -> bool {
        let mut others = self
            .open
            .iter()
            .filter(|d| d.fd != fd && d.fd > libc::STDERR_FILENO);
        others.any(|descriptor| descriptor.inode == inode)
    }

    pub fn has(&self, inode: u64) -> bool {
        self.open.iter().any(|descriptor| descriptor.inode == inode)
    }
}
