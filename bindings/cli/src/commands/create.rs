use anyhow::Result;
use tickline::shared::{Directory, Founding};

use crate::arguments::{Start, Timeline};

/// Make a timeline that lasts until it is removed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickline create demo --at 2030-01-01T00:00:00Z --seed 7
  tickline create staging --live --at '2038-01-19 03:00Z'
  tickline create variant --from demo")]
pub struct Create {
    /// Up to 64 letters, digits, dots, dashes and underscores
    name: String,
    #[command(flatten)]
    start: Start,
    /// Copy this timeline's time, seed and faults, but not its programs
    #[arg(long, value_name = "OTHER", conflicts_with = "at")]
    from: Option<Timeline>,
}

impl Create {
    pub fn execute(self) -> Result<()> {
        let origin = match self.from {
            Some(other) => other.open()?.snapshot(),
            None => Founding {
                now_ns: self.start.now_ns(),
                ..Founding::default()
            },
        };
        let timeline = Directory::create(&Founding {
            name: Some(&self.name),
            seed: self.start.seed.unwrap_or(origin.seed),
            live: self.start.live,
            lasting: true,
            ..origin
        })?;
        if let Some(Err(error)) = self.start.trace.map(|path| timeline.trace_to(&path)) {
            tickline::Scheduler::attach_to(timeline.path(), "")?
                .timeline()?
                .remove();
            return Err(error.into());
        }
        Ok(())
    }
}
