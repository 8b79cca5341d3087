//! A timeline's directory is made, and taken apart, under a name that no timeline can have. So
//! wherever a process is killed, a timeline's own name leads to a whole one or to nothing.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::root::PRIVATE;
use crate::os::FileLock;

const PREFIX: &str = ".tickline-draft-";
const RANDOM_LETTERS: usize = 10;
/// A directory is locked for a few system calls at a time, unless its holder has been stopped.
pub const PATIENCE: Duration = Duration::from_secs(2);

/// A directory that is being filled. It is removed if it is dropped, or by a later [`sweep`] if its
/// process is killed.
pub struct Draft {
    path: PathBuf,
    _lock: FileLock<File>,
}

impl Draft {
    pub fn new(root: &Path) -> io::Result<Self> {
        loop {
            let path = (builder().permissions(fs::Permissions::from_mode(PRIVATE)))
                .tempdir_in(root)?
                .keep();
            match lock(&path, Duration::ZERO) {
                Ok(_lock) => return Ok(Self { path, _lock }),
                // A sweep got there first.
                Err(error) if is_taken_or_gone(&error) => {}
                Err(error) => return fs::remove_dir(path).and(Err(error)),
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A name for a timeline that has been given none.
    pub fn made_up_name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        name.replace(PREFIX, "t")
    }

    /// Fails if `path` is a directory with anything in it.
    pub fn publish(self, path: &Path) -> io::Result<()> {
        fs::rename(&self.path, path)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

fn builder() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX).rand_bytes(RANDOM_LETTERS);
    builder
}

fn is_taken_or_gone(error: &io::Error) -> bool {
    [io::ErrorKind::TimedOut, io::ErrorKind::NotFound].contains(&error.kind())
}

/// Locks the directory at `path`, which then stays there.
fn lock(path: &Path, patience: Duration) -> io::Result<FileLock<File>> {
    let directory = File::open(path)?;
    let opened = directory.metadata()?.ino();
    let lock = FileLock::take(directory, patience, || 0)?;
    match fs::metadata(path)?.ino() == opened {
        true => Ok(lock),
        false => Err(io::ErrorKind::NotFound.into()),
    }
}

/// Removes the directory at `path` if `is_doomed`, which is asked when no other can take its place.
pub fn remove_if(
    path: &Path,
    patience: Duration,
    is_doomed: impl FnOnce() -> bool,
) -> io::Result<()> {
    let _lock = match lock(path, patience) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        locked => locked?,
    };
    if !is_doomed() {
        return Ok(());
    }
    let root = path.parent().unwrap_or(path);
    match builder().make_in(root, |draft| fs::rename(path, draft)) {
        Ok(draft) => fs::remove_dir_all(draft.path()),
        // A mount point cannot be renamed, and nor can anything on a disk with no room for the name.
        Err(_) => fs::remove_dir_all(path),
    }
}

/// Says whether `path` is a draft, and removes it if its process has been killed.
pub fn sweep(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_draft = name.starts_with(PREFIX);
    if is_draft && let Ok(_lock) = lock(path, Duration::ZERO) {
        let _ = fs::remove_dir_all(path);
    }
    is_draft
}
