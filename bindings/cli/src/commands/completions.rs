use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

/// Print a script that completes this command in a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(tickline completions bash)
  tickline completions fish > ~/.config/fish/completions/tickline.fish")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result<()> {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut crate::Tickline::command(),
            "tickline",
            &mut script,
        );
        Ok(io::stdout().write_all(&script)?)
    }
}
