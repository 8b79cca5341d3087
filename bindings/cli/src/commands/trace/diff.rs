use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tickline::recording::{Recording, first_difference};

/// Find the first event at which two recordings differ
///
/// Exits with 0 if they do not, and with 1 if they do.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickline trace diff good.mcap bad.mcap --context 10")]
pub struct Diff {
    /// The recording whose lines are marked -
    left: PathBuf,
    /// The recording whose lines are marked +
    right: PathBuf,
    /// How many events to show on each side of the difference
    #[arg(short = 'C', long, value_name = "N", default_value_t = 3)]
    context: u16,
    /// Also compare the times at which events happened
    #[arg(long)]
    times: bool,
}

impl Diff {
    pub fn execute(self) -> Result<ExitCode> {
        let mut left = Recording::open(&self.left)?.entries();
        let mut right = Recording::open(&self.right)?.entries();
        if let Some(difference) =
            first_difference(&mut left, &mut right, self.context.into(), self.times)?
        {
            writeln!(std::io::stdout(), "{difference}")?;
            return Ok(ExitCode::FAILURE);
        }
        writeln!(
            std::io::stdout(),
            "the runs are the same: {} events",
            left.last_sequence()
        )?;
        [left, right].iter().for_each(super::warn_if_cut_short);
        Ok(ExitCode::SUCCESS)
    }
}
