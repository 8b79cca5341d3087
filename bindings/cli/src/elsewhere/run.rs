//! `run`, where there are no timelines.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};

/// Run a program on a timeline, which needs Linux
#[derive(clap::Args)]
pub struct Run {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        bail!("putting a program on a timeline needs Linux; `gate` and `trace` work everywhere")
    }
}
