//! A process's table of descriptors.

use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::fs::{AtFlags, FileType, StatxFlags};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::file::{count_kept, is_kept, noting_shortage};
use super::{ProcFile, number, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptorKind {
    Socket,
    Pipe,
    Terminal,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    pub fd: i32,
    pub kind: DescriptorKind,
    pub inode: u64,
}

impl Descriptor {
    /// Whether it has another end. The inodes of other files may equal those of these.
    pub fn is_channel(&self) -> bool {
        matches!(self.kind, DescriptorKind::Socket | DescriptorKind::Pipe)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Tcp,
    Udp,
    Unix,
}

#[derive(Debug)]
pub struct DescriptorTable {
    pid: i32,
    /// The thread through which it is read, since a main thread that has ended shows none.
    pub tid: i32,
    is_own: bool,
    directory: ProcFile,
}

impl DescriptorTable {
    pub fn new(pid: i32, tid: i32) -> Self {
        Self {
            pid,
            tid,
            is_own: false,
            directory: ProcFile::of_thread(pid, tid, "fd"),
        }
    }

    /// This process's, without the files that are kept open here.
    pub fn own() -> Self {
        let pid = std::process::id() as i32;
        Self {
            is_own: true,
            ..Self::new(pid, pid)
        }
    }

    /// `None` before Linux 6.2.
    pub fn count(&mut self) -> Option<usize> {
        let count = self.directory.count_descriptors()?;
        count.checked_sub(if self.is_own { count_kept() } else { 0 })
    }

    /// In rising order.
    pub fn numbers(&mut self) -> Vec<i32> {
        let mut numbers = self.directory.entries().unwrap_or_default();
        numbers.retain(|&fd| !(self.is_own && is_kept(fd)));
        numbers
    }

    /// What `fd` refers to, if it is open.
    pub fn describe(&mut self, fd: i32) -> Option<Descriptor> {
        // The file's own server may be far away, or waiting for time to move.
        let (cached, wanted) = (AtFlags::STATX_DONT_SYNC, StatxFlags::TYPE | StatxFlags::INO);
        let stat = match self.is_own {
            true => rustix::fs::statx(own(fd)?, c"", cached | AtFlags::EMPTY_PATH, wanted),
            false => self.directory.with(|directory| {
                rustix::fs::statx(directory, rustix::path::DecInt::new(fd), cached, wanted)
            }),
        };
        let stat = stat.ok()?;
        // Consoles, `/dev/tty` and the program's side of a pseudo-terminal.
        let device = (stat.stx_rdev_major, stat.stx_rdev_minor);
        let is_terminal = matches!(device, (4 | 136..=143, _) | (5, 0 | 1));
        let kind = match FileType::from_raw_mode(stat.stx_mode.into()) {
            FileType::Socket => DescriptorKind::Socket,
            FileType::Fifo => DescriptorKind::Pipe,
            FileType::CharacterDevice if is_terminal => DescriptorKind::Terminal,
            _ => DescriptorKind::Other,
        };
        let inode = stat.stx_ino;
        Some(Descriptor { fd, kind, inode })
    }

    pub fn protocol(&self, fd: i32) -> Option<Protocol> {
        let (path, mut name) = (format!("{}/{fd}", self.directory.path()), [0; 32]);
        rustix::fs::getxattr(path, "system.sockprotoname", &mut name).ok()?;
        match name {
            [b'T', b'C', b'P', ..] => Some(Protocol::Tcp),
            [b'U', b'D', b'P', ..] => Some(Protocol::Udp),
            [b'U', b'N', b'I', b'X', ..] => Some(Protocol::Unix),
            _ => None,
        }
    }

    /// The file that describes `fd`, for [`epoll_interests`].
    pub fn details(&self, fd: i32) -> ProcFile {
        ProcFile::of_thread(self.pid, self.tid, &format!("fdinfo/{fd}"))
    }
}

/// The descriptors in an epoll set, each with its events. Any other kind of file has none.
pub fn epoll_interests(details: &mut ProcFile) -> Vec<(i32, u32)> {
    let interest = |line: &[u8]| {
        let mut fields = words(line.strip_prefix(b"tfd:")?);
        let fd = number(fields.next()?)?;
        Some((fd, super::hexadecimal(fields.nth(1)?)? as u32))
    };
    let text = details.read_all().unwrap_or_default();
    let lines = text.split(|&byte| byte == b'\n');
    lines.filter_map(interest).collect()
}

/// A copy of a descriptor of process `pid`. Some sandboxes refuse it, as Yama does to any but an
/// ancestor. Drop it soon, since it keeps the file open.
pub fn borrow(pid: i32, descriptor: Descriptor) -> Option<OwnedFd> {
    let copy = match pid == std::process::id() as i32 {
        true => rustix::io::fcntl_dupfd_cloexec(own(descriptor.fd)?, 0),
        false => pidfd_open(Pid::from_raw(pid)?, PidfdFlags::empty())
            .and_then(|process| pidfd_getfd(process, descriptor.fd, PidfdGetfdFlags::empty())),
    };
    let copy = noting_shortage(copy).ok()?;
    (rustix::fs::fstat(&copy).ok()?.st_ino == descriptor.inode).then_some(copy)
}

fn own<'a>(fd: i32) -> Option<BorrowedFd<'a>> {
    // SAFETY: it is used for one call that changes nothing, and that fails if it has been closed.
    (fd >= 0).then(|| unsafe { BorrowedFd::borrow_raw(fd) })
}
