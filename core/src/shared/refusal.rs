//! Refuses, before it starts, a program that the preload cannot reach.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;

use tickline_model::program::{Image, refusal};

use crate::error::{Error, Result};

/// Where libc looks when there is no `PATH`.
const USUAL_PATH: &str = "/bin:/usr/bin";

struct ProgramFile(File);

impl Image for ProgramFile {
    fn open(path: &CStr) -> Option<Self> {
        let path = Some(Path::new(path.to_str().ok()?)).filter(|path| is_executable(path))?;
        File::open(path).ok().map(Self)
    }

    fn read_at(&self, bytes: &mut [u8], offset: u64) {
        // What cannot be read stays zero, and is then no program.
        let mut file = &self.0;
        let _ = file
            .seek(SeekFrom::Start(offset))
            .and_then(|_| file.read(bytes));
    }
}

fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    let may_run = rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    #[cfg(not(unix))]
    let may_run = true;
    may_run && path.is_file()
}

/// Fails if `program` would stay on real time under the preload, as Go and static programs do.
///
/// `search_path` and `directory` are the `PATH` and the working directory that it will start with,
/// where they are not this process's. A program that cannot be found passes, since starting it
/// gives the better error.
pub fn check_program(
    program: &OsStr,
    search_path: Option<&OsStr>,
    directory: Option<&Path>,
) -> Result<()> {
    let candidates: Vec<PathBuf> = if program.as_encoded_bytes().contains(&b'/') {
        vec![program.into()]
    } else {
        let own_path = std::env::var_os("PATH").unwrap_or_else(|| USUAL_PATH.into());
        let folders = std::env::split_paths(search_path.unwrap_or(&own_path));
        folders.map(|folder| folder.join(program)).collect()
    };
    let directory = directory.unwrap_or(Path::new(""));
    let mut paths = candidates.iter().map(|path| directory.join(path));
    let refused = paths
        .find(|path| is_executable(path))
        .and_then(|path| Some((refusal(ProgramFile(File::open(&path).ok()?))?, path)));
    refused.map_or(Ok(()), |(reason, path)| {
        Err(Error::Unsupported(format!(
            "cannot put {path:?} on the timeline: {reason}\nhelp: if it links tickline and calls attach, turn the preload off"
        )))
    })
}

/// [`check_program`], for what `command` would start.
pub fn check_command(command: &Command) -> Result<()> {
    let search_path = command.get_envs().find(|(name, _)| *name == "PATH");
    let search_path = search_path.map(|(_, path)| path.unwrap_or(USUAL_PATH.as_ref()));
    check_program(
        command.get_program(),
        search_path,
        command.get_current_dir(),
    )
}
