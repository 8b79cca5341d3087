use std::process::ExitCode;

use anyhow::Result;
use tickline::Goal;

use crate::arguments::Leg;

/// Move time forward in one leap, as when a laptop sleeps
///
/// Each timer that is overdue then fires once, late. Prints the new now.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickline suspend demo 30d")]
pub struct Suspend {
    #[command(flatten)]
    leg: Leg,
}

impl Suspend {
    pub fn execute(self) -> Result<ExitCode> {
        super::advance::travel(&self.leg, Goal::Suspend, None)
    }
}
