//! A timeline's files: making them, opening them safely, and removing them.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use memmap2::MmapRaw;
use rustix::fs::{FallocateFlags, FlockOperation, flock};
use rustix::io::Errno;
use tickline_model::page::{MAGIC, PAGE_FILE, Page, VERSION, WRITER_LOCK_FILE};

use super::draft::{self, Draft};
use super::root::{named_path, private_root};
use super::site::Site;
use crate::error::{Error, Result};
use crate::os::{self, FileLock};
use crate::shared::members::{identify, is_alive};
use crate::shared::{Founding, checked_name};

/// An open timeline: its directory, and its page mapped into this process.
#[derive(Clone, Debug)]
pub struct Directory {
    path: PathBuf,
    map: Arc<MmapRaw>,
}

impl Directory {
    /// Makes a timeline. It appears under its name only when it is whole.
    pub fn create(founding: &Founding<'_>) -> Result<Self> {
        let root = private_root()?;
        remove_abandoned(&root, founding.name);
        let failed = || Error::os(format!("make a timeline in {}", root.display()));
        let draft = Draft::new(&root).map_err(failed())?;
        let made_up = draft.made_up_name();
        let name = founding.name.unwrap_or(&made_up);
        let directory = Self {
            path: root.join(checked_name(name)?),
            map: Arc::new(make_page(&draft.path().join(PAGE_FILE)).map_err(failed())?),
        };
        File::create_new(draft.path().join(WRITER_LOCK_FILE)).map_err(failed())?;
        directory.fill(founding);
        draft
            .publish(&directory.path)
            .map_err(|error| match directory.path.exists() {
                true => Error::InvalidInput(format!("timeline {name:?} exists already")),
                false => failed()(error),
            })?;
        Ok(directory)
    }

    fn fill(&self, founding: &Founding<'_>) {
        let header = &self.page().header;
        header.now_ns.store(founding.now_ns, SeqCst);
        header.start_ns.store(founding.now_ns, SeqCst);
        header.start_monotonic_ns.store(os::real_ns(), SeqCst);
        header.start_boottime_ns.store(super::boottime_ns(), SeqCst);
        header.seed.store(founding.seed, SeqCst);
        header.live.store(founding.live.into(), SeqCst);
        Site::here().write_to(header);
        if !founding.lasting {
            header.owner.set(identify(std::process::id()));
        }
        founding.walls.store(self.page());
        self.page().tell_of_walls(drop);
        header.version.store(VERSION, SeqCst);
        header.magic.store(MAGIC, SeqCst);
    }

    /// Opens a timeline by its name, or by its directory's path if that has a `/` in it.
    pub fn open(name_or_path: &OsStr) -> Result<Self> {
        let text = name_or_path.to_string_lossy();
        let path = match text.contains('/') {
            true => std::path::absolute(name_or_path).map_err(Error::os("find the timeline"))?,
            false => named_path(&text)?,
        };
        let unreachable =
            |why| Error::TimelineLost(format!("cannot reach timeline {text:?}: {why}"));
        let directory = Self::map(path).map_err(unreachable)?;
        let site = Site::here();
        if let Some(why) = site.mismatch(&directory.page().header) {
            return Err(unreachable(why.into()));
        }
        if directory.is_abandoned(site) {
            return Err(unreachable("its owner has died".into()));
        }
        Ok(directory)
    }

    /// The names of this user's timelines, in order. Some may be damaged.
    pub fn names() -> Result<Vec<String>> {
        let root = private_root()?;
        remove_abandoned(&root, None);
        let entries = fs::read_dir(root).map_err(Error::os("list the timelines"))?;
        let entries = entries
            .flatten()
            .filter(|entry| entry.path().join(PAGE_FILE).exists());
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = names.filter(|name| checked_name(name).is_ok()).collect();
        names.sort();
        Ok(names)
    }

    /// Removes the files of a timeline that cannot be opened. False if there are none by that
    /// name, or if they are not a timeline's.
    pub fn discard(name: &str) -> Result<bool> {
        if name.contains('/') {
            return Ok(false);
        }
        // `TICKLINE_DIR` may hold other things, which must be left alone.
        let path = named_path(name)?;
        let is_ours = || path.join(PAGE_FILE).is_file() && path.join(WRITER_LOCK_FILE).is_file();
        if !is_ours() {
            return Ok(false);
        }
        draft::remove_if(&path, draft::PATIENCE, is_ours)
            .map_err(Error::os(format_args!("remove timeline {name:?}")))?;
        Ok(true)
    }

