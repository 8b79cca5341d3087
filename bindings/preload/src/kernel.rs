//! Our own system calls, and libc's way of reporting errors.

use core::ffi::{CStr, c_int, c_long};
use core::fmt::{self, Write};

use arrayvec::ArrayString;
use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags};
use rustix::time::ClockId;
use tickline_model::page::Identity;
use tickline_model::time::SECOND_NS;

/// Gives the result, or an error number negated.
///
/// # Safety
/// The arguments suit the call.
pub unsafe fn call<const N: usize>(number: c_long, arguments: [usize; N]) -> isize {
    let mut all = [0; 6];
    all[..N].copy_from_slice(&arguments);
    // SAFETY: the caller's promise.
    unsafe { crate::processor::system_call(number, all) }
}

pub fn errno() -> c_int {
    // SAFETY: libc gives each thread a valid location.
    unsafe { *libc::__errno_location() }
}

pub fn set_errno(code: c_int) {
    // SAFETY: as in `errno`.
    unsafe { *libc::__errno_location() = code };
}

/// Fails as libc does.
pub fn failure<R: From<i8>>(code: c_int) -> R {
    set_errno(code);
    R::from(-1)
}

/// Turns the result of [`call`] into libc's.
pub fn with_errno(result: isize) -> isize {
    match result {
        -4095..0 => failure(-result as c_int),
        _ => result,
    }
}

pub fn pid() -> i32 {
    rustix::process::getpid().as_raw_nonzero().get()
}

pub fn tid() -> i32 {
    rustix::thread::gettid().as_raw_nonzero().get()
}

/// Reads one of the machine's clocks, through the vDSO.
#[inline(always)]
pub fn real_ns(clock: ClockId) -> i64 {
    let time = rustix::time::clock_gettime(clock);
    time.tv_sec * SECOND_NS + time.tv_nsec
}

pub fn open(path: &CStr, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR)
}

/// Reads the start of a file under `/proc`.
pub fn read_proc<'a>(path: fmt::Arguments<'_>, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let mut full = ArrayString::<64>::new();
    write!(full, "/proc/{path}\0").ok()?;
    let file = open(
        CStr::from_bytes_with_nul(full.as_bytes()).ok()?,
        OFlags::RDONLY,
    )
    .ok()?;
    let len = rustix::io::read(file, &mut *buffer).ok()?;
    Some(&buffer[..len])
}

pub fn parse<T: core::str::FromStr>(text: &[u8]) -> Option<T> {
    core::str::from_utf8(text).ok()?.trim_ascii().parse().ok()
}

/// What `/proc` says of a process.
pub struct Process {
    /// Its first thread has ended.
    pub is_zombie: bool,
    pub threads: u32,
    /// On `CLOCK_BOOTTIME`, rounded down.
    pub started_ns: i64,
}

impl Process {
    pub fn read(pid: i32) -> Option<Self> {
        let mut buffer = [0; 512];
        let text = read_proc(format_args!("{pid}/stat"), &mut buffer)?;
        let after_name = text.rsplit(|&byte| byte == b')').next()?;
        let mut fields = after_name.split(|&byte| byte == b' ').skip(1);
        Some(Self {
            is_zombie: fields.next()? == b"Z",
            threads: parse(fields.nth(16)?)?,
            started_ns: parse::<i64>(fields.nth(1)?)? * (SECOND_NS / 100),
        })
    }
}

/// The process that has `pid` at this moment.
pub fn identify(pid: i32) -> Identity {
    Identity::new(pid, real_ns(ClockId::Boottime))
}

pub fn has_ended(process: Identity) -> bool {
    let (pid, seen_ns) = (process.pid(), process.seen_ns());
    match Process::read(pid) {
        Some(process) => {
            (process.is_zombie && process.threads <= 1) || process.started_ns > seen_ns
        }
        // There may be no `/proc`, or no descriptor to spare.
        // SAFETY: signal 0 only asks.
        None => unsafe { call(libc::SYS_kill, [pid as usize, 0]) == -libc::ESRCH as isize },
    }
}
