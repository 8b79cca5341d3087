//! Where a recording's bytes go.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::error::{Error, Result};

/// The most that a recording in memory may take, so that it cannot starve the service.
const MAX_MEMORY_BYTES: usize = 256 << 20;

#[derive(Debug)]
pub enum Output {
    File(File),
    Memory(Vec<u8>),
}

impl Output {
    /// Opens `path` empty, for its owner alone. Fails if another recorder is writing there.
    pub fn create(path: &Path) -> Result<Self> {
        let opened = open_private(path);
        opened
            .map(Self::File)
            .map_err(Error::os(format_args!("record to {}", path.display())))
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::File(file) => file.write_all(bytes),
            Self::Memory(kept) if kept.len() + bytes.len() > MAX_MEMORY_BYTES => {
                Err(io::Error::other(format!(
                    "a recording in memory holds at most {} MiB",
                    MAX_MEMORY_BYTES >> 20
                )))
            }
            Self::Memory(kept) => kept.write_all(bytes),
        }
    }

    /// Gives what is in memory. A file is unlocked by hand, since a forked child may share it.
    pub fn close(self) -> Vec<u8> {
        match self {
            Self::Memory(kept) => kept,
            Self::File(_file) => {
                #[cfg(unix)]
                let _ = rustix::fs::flock(&_file, rustix::fs::FlockOperation::Unlock);
                Vec::new()
            }
        }
    }
}

/// Fails if a recorder has the file. A file system with no locks is taken on trust.
pub fn claim(_file: &File) -> io::Result<()> {
    #[cfg(unix)]
    if rustix::fs::flock(_file, rustix::fs::FlockOperation::NonBlockingLockExclusive)
        == Err(rustix::io::Errno::WOULDBLOCK)
    {
        return Err(io::Error::other("a recorder is still writing to it"));
    }
    Ok(())
}

#[cfg(unix)]
fn open_private(path: &Path) -> io::Result<File> {
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};

    let file = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)?;
    // A device or a pipe is not ours to change.
    if file.metadata()?.is_file() {
        claim(&file)?;
        file.set_permissions(std::fs::Permissions::from_mode(0o600))?;
        file.set_len(0)?;
    }
    Ok(file)
}

#[cfg(not(unix))]
fn open_private(path: &Path) -> io::Result<File> {
    File::create(path)
}

/// Writes a recording that was made in memory to `path`, for its owner alone to read.
pub fn save(bytes: &[u8], path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    let mut output = Output::create(path)?;
    let written = output.write(bytes);
    output.close();
    written.map_err(Error::os(format_args!("record to {}", path.display())))
}
