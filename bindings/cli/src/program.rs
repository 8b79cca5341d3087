//! The program that `run` is given, and starting it.

use std::ffi::OsString;
use std::process::{Child, Command};
use std::{fmt, io};

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use tickline::shared::{Directory, Launch, check_command};

/// As with `env` and `timeout`, `run` keeps its own statuses clear of those that programs use.
pub const FAILED: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
pub struct Program {
    /// The host whose date the program reads [default: the wall common to all]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    host: Option<String>,
    /// Leave libc alone, for a program that links tickline and calls `attach`
    #[arg(long)]
    no_preload: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    words: Vec<OsString>,
}

impl Program {
    pub fn name(&self) -> String {
        self.words[0].to_string_lossy().into()
    }

    pub fn host(&self) -> &str {
        self.host.as_deref().unwrap_or_default()
    }

    /// The command that starts it on `timeline`.
    pub fn prepare(&self, timeline: &Directory) -> Result<(Command, Launch)> {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        if !self.no_preload {
            check_command(&command).map_err(Unstarted::Refused)?;
        }
        let inherited = std::env::var_os("LD_PRELOAD").unwrap_or_default();
        let launch = timeline.launch(self.host(), (!self.no_preload).then_some(&inherited))?;
        command.envs(launch.env.iter().cloned());
        Ok((command, launch))
    }

    /// Takes the command, so that this process's copies of its pipes are closed.
    pub fn start(&self, mut command: Command) -> Result<Child, Unstarted> {
        command.spawn().map_err(|cause| self.unstarted(cause))
    }

    pub fn unstarted(&self, cause: io::Error) -> Unstarted {
        Unstarted::Failed(self.name(), cause)
    }
}

#[derive(Debug)]
pub enum Unstarted {
    /// The preload could not reach it.
    Refused(tickline::Error),
    Failed(String, io::Error),
}

impl Unstarted {
    pub fn status(&self) -> u8 {
        match self {
            Self::Failed(_, cause) if cause.kind() == io::ErrorKind::NotFound => NOT_FOUND,
            _ => CANNOT_RUN,
        }
    }
}

impl fmt::Display for Unstarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(error) => write!(f, "{error} with --no-preload"),
            Self::Failed(program, cause) => write!(f, "cannot run {program:?}: {cause}"),
        }
    }
}

impl std::error::Error for Unstarted {}

/// Leaves the standard streams to the program, so that the other end of a pipe sees it close
/// them, and so that a wait on one is not taken for a wait on this process.
#[cfg(target_os = "linux")]
pub fn release_streams(errors_too: bool) -> io::Result<()> {
    let null = std::fs::File::options()
        .read(true)
        .write(true)
        .open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    if errors_too {
        rustix::stdio::dup2_stderr(&null)?;
    }
    Ok(())
}
