//! The environment that puts a new process on a timeline.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use parking_lot::Mutex;
use tickline_model::page::{HOST_VARIABLE, RANK_VARIABLE, Seat, TIMELINE_VARIABLE};

use super::platform::Directory;
use crate::error::{Error, Result};

const PRELOAD_FILE: &str = "libtickline_preload.so";
const PRELOAD_VARIABLE: &str = "TICKLINE_PRELOAD";
const LOADER_VARIABLE: &str = "LD_PRELOAD";

static PRELOAD_PATH: Mutex<Option<PathBuf>> = Mutex::new(None);

/// Tells tickline where a package keeps the preload library. `TICKLINE_PRELOAD` overrides it.
pub fn set_preload_path(path: impl Into<PathBuf>) {
    *PRELOAD_PATH.lock() = Some(path.into());
}

/// What a launcher needs to start one program on a timeline.
#[derive(Clone, Debug)]
pub struct Launch {
    /// Variables to set, on top of the program's others.
    pub env: Vec<(OsString, OsString)>,
    pub(crate) seat: Seat,
}

/// `preload` is `None` for no preload, or else the `LD_PRELOAD` that the program would have had.
pub(crate) fn variables(
    directory: &Directory,
    host: &str,
    preload: Option<&OsStr>,
) -> Result<Launch> {
    let seat = directory.new_seat(host)?;
    let mut env = vec![
        (TIMELINE_VARIABLE.into(), directory.path().into()),
        (HOST_VARIABLE.into(), host.into()),
        (RANK_VARIABLE.into(), seat.rank.to_string().into()),
    ];
    if let Some(others) = preload {
        let mut libraries = find_preload()?.into_os_string();
        if !others.is_empty() {
            libraries.extend([OsStr::new(":"), others]);
        }
        env.push((LOADER_VARIABLE.into(), libraries));
    }
    Ok(Launch { env, seat })
}

fn find_preload() -> Result<PathBuf> {
    let given = std::env::var_os(PRELOAD_VARIABLE).map(PathBuf::from);
    let candidates = match given.or_else(|| PRELOAD_PATH.lock().clone()) {
        Some(path) => vec![path],
        None => {
            let module = super::platform::own_module().unwrap_or_default();
            ["..", "../..", "../../lib"]
                .map(|folder| module.join(folder).join(PRELOAD_FILE))
                .into()
        }
    };
    let tidy = |path: &PathBuf| {
        path.components().fold(PathBuf::new(), |mut tidy, part| {
            match part {
                std::path::Component::ParentDir => drop(tidy.pop()),
                part => tidy.push(part),
            }
            tidy
        })
    };
    candidates.iter().find_map(|path| tidy(path).canonicalize().ok()).ok_or_else(|| {
        Error::Unsupported(format!(
            "cannot find the preload library at {}\nhelp: set {PRELOAD_VARIABLE} to its path, or turn the preload off for a program that links tickline",
            tidy(&candidates[0]).display()
        ))
    })
}
