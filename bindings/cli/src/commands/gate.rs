use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::gate::allow_list::{ALLOW_LIST, AllowList};
use crate::gate::files;
use crate::gate::linters::Linter;
use crate::gate::{Finding, check};

/// List each direct use of the real clock or of real timers in source code
#[derive(clap::Args)]
#[command(after_help = "\
It reads Rust, C, C++, Python, JavaScript and TypeScript, and skips what .gitignore lists.
To allow a use, put `tickline: allow` in a comment on its line, or alone on the line above.
To allow whole files, list them in .tickline-allow, as in .gitignore.
It exits with 1 if it finds a use, and with 2 if it cannot read something.

Examples:
  tickline gate
  tickline gate src --allow 'src/bin/*'
  tickline gate --print clippy >> clippy.toml")]
pub struct Gate {
    /// Files and folders to check
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Allow real time in the files that match, as a line of .tickline-allow does
    #[arg(long, value_name = "PATTERN")]
    allow: Vec<String>,
    /// Check nothing, and print the rules as a linter's configuration
    #[arg(long, value_name = "LINTER", conflicts_with_all = ["paths", "allow"])]
    print: Option<Linter>,
}

impl Gate {
    pub fn execute(self) -> Result<ExitCode> {
        let mut output = BufWriter::new(io::stdout().lock());
        if let Some(linter) = self.print {
            output.write_all(linter.configuration().as_bytes())?;
            output.flush()?;
            return Ok(ExitCode::SUCCESS);
        }
        let allowed = AllowList::new(&self.allow)?;
        let (mut sources, mut uses, mut unread) = (0, 0, 0);
        let mut seen = std::collections::HashSet::new();
        for root in &self.paths {
            let files = files::visit_under(root, |path| findings(path, &allowed))?;
            for (path, findings) in files
                .into_iter()
                .filter(|(path, _)| seen.insert(path.clone()))
            {
                match findings {
                    Ok(None) if path == *root => say!(
                        "tickline: skipped {}: the gate does not know its language",
                        path.display()
                    ),
                    Ok(None) => {}
                    Ok(Some(findings)) => {
                        sources += 1;
                        uses += findings.len();
                        for Finding { line, message } in findings {
                            writeln!(output, "{}:{line}: {message}", path.display())?;
                        }
                    }
                    Err(error) => {
                        unread += 1;
                        say!("error: {error:#}");
                    }
                }
            }
        }
        output.flush()?;
        ensure!(
            unread == 0,
            "{unread} of the files could not be checked\nhelp: to pass over one, list it in {ALLOW_LIST}"
        );
        // A gate that is pointed at the wrong folder must not pass.
        ensure!(
            sources > 0,
            "found no Rust, C, C++, Python, JavaScript or TypeScript to check"
        );
        if uses == 0 {
            return Ok(ExitCode::SUCCESS);
        }
        say!(
            "tickline: found {uses} direct {} of real time\n\
             help: where one is meant, add the comment `tickline: allow`, or list its file in {ALLOW_LIST}",
            if uses == 1 { "use" } else { "uses" }
        );
        Ok(ExitCode::FAILURE)
    }
}

/// `None` if the file is not source code.
fn findings(path: &Path, allowed: &AllowList) -> Result<Option<Vec<Finding>>> {
    let checked = files::language_of(path).and_then(|language| {
        let check = |language| Ok(check(&files::read_text(path)?, language));
        language.map(check).transpose()
    });
    let is_clean = checked
        .as_ref()
        .is_ok_and(|findings| findings.as_ref().is_none_or(Vec::is_empty));
    if !is_clean && allowed.allows(path)? {
        return Ok(Some(Vec::new()));
    }
    checked.with_context(|| format!("cannot check {}", path.display()))
}
