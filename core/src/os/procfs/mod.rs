//! Reading threads and descriptors through `/proc`, cheaply enough to do at every step.

mod file;
mod table;

pub use file::{ProcFile, noting_shortage, take_shortage};
pub use table::{Descriptor, DescriptorKind, DescriptorTable, Protocol, borrow, epoll_interests};
use tickline_model::time::SECOND_NS;

use super::time::platform::read_through_libc_ns;

pub fn hexadecimal(digits: &[u8]) -> Option<u64> {
    let digits = std::str::from_utf8(digits).ok()?;
    u64::from_str_radix(digits.trim_start_matches("0x"), 16).ok()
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
    threads: usize,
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

    /// For a main thread, which may end before the others do: whether all have.
    pub fn has_ended(&self) -> bool {
        matches!(self.state, b'Z' | b'X') && self.threads <= 1
    }
}

/// The clock that [`is_alive`] compares with.
pub fn boottime_ns() -> i64 {
    super::time::platform::read_ns(rustix::time::ClockId::Boottime)
}

/// Whether `pid` is still the process that lived at `seen_ns`, and has not ended.
pub fn is_alive(pid: i32, seen_ns: i64) -> bool {
    let tick_ns = SECOND_NS / rustix::param::clock_ticks_per_second() as i64;
    match Stat::read(&mut ProcFile::of_thread(pid, pid, "stat")) {
        Some(stat) => stat.start_ticks * tick_ns <= seen_ns && !stat.has_ended(),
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

/// Fills `bytes` from the memory of thread `tid`, to see the arguments of a blocked system call.
pub fn peek(tid: i32, address: u64, bytes: &mut [u8]) -> Option<()> {
    let span = |iov_base, iov_len| libc::iovec { iov_base, iov_len };
    let ours = span(bytes.as_mut_ptr().cast(), bytes.len());
    let theirs = span(address as *mut libc::c_void, bytes.len());
    // SAFETY: the kernel writes within `bytes`, and checks the other address itself.
    if unsafe { libc::process_vm_readv(tid, &ours, 1, &theirs, 1, 0) } == bytes.len() as isize {
        return Some(());
    }
    // Some sandboxes refuse that call.
    let mut memory = ProcFile::new(format!("/proc/{tid}/mem"));
    let length = memory.with(|file| rustix::io::pread(file, &mut *bytes, address));
    (length == Ok(bytes.len())).then_some(())
}

/// Sets of signals, in which bit `n - 1` stands for signal `n`.
#[derive(Clone, Copy, Debug)]
pub struct Signals {
    /// By the thread.
    pub blocked: u64,
    /// By its process.
    pub caught: u64,
}

impl Signals {
    pub fn read(status: &mut ProcFile) -> Option<Self> {
        let text = status.read_all().ok()?;
        let set = |name: &[u8]| {
            let mut lines = text.split(|&byte| byte == b'\n');
            hexadecimal(lines.find_map(|line| line.strip_prefix(name))?.trim_ascii())
        };
        Some(Self {
            blocked: set(b"SigBlk:")?,
            caught: set(b"SigCgt:")?,
        })
    }
}

/// The threads of `pid`.
pub fn threads_of(pid: i32) -> Vec<i32> {
    let threads = ProcFile::new(format!("/proc/{pid}/task")).entries();
    threads.unwrap_or_default()
}

/// The processes in one thread's `children` file.
pub fn read_children(file: &mut ProcFile) -> Vec<i32> {
    let text = file.read_all().unwrap_or_default();
    words(&text).filter_map(number).collect()
}

/// The children of every thread of `pid`.
pub fn children_of(pid: i32) -> Vec<i32> {
    let children = |tid| read_children(&mut ProcFile::of_thread(pid, tid, "children"));
    threads_of(pid).into_iter().flat_map(children).collect()
}
