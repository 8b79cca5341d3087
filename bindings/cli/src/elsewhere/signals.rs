//! `signals`, where there are no timelines, and so no programs to pass signals to.

use std::ffi::c_int;
use std::io;

/// Catches nothing: with no timeline, there is no advance to end tidily.
pub struct Caught;

impl Caught {
    pub fn interruptions() -> io::Result<Self> {
        Ok(Self)
    }

    pub fn take(&self) -> Option<c_int> {
        None
    }
}

/// Ends this process with the status that a shell would show for `signal`.
pub fn die_of(signal: c_int) -> ! {
    std::process::exit(128 + signal)
}
