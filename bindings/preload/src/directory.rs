//! A timeline's files.

use core::ffi::CStr;
use core::fmt::{self, Write};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::SeqCst;

use arrayvec::{ArrayString, ArrayVec};
use rustix::fd::OwnedFd;
use rustix::fs::{FlockOperation, OFlags};
use rustix::io::{Errno, Result};
use rustix::mm::{Advice, MapFlags, ProtFlags};
use rustix::time::ClockId;
use tickline_model::page::{self, Page};

use crate::kernel;
use crate::report::Lossy;

/// The longest path of a timeline's directory. Paths are built on stacks that may be small.
pub const MAX_DIRECTORY_BYTES: usize = 960;

/// The path of a timeline's directory. A program may overwrite its variables, so it is a copy.
pub struct Directory(ArrayVec<u8, MAX_DIRECTORY_BYTES>);

impl fmt::Display for Directory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", Lossy(&self.0))
    }
}

impl Directory {
    pub fn named(name: &[u8], root: Option<&[u8]>) -> Option<Self> {
        let mut path = ArrayVec::new();
        if !name.contains(&b'/') {
            let mut usual = ArrayString::<32>::new();
            write!(
                usual,
                "/tmp/tickline-{}",
                rustix::process::geteuid().as_raw()
            )
            .ok()?;
            let root = root
                .filter(|root| !root.is_empty())
                .unwrap_or(usual.as_bytes());
            path.try_extend_from_slice(root).ok()?;
            path.try_push(b'/').ok()?;
        }
        path.try_extend_from_slice(name).ok()?;
        Some(Self(path))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn open(&self, file: impl fmt::Display, flags: OFlags) -> Result<OwnedFd> {
        let mut name = ArrayString::<64>::new();
        write!(name, "/{file}\0").map_err(|_| Errno::NAMETOOLONG)?;
        let bytes = self.0.iter().copied().chain(name.bytes());
        let path: ArrayVec<u8, { MAX_DIRECTORY_BYTES + 64 }> = bytes.collect();
        kernel::open(CStr::from_bytes_until_nul(&path).unwrap_or_default(), flags)
    }

    /// Runs `write` under the lock that guards the walls.
    pub fn with_write_lock<T>(&self, page: &Page, write: impl FnOnce() -> T) -> Result<T> {
        let lock = match self.open(page::WRITER_LOCK_FILE, OFlags::RDWR) {
            Err(Errno::NOENT) => fail!("timeline {self} has ended"),
            opened => opened?,
        };
        let real_ns = || kernel::real_ns(ClockId::Monotonic);
        let mut seen = (page.walls.version(), real_ns());
        loop {
            let waited_ns = real_ns() - seen.1;
            match rustix::fs::flock(&lock, FlockOperation::NonBlockingLockExclusive) {
                Err(Errno::WOULDBLOCK | Errno::INTR) => rustix::thread::sched_yield(),
                locked => break locked?,
            }
            if page.walls.version() != seen.0 {
                seen = (page.walls.version(), real_ns());
            } else if waited_ns >= page::WRITER_PATIENCE.as_nanos() as i64 {
                let pid = page.header.writer_pid.load(SeqCst);
                fail!(
                    "cannot change the walls of timeline {self}: pid {pid} began to, and has not \
                     finished\nhelp: if it has been stopped, continue it or kill it"
                );
            }
        }
        page.header.writer_pid.store(kernel::pid() as u32, SeqCst);
        let written = write();
        // Closing is not enough if another thread has forked meanwhile.
        rustix::fs::flock(&lock, FlockOperation::Unlock)?;
        Ok(written)
    }

    /// Anyone can make a directory in `/tmp`, so a name alone must not lead to a stranger's.
    pub fn is_another_users(&self) -> bool {
        let user = rustix::process::geteuid().as_raw();
        let owner = |file| rustix::fs::fstat(self.open(file, OFlags::PATH)?).map(|it| it.st_uid);
        (["..", ".", page::PAGE_FILE].into_iter())
            .any(|file| owner(file).is_ok_and(|id| id != user))
    }

    pub fn map_page(&self) -> &'static Page {
        let mapped = self.open(page::PAGE_FILE, OFlags::RDWR).and_then(|file| {
            let is_whole = rustix::fs::fstat(&file)?.st_size as usize >= size_of::<Page>();
            let (len, access) = (size_of::<Page>(), ProtFlags::READ | ProtFlags::WRITE);
            // SAFETY: a new mapping overlaps nothing.
            let page =
                unsafe { rustix::mm::mmap(null_mut(), len, access, MapFlags::SHARED, file, 0)? };
            // SAFETY: it is only advice: little of a page is used, so reading ahead is a waste.
            let _ = unsafe { rustix::mm::madvise(page, len, Advice::Random) };
            // SAFETY: it is never unmapped, the file covers it, and any bytes are a valid page.
            Ok(is_whole.then(|| unsafe { &*page.cast::<Page>() }))
        });
        let is_ours = |page: &Page| {
            page.header.magic.load(SeqCst) == page::MAGIC
                && page.header.version.load(SeqCst) == page::VERSION
        };
        match mapped {
            Ok(Some(page)) if is_ours(page) => page,
            Ok(_) => fail!("timeline {self} is damaged, or from another version of tickline"),
            Err(Errno::NOENT) => fail!("there is no timeline {self}"),
            Err(Errno::ACCESS) => fail!("timeline {self} belongs to another user"),
            Err(error) => fail!("cannot open timeline {self}: {error}"),
        }
    }

    pub fn host_index(&self, page: &Page, name: &[u8]) -> u32 {
        let known = page.walls.find(name);
        let index = known.or_else(|| self.with_write_lock(page, || page.walls.add(name)).ok()?);
        index.unwrap_or_else(|| {
            fail!(
                "cannot add host \"{}\": timeline {self} takes {} hosts, with names of up to {} bytes",
                Lossy(name),
                page::MAX_HOSTS,
                page::MAX_HOST_BYTES
            )
        })
    }
}
