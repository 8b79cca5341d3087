//! `tickline trace`. Each subcommand only opens files and prints: the logic is the core's.

mod diff;
mod export;
mod recover;
mod show;
mod state;
mod view;

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use tickline::recording::{Entries, Entry, Recording};

/// Look inside a recording, or the trace of a timeline
#[derive(clap::Subcommand)]
#[command(after_help = "\
Examples:
  tickline run --trace run.mcap -- bash -c 'sleep 60; sleep 3600'
  tickline trace show run.mcap
  tickline trace view run.mcap --output run.html")]
pub enum Trace {
    Show(show::Show),
    State(state::State),
    Diff(diff::Diff),
    Export(export::Export),
    View(view::View),
    Recover(recover::Recover),
}

impl Trace {
    pub fn execute(self) -> Result<ExitCode> {
        match self {
            Self::Diff(command) => return command.execute(),
            Self::Show(command) => command.execute(),
            Self::State(command) => command.execute(),
            Self::Export(command) => command.execute(),
            Self::View(command) => command.execute(),
            Self::Recover(command) => command.execute(),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Some or all of a recording.
#[derive(clap::Args)]
struct Part {
    /// The recording
    file: PathBuf,
    /// Start at this sequence number
    #[arg(long, value_name = "SEQUENCE", default_value_t = 1)]
    from: u64,
    /// Stop after this sequence number
    #[arg(long, value_name = "SEQUENCE")]
    to: Option<u64>,
}

/// The entries of a [`Part`]. Once they have run out, asking again gives those written since.
struct Selection {
    entries: Entries,
    to: u64,
}

impl Part {
    fn open(&self) -> Result<(Recording, Selection)> {
        let to = self.to.unwrap_or(u64::MAX);
        ensure!(self.from <= to, "--from {} is after --to {to}", self.from);
        let recording = Recording::open(&self.file)?;
        let entries = recording.entries_from(self.from);
        Ok((recording, Selection { entries, to }))
    }

    /// Gives `write` the file `output`, or else standard output. The file appears only when it is
    /// whole, and is as private as the recording.
    fn write_to<T>(
        &self,
        output: Option<&Path>,
        write: impl FnOnce(&mut BufWriter<&mut dyn Write>) -> std::io::Result<T>,
    ) -> Result<T> {
        let flushed = |sink: &mut dyn Write| -> Result<T> {
            let mut out = BufWriter::new(sink);
            let value = write(&mut out)?;
            out.flush()?;
            Ok(value)
        };
        let Some(path) = output else {
            return flushed(&mut std::io::stdout().lock());
        };
        let cannot = || format!("cannot write {}", path.display());
        if path.metadata().is_ok_and(|about| !about.is_file()) {
            return flushed(&mut std::fs::File::create(path).with_context(cannot)?);
        }
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        ensure!(
            target != self.file.canonicalize()?,
            "{} is the recording itself",
            path.display()
        );
        let mut draft =
            tempfile::NamedTempFile::new_in(target.with_file_name("")).with_context(cannot)?;
        let value = flushed(&mut draft)?;
        draft.persist(target).with_context(cannot)?;
        Ok(value)
    }
}

impl Selection {
    fn is_done(&self) -> bool {
        self.entries.is_complete() || self.entries.last_sequence() >= self.to
    }

    fn warn_if_cut_short(&self) {
        if !self.is_done() {
            warn_if_cut_short(&self.entries);
        }
    }
}

impl Iterator for Selection {
    type Item = tickline::Result<Entry>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.is_done()).then(|| self.entries.next())?
    }
}

fn warn_if_cut_short(entries: &Entries) {
    if let Err(why) = entries.check_complete() {
        say!("warning: {why}");
    }
}
