use std::process::ExitCode;

use anyhow::{Result, bail};
use tickline::shared::Directory;

use crate::arguments::{Patience, Timeline};
use crate::log::Detached;

/// End a timeline's detached programs, and remove it with its logs
///
/// Each program gets SIGTERM, time skips so that it can end, and what is left is killed. Other
/// programs on the timeline get an error from their next wait.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickline remove demo
  tickline remove --force demo variant")]
pub struct Remove {
    /// The timelines
    #[arg(value_name = "NAME", required = true)]
    timelines: Vec<Timeline>,
    /// Pass over one that does not exist, and remove one that a running process has shared
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    patience: Patience,
}

impl Remove {
    pub fn execute(self) -> Result<ExitCode> {
        let errors = self
            .timelines
            .iter()
            .filter_map(|name| self.remove(name).err());
        let failures = errors.inspect(|error| say!("error: {error:#}")).count();
        Ok(if failures == 0 { 0 } else { crate::FAILED }.into())
    }

    fn remove(&self, name: &Timeline) -> Result<()> {
        let timeline = match name.open() {
            Ok(timeline) => timeline,
            Err(_) if Directory::discard(&name.0)? || self.force => return Ok(()),
            Err(error) => return Err(error),
        };
        if let Some(pid) = timeline.owner_pid().filter(|_| !self.force) {
            bail!(
                "timeline {:?} belongs to pid {pid}, and ends with it\n\
                 help: to remove it now, use --force",
                timeline.name()
            );
        }
        let clock = name.attach()?;
        self.patience.apply_to(&clock);
        let shared = clock.timeline()?;
        for (rank, program) in Detached::all(&timeline) {
            shared.adopt(program.pid, rank);
        }
        shared.remove();
        Ok(())
    }
}