    fn map(path: PathBuf) -> Result<Self, String> {
        let file = File::options()
            .read(true)
            .write(true)
            .open(path.join(PAGE_FILE));
        let file = file.map_err(|error| match error.kind() {
            ErrorKind::NotFound => "there is no such timeline".into(),
            _ => error.to_string(),
        })?;
        let mut start = [0; 12];
        let length = rustix::io::pread(&file, &mut start, 0).map_err(|error| error.to_string())?;
        if length < start.len() || start[..8] != MAGIC.to_ne_bytes() {
            return Err("it is damaged, or is not a timeline".into());
        }
        let version = u32::from_ne_bytes(std::array::from_fn(|index| start[8 + index]));
        if version != VERSION {
            return Err(format!(
                "another release of tickline made it (layout {version}; this release has {VERSION})\nhelp: use one release in every process"
            ));
        }
        let map = map_sparsely(&file).map_err(|error| error.to_string())?;
        if map.len() < size_of::<Page>() {
            return Err("its page is truncated".into());
        }
        Ok(Self {
            path,
            map: Arc::new(map),
        })
    }

    /// Where the timeline's files are.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The page that all its processes see.
    #[inline]
    pub fn page(&self) -> &Page {
        // SAFETY: the mapping is page-aligned, at least as long as a `Page`, and lives as long as
        // `self`. A `Page` is all atomics, so any bytes and any concurrent writes are valid.
        unsafe { &*self.map.as_ptr().cast() }
    }

    /// Fails if this process would put pids on the page that name others, as a child that has been
    /// forked into a pid namespace of its own would.
    pub(crate) fn check_site(&self) -> Result<()> {
        Site::here()
            .mismatch(&self.page().header)
            .map_or(Ok(()), |why| {
                let name = self.name();
                Err(Error::TimelineLost(format!(
                    "cannot reach timeline {name:?}: {why}"
                )))
            })
    }

    fn is_abandoned(&self, site: Site) -> bool {
        let header = &self.page().header;
        header
            .owner
            .get()
            .is_some_and(|owner| match site.mismatch(header) {
                None => !is_alive(owner),
                Some(_) => File::open(self.path.join(PAGE_FILE))
                    .is_ok_and(|page| FileLock::take(page, Duration::ZERO, || 0).is_ok()),
            })
    }

    /// Fails if another writer keeps the lock for `patience`.
    pub(crate) fn lock_for_writing(&self, patience: Duration) -> Result<FileLock<File>> {
        let page = self.page();
        let file = File::options()
            .write(true)
            .open(self.path.join(WRITER_LOCK_FILE));
        let locked = file.and_then(|file| FileLock::take(file, patience, || page.walls.version()));
        let lock = locked.map_err(|error| {
            let doing = format!("change the walls of timeline {:?}", self.name());
            match error.kind() {
                ErrorKind::TimedOut => Error::Stalled(format!(
                    "cannot {doing}: pid {} began to, and has not finished\nhelp: if it has been stopped, continue it or kill it",
                    page.header.writer_pid.load(SeqCst)
                )),
                ErrorKind::NotFound => Error::TimelineLost(format!("cannot {doing}: it has ended")),
                _ => Error::os(doing)(error),
            }
        })?;
        page.header.writer_pid.store(std::process::id(), SeqCst);
        Ok(lock)
    }

    pub(crate) fn remove_files(&self) {
        self.remove_files_within(draft::PATIENCE);
    }

    /// Leaves alone a newer timeline that has taken the same name.
    fn remove_files_within(&self, patience: Duration) {
        let birth = |directory: &Self| directory.page().header.start_monotonic_ns.load(SeqCst);
        let is_this = || Self::map(self.path.clone()).is_ok_and(|it| birth(&it) == birth(self));
        let _ = draft::remove_if(&self.path, patience, is_this);
    }
}

/// Little of a page is ever used, and reading ahead would fill the rest with zeroes.
fn map_sparsely(file: &File) -> io::Result<MmapRaw> {
    let map = MmapRaw::map_raw(file)?;
    // It is only advice.
    let _ = map.advise(memmap2::Advice::Random);
    Ok(map)
}

fn make_page(path: &Path) -> io::Result<MmapRaw> {
    let mut file = File::create_new(path)?;
    // A write to a mapped hole on a full disk is SIGBUS, in whichever process makes it.
    let (flags, length) = (FallocateFlags::empty(), size_of::<Page>());
    match rustix::io::retry_on_intr(|| rustix::fs::fallocate(&file, flags, 0, length as u64)) {
        Err(Errno::OPNOTSUPP | Errno::NOSYS) => file.write_all(&vec![0; length])?,
        reserved => reserved?,
    }
    // The mapping keeps this lock, so it shows that the owner lives to those who cannot see its pid.
    flock(&file, FlockOperation::NonBlockingLockShared)?;
    map_sparsely(&file)
}

/// Clears away what killed processes have left: their timelines, and ones half made or half closed.
/// One that another process is removing is waited for only if its name is `wanted`.
fn remove_abandoned(root: &Path, wanted: Option<&str>) {
    let site = Site::here();
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        if !draft::sweep(&entry.path())
            && let Ok(timeline) = Directory::map(entry.path())
            && (timeline.is_closed() || timeline.is_abandoned(site))
        {
            let is_wanted = wanted.is_some_and(|name| entry.file_name() == name);
            timeline.remove_files_within(draft::PATIENCE * u32::from(is_wanted));
        }
    }
}
