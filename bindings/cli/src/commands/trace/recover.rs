use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

/// Mend a recording that was cut short or damaged
///
/// Keeps every event up to the first that is missing or damaged. If that leaves anything out, the
/// original is kept too, with .damaged added to its name.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickline trace recover run.mcap
  tickline trace recover run.mcap --output mended.mcap")]
pub struct Recover {
    /// The recording
    file: PathBuf,
    /// Write to this new file, and leave the recording as it is
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Recover {
    pub fn execute(self) -> Result<()> {
        let recovered = tickline::recording::recover(&self.file, self.output.as_deref())?;
        if let Some(damage) = &recovered.damage {
            say!(
                "warning: {}",
                damage.to_string().lines().next().unwrap_or_default()
            );
        }
        if let Some(original) = &recovered.original {
            say!("the original is kept as {}", original.display());
        }
        let (path, events) = (self.output.unwrap_or(self.file), recovered.events);
        let verdict = if recovered.was_whole {
            "nothing was wrong with its"
        } else {
            "recovered"
        };
        Ok(writeln!(
            std::io::stdout(),
            "{}: {verdict} {events} events",
            path.display()
        )?)
    }
}
