//! Files under `/proc`. Reading an open one costs a fraction of opening it, so they are kept open.

use std::cell::Cell;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use once_cell::sync::Lazy;
use rustix::fs::{Mode, OFlags, RawDir, SeekFrom};
use rustix::io::{Errno, Result};
use rustix::process::{Resource, getrlimit};

use super::number;

/// `select` takes no descriptor from here on, so the program needs those below more than we do.
const SELECT_LIMIT: i32 = 1024;
const KEPT_BELOW: usize = 16_384;

/// How many files of each [`Use`] may be kept. The program needs descriptors too.
static ROOM: Lazy<AtomicUsize> = Lazy::new(|| {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    AtomicUsize::new((limit / 8).min(4096) as usize)
});
static KEPT: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
static KEPT_NUMBERS: [AtomicU64; KEPT_BELOW / 64] = [const { AtomicU64::new(0) }; KEPT_BELOW / 64];

thread_local! {
    static RAN_SHORT: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread has failed to open something for want of descriptors or memory since it last
/// asked. What it has learnt meanwhile cannot be trusted.
pub fn take_shortage() -> bool {
    let ran_short = RAN_SHORT.take();
    if ran_short {
        ROOM.store(ROOM.load(Relaxed) / 2, Relaxed);
    }
    ran_short
}

/// Passes on the result of opening something: see [`take_shortage`].
pub fn noting_shortage<T>(opened: Result<T>) -> Result<T> {
    if let Err(Errno::MFILE | Errno::NFILE | Errno::NOMEM) = opened {
        RAN_SHORT.set(true);
    }
    opened
}

/// How many of this process's descriptors are kept files.
pub(super) fn count_kept() -> usize {
    KEPT.iter().map(|kept| kept.load(SeqCst)).sum()
}

pub(super) fn is_kept(fd: i32) -> bool {
    let word = KEPT_NUMBERS.get(fd as usize / 64);
    word.is_some_and(|word| word.load(SeqCst) >> (fd % 64) & 1 != 0)
}

/// Each has its own room, so that the one never crowds out the other.
#[derive(Clone, Copy, Debug)]
enum Use {
    Occasional,
    AtEachStep,
}

/// A file or directory under `/proc`, kept open between reads while there is room.
#[derive(Debug)]
pub struct ProcFile {
    path: String,
    usage: Use,
    open: Option<OwnedFd>,
}

impl ProcFile {
    pub fn new(path: String) -> Self {
        Self {
            path,
            usage: Use::Occasional,
            open: None,
        }
    }

    pub fn of_thread(pid: i32, tid: i32, name: &str) -> Self {
        Self::new(format!("/proc/{pid}/task/{tid}/{name}"))
    }

    pub fn read_at_each_step(mut self) -> Self {
        self.usage = Use::AtEachStep;
        self
    }

    pub(super) fn path(&self) -> &str {
        &self.path
    }

    pub(super) fn with<T>(&mut self, read: impl FnOnce(&OwnedFd) -> Result<T>) -> Result<T> {
        if self.open.is_none() {
            let flags = OFlags::RDONLY | OFlags::CLOEXEC;
            let file = noting_shortage(rustix::fs::open(&self.path, flags, Mode::empty()))?;
            if let Err(file) = self.keep(file) {
                return read(&file);
            }
        }
        self.open.as_ref().map_or(Err(Errno::BADF), read)
    }

    /// Gives the file back if there is no room for it.
    fn keep(&mut self, mut file: OwnedFd) -> std::result::Result<(), OwnedFd> {
        let kept = &KEPT[self.usage as usize];
        if kept.load(Relaxed) >= ROOM.load(Relaxed) {
            return Err(file);
        }
        if count_kept() >= SELECT_LIMIT as usize / 4 && file.as_raw_fd() < SELECT_LIMIT {
            match rustix::io::fcntl_dupfd_cloexec(&file, SELECT_LIMIT) {
                Ok(higher) => file = higher,
                Err(_) => return Err(file),
            }
        }
        let fd = file.as_raw_fd() as usize;
        let Some(word) = KEPT_NUMBERS.get(fd / 64) else {
            return Err(file);
        };
        word.fetch_or(1 << (fd % 64), SeqCst);
        kept.fetch_add(1, SeqCst);
        self.open = Some(file);
        Ok(())
    }

    /// The start of the file, in one read.
    pub fn read<'a>(&mut self, buffer: &'a mut [u8]) -> Result<&'a [u8]> {
        let length = self.with(|file| rustix::io::pread(file, &mut *buffer, 0))?;
        Ok(&buffer[..length])
    }

    /// The whole file.
    pub fn read_all(&mut self) -> Result<Vec<u8>> {
        self.with(|file| {
            // The kernel fills a buffer that is well under a page, unless the file ends.
            let (mut text, mut buffer) = (Vec::new(), [0; 2048]);
            loop {
                let length = rustix::io::pread(file, &mut buffer, text.len() as u64)?;
                text.extend_from_slice(&buffer[..length]);
                if length < buffer.len() {
                    return Ok(text);
                }
            }
        })
    }

    /// The numbered entries of a directory: a process's threads or descriptors.
    pub fn entries(&mut self) -> Result<Vec<i32>> {
        self.with(|directory| {
            rustix::fs::seek(directory, SeekFrom::Start(0))?;
            let mut buffer = [std::mem::MaybeUninit::uninit(); 4096];
            let mut entries = RawDir::new(directory.as_fd(), &mut buffer);
            let mut found = Vec::new();
            while let Some(entry) = entries.next() {
                found.extend(number::<i32>(entry?.file_name().to_bytes()));
            }
            Ok(found)
        })
    }

    /// For a directory of threads: how many there are.
    pub fn count_subdirectories(&mut self) -> Option<usize> {
        let stat = self.with(|directory| rustix::fs::fstat(directory)).ok()?;
        (stat.st_nlink as usize).checked_sub(2)
    }

    /// For a directory of descriptors: how many are open. `None` before Linux 6.2.
    pub fn count_descriptors(&mut self) -> Option<usize> {
        let stat = self.with(|directory| rustix::fs::fstat(directory)).ok()?;
        Some(stat.st_size as usize).filter(|&count| count > 0)
    }
}

impl Drop for ProcFile {
    fn drop(&mut self) {
        if let Some(file) = &self.open {
            let fd = file.as_raw_fd() as usize;
            KEPT[self.usage as usize].fetch_sub(1, SeqCst);
            KEPT_NUMBERS[fd / 64].fetch_and(!(1 << (fd % 64)), SeqCst);
        }
    }
}
