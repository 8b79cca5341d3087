//! Finds the file that an `exec` would run, and refuses it if it would stay on real time.

use core::ffi::{CStr, c_char, c_int};
use core::fmt::Write;

use arrayvec::{ArrayString, ArrayVec};
use rustix::fd::OwnedFd;
use rustix::fs::{Access, FileType, OFlags};
use tickline_model::page::TIMELINE_VARIABLE;
use tickline_model::program::{Image, refusal};

use crate::environment::{self, List};
use crate::kernel;
use crate::report::{self, Lossy};

const PATH_BYTES: usize = libc::PATH_MAX as usize;

struct File(OwnedFd);

impl File {
    fn read(path: &CStr) -> Option<Self> {
        kernel::open(path, OFlags::RDONLY).ok().map(Self)
    }
}

impl Image for File {
    fn open(path: &CStr) -> Option<Self> {
        // Opening a pipe or a device could block or have effects.
        is_executable(path).then(|| Self::read(path))?
    }

    fn read_at(&self, bytes: &mut [u8], offset: u64) {
        // What cannot be read stays zero, and is then no program.
        let _ = rustix::io::pread(&self.0, bytes, offset);
    }
}

fn is_executable(path: &CStr) -> bool {
    let is_file = |mode| FileType::from_raw_mode(mode).is_file();
    rustix::fs::stat(path).is_ok_and(|file| is_file(file.st_mode))
        && rustix::fs::access(path, Access::EXEC_OK).is_ok()
}

/// How a call names a program.
#[derive(Clone, Copy)]
pub enum Program<'a> {
    Path(&'a [u8]),
    /// To be looked for on `PATH`.
    Name(&'a [u8]),
    /// A path under an open directory, or with no path, an open file.
    Under(c_int, &'a [u8]),
}

impl Program<'_> {
    /// # Safety
    /// `path` is null or a string that outlives the result. The same goes for the other two.
    pub unsafe fn at(path: *const c_char) -> Self {
        // SAFETY: the caller's promise.
        let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) });
        Self::Path(path.unwrap_or_default().to_bytes())
    }

    pub unsafe fn named(name: *const c_char) -> Self {
        // SAFETY: the caller's promise.
        match unsafe { Self::at(name) } {
            Self::Path(name) if !name.contains(&b'/') => Self::Name(name),
            path => path,
        }
    }

    pub unsafe fn under(directory: c_int, path: *const c_char) -> Self {
        // SAFETY: the caller's promise.
        match unsafe { Self::at(path) } {
            Self::Path(path) if directory != libc::AT_FDCWD && !path.starts_with(b"/") => {
                Self::Under(directory, path)
            }
            path => path,
        }
    }

    /// Valgrind's tools are static, but they load their client as the kernel would, with the
    /// preload. Its launcher sets a variable for the tool alone.
    ///
    /// # Safety
    /// Both lists are valid, and outlive the result.
    pub unsafe fn or_valgrinds_client(self, arguments: List, variables: List) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            if environment::get(variables, "VALGRIND_LAUNCHER").is_none() {
                return self;
            }
            let mut words = environment::entries(arguments).skip(1);
            let client = words.find(|word| !word.to_bytes().starts_with(b"-"));
            Self::named(client.unwrap_or_default().as_ptr())
        }
    }

    /// Says why on standard error, if it is.
    pub fn is_refused(self) -> bool {
        match self {
            Self::Path(path) => judge(b"", path),
            Self::Name(name) => {
                // SAFETY: `exec` itself reads the variables at this moment.
                let path = unsafe { environment::get(environment::current(), "PATH") };
                let mut directories = path.unwrap_or(b"/bin:/usr/bin").split(|&byte| byte == b':');
                directories.find_map(|directory| judge(directory, name))
            }
            Self::Under(fd, path) => {
                let mut link = ArrayString::<32>::new();
                write!(link, "/proc/self/fd/{fd}")
                    .ok()
                    .and_then(|()| judge(link.as_bytes(), path))
            }
        }
        .unwrap_or(false)
    }
}

/// Whether the program at `directory/name` is refused. `None` if there is none.
#[inline(never)]
fn judge(directory: &[u8], name: &[u8]) -> Option<bool> {
    let mut bytes = ArrayVec::<u8, PATH_BYTES>::new();
    let separator: &[u8] = if directory.is_empty() || name.is_empty() {
        b""
    } else {
        b"/"
    };
    for part in [directory, separator, name, b"\0"] {
        bytes.try_extend_from_slice(part).ok()?;
    }
    let path = CStr::from_bytes_until_nul(&bytes)
        .ok()
        .filter(|path| is_executable(path))?;
    let Some(reason) = File::read(path).and_then(refusal) else {
        return Some(false);
    };
    report::error(format_args!(
        "cannot put \"{}\" on the timeline: {reason}\n\
         help: to run it on real time, give it an empty {TIMELINE_VARIABLE}",
        Lossy(path.to_bytes())
    ));
    Some(true)
}
