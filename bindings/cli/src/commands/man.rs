use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

/// Print the manual page, or write one for each subcommand too
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickline man | man -l -
  tickline man ~/.local/share/man/man1")]
pub struct Man {
    /// Where to write tickline.1, tickline-run.1 and the rest
    directory: Option<PathBuf>,
}

impl Man {
    pub fn execute(self) -> Result<()> {
        let command = crate::Tickline::command();
        let Some(directory) = self.directory else {
            return Ok(clap_mangen::Man::new(command).render(&mut io::stdout())?);
        };
        std::fs::create_dir_all(&directory)
            .and_then(|()| clap_mangen::generate_to(command, &directory))
            .with_context(|| format!("cannot write to {}", directory.display()))
    }
}
