//! A timeline's files: where they live, making them, and opening them safely.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use memmap2::MmapRaw;
use rustix::fs::{CWD, FlockOperation, RenameFlags};
use tickline_model::page::{MAGIC, PAGE_FILE, Page, ROOT_VARIABLE, VERSION, WRITER_LOCK_FILE};

use super::{boottime_ns, is_alive};
use crate::error::{Error, Result};
use crate::os;
use crate::shared::{Founding, checked_name};

const PRIVATE: u32 = 0o700;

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
        remove_abandoned(&root);
        let draft = tempfile::Builder::new()
            .prefix(".")
            .rand_bytes(10)
            .permissions(fs::Permissions::from_mode(PRIVATE))
            .tempdir_in(&root)
            .map_err(Error::os(format_args!(
                "make a timeline in {}",
                root.display()
            )))?;
        let made_up = draft
            .path()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .replace('.', "t");
        let name = founding.name.unwrap_or(&made_up);
        let path = root.join(checked_name(name)?);
        let map = File::create_new(draft.path().join(PAGE_FILE))
            .and_then(|file| {
                file.set_len(size_of::<Page>() as u64)
                    .and_then(|()| MmapRaw::map_raw(&file))
            })
            .map_err(Error::os("make the timeline's page"))?;
        File::create_new(draft.path().join(WRITER_LOCK_FILE))
            .map_err(Error::os("make the timeline's lock"))?;
        let directory = Self {
            path,
            map: Arc::new(map),
        };
        directory.fill(founding);
        match rustix::fs::renameat_with(
            CWD,
            draft.path(),
            CWD,
            &directory.path,
            RenameFlags::NOREPLACE,
        ) {
            Err(rustix::io::Errno::EXIST) => Err(Error::InvalidInput(format!(
                "timeline {name:?} exists already"
            ))),
            result => result.map_err(Error::os(format_args!("make timeline {name:?}"))),
        }?;
        let _ = draft.keep();
        Ok(directory)
    }

    fn fill(&self, founding: &Founding<'_>) {
        let header = &self.page().header;
        header.now_ns.store(founding.now_ns, SeqCst);
        header.start_ns.store(founding.now_ns, SeqCst);
        header.start_monotonic_ns.store(os::real_ns(), SeqCst);
        header.seed.store(founding.seed, SeqCst);
        header.live.store(founding.live.into(), SeqCst);
        let namespace = fs::metadata("/proc/self/ns/pid").map_or(0, |link| link.ino());
        header.pid_namespace.store(namespace, SeqCst);
        if !founding.lasting {
            header.owner_pid.store(std::process::id() as i32, SeqCst);
            header.owner_seen_ns.store(boottime_ns(), SeqCst);
        }
        founding.walls.store(self.page());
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
        if directory.is_abandoned() {
            return Err(unreachable("its owner has died".into()));
        }
        Ok(directory)
    }

    /// The names of this user's timelines, in order. Some may be damaged.
    pub fn names() -> Result<Vec<String>> {
        let root = private_root()?;
        remove_abandoned(&root);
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
        let is_ours = path.join(PAGE_FILE).is_file() && path.join(WRITER_LOCK_FILE).is_file();
        if is_ours {
            fs::remove_dir_all(path)
                .map_err(Error::os(format_args!("remove timeline {name:?}")))?;
        }
        Ok(is_ours)
    }

    fn map(path: PathBuf) -> Result<Self, String> {
        let file = File::options()
            .read(true)
            .write(true)
            .open(path.join(PAGE_FILE));
        let file = file.map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => "there is no such timeline".into(),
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
        let map = MmapRaw::map_raw(&file).map_err(|error| error.to_string())?;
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

    fn is_abandoned(&self) -> bool {
        let header = &self.page().header;
        let owner = header.owner_pid.load(SeqCst);
        owner != 0 && !is_alive(owner, header.owner_seen_ns.load(SeqCst))
    }

    /// The kernel releases the lock when the file closes, or when its holder dies.
    pub(crate) fn lock_for_writing(&self) -> Result<File> {
        let file = File::create(self.path.join(WRITER_LOCK_FILE))
            .map_err(Error::os("lock the timeline"))?;
        rustix::io::retry_on_intr(|| rustix::fs::flock(&file, FlockOperation::LockExclusive))
            .map_err(Error::os("lock the timeline"))?;
        Ok(file)
    }

    /// Leaves alone a newer timeline that has taken the same name.
    pub(crate) fn remove_files(&self) {
        let birth = |directory: &Self| directory.page().header.start_monotonic_ns.load(SeqCst);
        if Self::map(self.path.clone()).is_ok_and(|there| birth(&there) == birth(self)) {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

/// The directory that holds this user's timelines.
pub(super) fn private_root() -> Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let given = std::env::var_os(ROOT_VARIABLE).filter(|root| !root.is_empty());
    let root = given.unwrap_or_else(|| format!("/tmp/tickline-{user}").into());
    let doing = format!("keep timelines in {}", root.display());
    let root = std::path::absolute(root).map_err(Error::os(&doing))?;
    DirBuilder::new()
        .recursive(true)
        .mode(PRIVATE)
        .create(&root)
        .map_err(Error::os(&doing))?;
    if fs::symlink_metadata(&root)
        .map_err(Error::os(&doing))?
        .uid()
        != user
    {
        return Err(Error::Os(format!(
            "cannot {doing}: another user owns it\nhelp: set {ROOT_VARIABLE} to a directory of your own"
        )));
    }
    Ok(root)
}

/// Where the timeline called `name` is. A link or another user's files there are refused.
fn named_path(name: &str) -> Result<PathBuf> {
    let path = private_root()?.join(checked_name(name)?);
    let user = rustix::process::geteuid().as_raw();
    for part in [&path, &path.join(PAGE_FILE)] {
        let why = match fs::symlink_metadata(part) {
            Ok(found) if found.uid() != user => "another user owns it",
            Ok(found) if found.is_symlink() => "it is a link to somewhere else",
            _ => continue,
        };
        return Err(Error::TimelineLost(format!(
            "cannot reach timeline {name:?}: {why}"
        )));
    }
    Ok(path)
}

/// Clears away the timelines of owners that were killed.
fn remove_abandoned(root: &Path) {
    let entries = fs::read_dir(root).into_iter().flatten().flatten();
    let timelines = entries.filter_map(|entry| Directory::map(entry.path()).ok());
    timelines
        .filter(Directory::is_abandoned)
        .for_each(|timeline| timeline.remove_files());
}
