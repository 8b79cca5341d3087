//! Tells a terminal that a person types at from one that a program on the timeline drives, as
//! `script`, `expect` and tmux do. Holding time for such a program could keep it from ever typing.

use std::fs;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{major, minor};

use crate::os::procfs::{number, words};

/// `/dev/tty`, which stands for a process's own terminal.
const OWN_TERMINAL: (u32, u32) = (5, 0);
/// `/dev/ptmx`, which is what the driving side of any pseudo-terminal shows as.
const DRIVING_SIDE: (u32, u32) = (5, 2);
const PSEUDO_TERMINALS: u32 = 136;

fn split(device: u64) -> (u32, u32) {
    (major(device), minor(device))
}

fn device(path: impl AsRef<std::path::Path>) -> Option<(u32, u32)> {
    fs::metadata(path).ok().map(|file| split(file.rdev()))
}

/// The number of the pseudo-terminal that `fd` of `pid` is the program's side of.
fn index(pid: i32, fd: i32) -> Option<u32> {
    let (kind, index) = match device(format!("/proc/{pid}/fd/{fd}"))? {
        OWN_TERMINAL => {
            let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
            let after_name = stat.rsplit(|&byte| byte == b')').next()?;
            split(number(words(after_name).nth(4)?)?)
        }
        device => device,
    };
    (kind == PSEUDO_TERMINALS).then_some(index)
}

fn drives(pid: i32, index: u32) -> bool {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd"));
    let mut descriptors = descriptors.into_iter().flatten().flatten();
    descriptors.any(|entry| {
        let path = format!("/proc/{pid}/fdinfo/{}", entry.file_name().display());
        let names_it = |text: String| text.contains(&format!("tty-index:\t{index}\n"));
        // Only the link is read, since the server of some other file may be waiting for time.
        fs::read_link(entry.path()).is_ok_and(|target| target.ends_with("ptmx"))
            && device(entry.path()) == Some(DRIVING_SIDE)
            && fs::read_to_string(path).is_ok_and(names_it)
    })
}

/// Whether one of `participants` drives the terminal that `pid` has as `fd`. One that this process
/// drives is outside, even if they have inherited its driving side.
pub fn is_driven_by(mut participants: impl Iterator<Item = i32>, pid: i32, fd: i32) -> bool {
    index(pid, fd).is_some_and(|index| {
        participants.any(|pid| drives(pid, index)) && !drives(std::process::id() as i32, index)
    })
}
