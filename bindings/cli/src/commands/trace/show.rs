use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use tickline::recording::write_json_lines;

use super::Part;

const PAUSE: Duration = Duration::from_millis(50);

/// Print the events, one a line
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickline trace show run.mcap --from 100 --to 120 --full
  tickline trace show run.mcap --follow")]
pub struct Show {
    #[command(flatten)]
    part: Part,
    /// Go on printing events as they are written, until the recording ends
    #[arg(short, long)]
    follow: bool,
    /// Do not cut long values
    #[arg(long)]
    full: bool,
    /// Print JSON Lines
    #[arg(long, conflicts_with = "full")]
    json: bool,
}

impl Show {
    pub fn execute(self) -> Result<()> {
        let (_, mut selection) = self.part.open()?;
        loop {
            self.part.write_to(None, |out| match self.json {
                true => write_json_lines(&mut selection, out),
                false => {
                    selection.try_for_each(|entry| match entry.map_err(std::io::Error::other)? {
                        entry if self.full => writeln!(out, "{entry:#}"),
                        entry => writeln!(out, "{entry}"),
                    })
                }
            })?;
            if !self.follow || selection.is_done() {
                selection.warn_if_cut_short();
                return Ok(());
            }
            tickline::os::sleep(PAUSE);
        }
    }
}
