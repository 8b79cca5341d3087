//! Reading threads and descriptors through `/proc`, cheaply enough to do at every step.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawDir, SeekFrom};
use rustix::io::Result;
use tickline_model::time::SECOND_NS;

use super::time::platform::read_through_libc_ns;

/// Reading an open file costs a fraction of opening it, but the program needs descriptors too.
const MOST_KEPT_OPEN: usize = 256;
static KEPT_OPEN: AtomicUsize = AtomicUsize::new(0);

/// A file or directory under `/proc`, kept open between reads while there is room.
#[derive(Debug)]
pub struct ProcFile {
    path: String,
    open: Option<OwnedFd>,
}

impl ProcFile {
    pub fn new(path: String) -> Self {
        Self { path, open: None }
    }

    pub fn of_thread(pid: i32, tid: i32, name: &str) -> Self {
        Self::new(format!("/proc/{pid}/task/{tid}/{name}"))
    }

    fn with<T>(&mut self, read: impl FnOnce(&OwnedFd) -> Result<T>) -> Result<T> {
        if let Some(file) = &self.open {
            return read(file);
        }
        let file = rustix::fs::open(&self.path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
        let result = read(&file);
        if KEPT_OPEN.load(Relaxed) < MOST_KEPT_OPEN {
            KEPT_OPEN.fetch_add(1, Relaxed);
            self.open = Some(file);
        }
        result
    }

    /// The start of the file, in one read.
    pub fn read<'a>(&mut self, buffer: &'a mut [u8]) -> Result<&'a [u8]> {
        let length = self.with(|file| rustix::io::pread(file, &mut *buffer, 0))?;
        Ok(&buffer[..length])
    }

    /// The whole file.
    pub fn read_all(&mut self) -> Result<Vec<u8>> {
        self.with(|file| {
            let (mut text, mut buffer) = (Vec::new(), [0; 1024]);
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

    /// For a directory of descriptors: what each of `descriptors` that is still open refers to.
    pub fn describe(&mut self, descriptors: &[i32]) -> Result<Vec<Descriptor>> {
        self.with(|directory| {
            let describe = |&fd: &i32| {
                let name = rustix::path::DecInt::new(fd);
                let stat = rustix::fs::statat(directory, name, AtFlags::empty()).ok()?;
                let kind = match FileType::from_raw_mode(stat.st_mode) {
                    FileType::Socket => DescriptorKind::Socket,
                    FileType::Fifo => DescriptorKind::Pipe,
                    FileType::CharacterDevice if is_terminal(stat.st_rdev) => {
                        DescriptorKind::Terminal
                    }
                    _ => DescriptorKind::Other,
                };
                Some(Descriptor {
                    fd,
                    kind,
                    inode: stat.st_ino,
                })
            };
            Ok(descriptors.iter().filter_map(describe).collect())
        })
    }
}

impl Drop for ProcFile {
    fn drop(&mut self) {
        if self.open.is_some() {
            KEPT_OPEN.fetch_sub(1, Relaxed);
        }
    }
}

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

/// Consoles, `/dev/tty` and the program's side of a pseudo-terminal, by device number.
fn is_terminal(device: u64) -> bool {
    let (major, minor) = (rustix::fs::major(device), rustix::fs::minor(device));
    matches!((major, minor), (4 | 136..=143, _) | (5, 0 | 1))
}

pub fn is_tcp_socket(pid: i32, fd: i32) -> bool {
    let mut name = [0; 32];
    let path = format!("/proc/{pid}/fd/{fd}");
    rustix::fs::getxattr(path, "system.sockprotoname", &mut name).is_ok()
        && name.starts_with(b"TCP")
}

pub fn number<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    std::str::from_utf8(digits).ok()?.parse().ok()
}

pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty())
}

/// The fields of a `stat` file that tickline uses.
#[derive(Clone, Copy, Debug)]
pub struct Stat {
    pub state: u8,
    pub threads: usize,
    flags: u32,
    start_ticks: i64,
}

impl Stat {
    pub fn read(file: &mut ProcFile) -> Option<Self> {
        let mut buffer = [0; 1024];
        let text = file.read(&mut buffer).ok()?;
        // The name before this may hold spaces and brackets of its own.
        let mut fields = words(&text[text.iter().rposition(|&byte| byte == b')')? + 1..]);
        Some(Self {
            state: fields.next()?[0],
            flags: number(fields.nth(5)?)?,
            threads: number(fields.nth(10)?)?,
            start_ticks: number(fields.nth(1)?)?,
        })
    }

    pub fn has_yet_to_exec(&self) -> bool {
        self.flags & libc::PF_FORKNOEXEC as u32 != 0
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, b'Z' | b'X')
    }
}

/// The clock that [`is_alive`] compares with.
#[cfg(feature = "shared")]
pub fn boottime_ns() -> i64 {
    super::time::platform::read_ns(rustix::time::ClockId::Boottime)
}

/// Whether `pid` is still the process that lived at `seen_ns`, and has not ended.
pub fn is_alive(pid: i32, seen_ns: i64) -> bool {
    let tick_ns = SECOND_NS / rustix::param::clock_ticks_per_second() as i64;
    match Stat::read(&mut ProcFile::of_thread(pid, pid, "stat")) {
        Some(stat) => {
            stat.start_ticks * tick_ns <= seen_ns && !(stat.has_ended() && stat.threads <= 1)
        }
        // We may only be out of descriptors.
        None => pid > 0 && process_cpu_ns(pid).is_some(),
    }
}

/// Linux's major and minor version.
pub fn kernel_version() -> Option<(u32, u32)> {
    let release = ProcFile::new("/proc/sys/kernel/osrelease".into())
        .read_all()
        .ok()?;
    let mut parts = release.split(|byte| !byte.is_ascii_digit());
    Some((number(parts.next()?)?, number(parts.next()?)?))
}

/// The name that a thread has given itself, or its program's.
pub fn thread_name(pid: i32, tid: i32) -> String {
    let name = ProcFile::of_thread(pid, tid, "comm")
        .read_all()
        .unwrap_or_default();
    String::from_utf8_lossy(name.trim_ascii_end()).into_owned()
}

/// Processor time used by a whole process. `None` once it is gone.
pub fn process_cpu_ns(pid: i32) -> Option<i64> {
    read_through_libc_ns(!pid << 3 | 2)
}

/// Processor time used by a thread of this process. `None` once it is gone.
pub fn thread_cpu_ns(tid: i32) -> Option<i64> {
    read_through_libc_ns(!tid << 3 | 6)
}

/// Copies from the memory of process `pid`, to see the arguments of a blocked system call.
pub fn peek<const N: usize>(pid: i32, address: u64) -> Option<[u8; N]> {
    let path = format!("/proc/{pid}/mem");
    let memory = rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut bytes = [0; N];
    (rustix::io::pread(memory, &mut bytes, address) == Ok(N)).then_some(bytes)
}
