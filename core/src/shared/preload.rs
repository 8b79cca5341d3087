//! Finding the preload library, and naming it to the loader.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::platform::Directory;
use crate::error::{Error, Result};

const PRELOAD_FILE: &str = "libtickline_preload.so";
const PRELOAD_VARIABLE: &str = "TICKLINE_PRELOAD";
pub(super) const LOADER_VARIABLE: &str = "LD_PRELOAD";
const LOADER_SEPARATORS: [char; 2] = [':', ' '];

static PRELOAD_PATH: Mutex<Option<PathBuf>> = Mutex::new(None);

/// Tells tickline where a package keeps the preload library. `TICKLINE_PRELOAD` overrides it.
pub fn set_preload_path(path: impl Into<PathBuf>) {
    *PRELOAD_PATH.lock() = Some(path.into());
}

/// `others` and then ours: last, because allocators and sanitizers expect to be first.
pub(super) fn libraries(directory: &Directory, others: &OsStr) -> Result<OsString> {
    let is_ours = |path: &str| path.ends_with(PRELOAD_FILE);
    let mut libraries = match others.to_str() {
        // A launcher that is itself preloaded passes on a copy of ours, and two would clash.
        Some(text) => {
            let kept = text
                .split(LOADER_SEPARATORS)
                .filter(|path| !path.is_empty() && !is_ours(path));
            kept.collect::<Vec<_>>().join(":").into()
        }
        None => others.to_owned(),
    };
    if !libraries.is_empty() {
        libraries.push(":");
    }
    libraries.push(nameable(directory, find_preload()?)?);
    Ok(libraries)
}

/// `LD_PRELOAD` has no quoting, so a path with a separator in it is reached through a link.
fn nameable(directory: &Directory, library: PathBuf) -> Result<PathBuf> {
    let is_nameable = |path: &PathBuf| !path.to_string_lossy().contains(LOADER_SEPARATORS);
    if is_nameable(&library) {
        return Ok(library);
    }
    let link = directory.path().join(PRELOAD_FILE);
    #[cfg(unix)]
    let _ = std::os::unix::fs::symlink(&library, &link);
    Some(link).filter(|link| is_nameable(link) && link.exists()).ok_or_else(|| {
        Error::Unsupported(format!(
            "cannot preload {}: {LOADER_VARIABLE} cannot hold a space or a colon\nhelp: set {PRELOAD_VARIABLE} to a copy whose path has none",
            library.display()
        ))
    })
}

fn find_preload() -> Result<PathBuf> {
    let missing = |path: &Path| {
        Error::Unsupported(format!(
            "cannot find the preload library at {}\nhelp: set {PRELOAD_VARIABLE} to its path, or turn the preload off for a program that links tickline",
            path.display()
        ))
    };
    let given = std::env::var_os(PRELOAD_VARIABLE).map(PathBuf::from);
    if let Some(path) = given.or_else(|| PRELOAD_PATH.lock().clone()) {
        return path.canonicalize().map_err(|_| missing(&path));
    }
    let module = super::platform::own_module().unwrap_or_default();
    let folder = module.parent().unwrap_or(&module);
    let above = folder.parent().unwrap_or(folder);
    let installed = [folder, above, &above.join("lib")]
        .into_iter()
        .filter(|folder| !is_anyones(folder))
        .find_map(|folder| folder.join(PRELOAD_FILE).canonicalize().ok());
    match installed {
        Some(path) => Ok(path),
        None => super::platform::carried_preload(PRELOAD_FILE)?
            .ok_or_else(|| missing(&folder.join(PRELOAD_FILE))),
    }
}

/// Another user could leave a library in a folder such as /tmp, or make /tmp/lib.
fn is_anyones(folder: &Path) -> bool {
    #[cfg(unix)]
    let is_shared =
        |found: std::fs::Metadata| std::os::unix::fs::MetadataExt::mode(&found) & 0o1002 == 0o1002;
    #[cfg(not(unix))]
    let is_shared = |_| false;
    let maker = folder.parent().filter(|_| folder.ends_with("lib"));
    [Some(folder), maker]
        .into_iter()
        .flatten()
        .any(|folder| folder.metadata().is_ok_and(is_shared))
}
