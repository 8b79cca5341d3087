//! The preload that this program carries, for when none is installed beside it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::PathBuf;

use rustix::fs::StatVfsMountFlags;
use tickline_model::page::ROOT_VARIABLE;

use super::root::private_root;
use crate::error::{Error, Result};

#[cfg(feature = "preload")]
use tickline_preload_image::IMAGE;
#[cfg(not(feature = "preload"))]
static IMAGE: &[u8] = &[];

/// Writes the library out, under a name that ends with `file`, unless this build carries none.
///
/// It is kept beside the timelines and not in one: the loader only warns of a missing library, so
/// a program that outlived its timeline would start its children on real time.
pub fn carried_preload(file: &str) -> Result<Option<PathBuf>> {
    if IMAGE.is_empty() {
        return Ok(None);
    }
    let root = private_root()?;
    let doing = format!("keep the preload library in {}", root.display());
    let mount = rustix::fs::statvfs(&root).map_err(Error::os(&doing))?;
    if mount.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(Error::Unsupported(format!(
            "cannot {doing}: it is mounted noexec\nhelp: set {ROOT_VARIABLE} to a directory that programs can run from"
        )));
    }
    let mut hasher = DefaultHasher::new();
    IMAGE.hash(&mut hasher);
    let path = root.join(format!(".{:016x}-{file}", hasher.finish()));
    if !std::fs::read(&path).is_ok_and(|found| found == IMAGE) {
        let mut draft = tempfile::NamedTempFile::new_in(&root).map_err(Error::os(&doing))?;
        draft.write_all(IMAGE).map_err(Error::os(&doing))?;
        draft.persist(&path).map_err(Error::os(&doing))?;
    }
    Ok(Some(path))
}
