use std::path::PathBuf;

use anyhow::Result;
use tickline::recording::Recording;

/// Show what is in force at one point: checkpoints, pending timers, open calls and faults
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickline trace state run.mcap
  tickline trace state run.mcap 120 --json")]
pub struct State {
    /// The recording
    file: PathBuf,
    /// The event just after which to look [default: the last]
    sequence: Option<u64>,
    /// Print every field, as JSON
    #[arg(long)]
    json: bool,
}

impl State {
    pub fn execute(self) -> Result<()> {
        let recording = Recording::open(&self.file)?;
        crate::json::print(&recording.state(self.sequence)?, self.json)?;
        if self.sequence.is_none() && !recording.is_closed() {
            say!("warning: {recording} has no end, so the run may have gone on");
        }
        Ok(())
    }
}
