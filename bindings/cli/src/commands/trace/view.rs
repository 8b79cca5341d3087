use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use tickline::recording::{MAX_VIEWED, write_view};

use super::Part;

/// Write one HTML page that shows the recording, and print its path
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickline trace view run.mcap
  tickline trace view run.mcap --from 9000000 --output end.html")]
pub struct View {
    #[command(flatten)]
    part: Part,
    /// The page [default: the recording's path, with .html added]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl View {
    pub fn execute(self) -> Result<()> {
        let (_, mut selection) = self.part.open()?;
        let page = self.output.unwrap_or_else(|| {
            let mut path = self.part.file.clone().into_os_string();
            path.push(".html");
            path.into()
        });
        let title = self
            .part
            .file
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        match self
            .part
            .write_to(Some(&page), |out| write_view(&title, &mut selection, out))?
        {
            true => selection.warn_if_cut_short(),
            false => say!(
                "warning: a page holds {MAX_VIEWED} events, and later ones are left out\nhelp: choose a part with --from and --to"
            ),
        }
        Ok(writeln!(std::io::stdout(), "{}", page.display())?)
    }
}
