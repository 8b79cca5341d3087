use std::path::PathBuf;

use anyhow::Result;
use tickline::recording::{write_json_lines, write_perfetto};

use super::Part;

/// Convert to JSON Lines, or to a trace that Perfetto opens
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickline trace export run.mcap
  tickline trace export run.mcap --format perfetto --output run.json")]
pub struct Export {
    #[command(flatten)]
    part: Part,
    /// What to convert to
    #[arg(long, value_enum, default_value_t = Format::Jsonl)]
    format: Format,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Jsonl,
    Perfetto,
}

impl Export {
    pub fn execute(self) -> Result<()> {
        let (recording, mut selection) = self.part.open()?;
        self.part
            .write_to(self.output.as_deref(), |out| match self.format {
                Format::Jsonl => write_json_lines(&mut selection, out),
                Format::Perfetto => write_perfetto(&mut selection, recording.start().time_ns, out),
            })?;
        selection.warn_if_cut_short();
        Ok(())
    }
}
