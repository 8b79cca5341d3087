//! Where there is no sharing. No `Directory` can be made, so nothing past that is ever reached.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tickline_model::page::{Bell, Page};

use super::{Exit, Founding};
use crate::error::{Error, Result};

/// Whether this build can share a timeline between processes.
pub const CAN_SHARE: bool = false;

fn refusal() -> Error {
    Error::Unsupported(
        "sharing a timeline between processes needs Linux, and tickline's `shared` feature".into(),
    )
}

/// An open timeline, of which there are none here.
#[derive(Clone, Debug)]
pub struct Directory(Never);

#[derive(Clone, Debug)]
enum Never {}

#[allow(missing_docs)]
impl Directory {
    pub fn create(_: &Founding<'_>) -> Result<Self> {
        Err(refusal())
    }

    pub fn open(_: &OsStr) -> Result<Self> {
        Err(refusal())
    }

    pub fn names() -> Result<Vec<String>> {
        Err(refusal())
    }

    pub fn discard(_: &str) -> Result<bool> {
        Err(refusal())
    }

    pub fn path(&self) -> &Path {
        match self.0 {}
    }

    pub fn page(&self) -> &Page {
        match self.0 {}
    }

    pub(crate) fn lock_for_writing(&self, _: Duration) -> Result<std::fs::File> {
        match self.0 {}
    }

    pub(crate) fn check_site(&self) -> Result<()> {
        match self.0 {}
    }

    pub(crate) fn remove_files(&self) {}
}

#[derive(Debug)]
pub struct Doorbell;

impl Doorbell {
    pub fn open(directory: &Directory, _: usize) -> Result<Self> {
        match directory.0 {}
    }

    pub fn descriptors(&self) -> [i32; 2] {
        [0; 2]
    }

    pub fn ring(&self) {}

    pub fn wait(&self, _: Option<Duration>) -> std::io::Result<bool> {
        Ok(false)
    }
}

#[derive(Debug, Default)]
pub struct Ringer {}

impl Ringer {
    pub fn wake(&self, _: &Directory, _: Bell) -> std::io::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(dead_code)]
pub enum Standing {
    Running,
    Ended(Exit),
    Reaped,
}

#[derive(Debug)]
pub enum Process {}

impl Process {
    pub fn open(_: i32) -> Option<Self> {
        None
    }

    pub fn standing(&self) -> Standing {
        match *self {}
    }

    pub fn terminate(&self) {}

    pub fn kill_trees(_: Vec<Self>) {}
}

pub fn carried_preload(_: &str) -> Result<Option<PathBuf>> {
    Ok(None)
}

pub fn own_module() -> Option<PathBuf> {
    None
}

pub fn boottime_ns() -> i64 {
    0
}

pub fn is_alive(_: i32, _: i64) -> bool {
    false
}
