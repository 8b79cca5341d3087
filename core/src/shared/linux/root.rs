//! Where named timelines are kept.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use tickline_model::page::{PAGE_FILE, ROOT_VARIABLE};

use crate::error::{Error, Result};
use crate::shared::checked_name;

pub(super) const PRIVATE: u32 = 0o700;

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
pub(super) fn named_path(name: &str) -> Result<PathBuf> {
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
