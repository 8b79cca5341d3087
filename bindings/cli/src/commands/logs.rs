use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use anyhow::{Result, ensure};
use tickline::shared::Directory;
use tickline::text::format_date;

use crate::arguments::Timeline;
use crate::log::{Detached, Entry, Kind, Lines, Reader};

const FOLLOW_PAUSE: Duration = Duration::from_millis(50);

/// Print what a timeline's detached programs have written
///
/// Lines come in order of virtual time, then host, then starting order. With more than one
/// program, each line begins with its host, or its program's name if it has no host.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickline logs demo
  tickline logs demo --host db --timestamps --follow")]
pub struct Logs {
    /// The timeline
    #[arg(value_name = "NAME")]
    timeline: Timeline,
    /// Only this host's programs
    #[arg(long)]
    host: Option<String>,
    /// Begin each line with the timeline's now when it was written
    #[arg(short, long)]
    timestamps: bool,
    /// Keep printing until the timeline is removed
    #[arg(short, long)]
    follow: bool,
}

impl Logs {
    pub fn execute(self) -> Result<()> {
        let timeline = self.timeline.open()?;
        let mut reader = Reader::from_start(&timeline)?;
        let mut printer = Printer {
            options: &self,
            timeline: &timeline,
            programs: BTreeMap::new(),
            shown: 0,
            out: BufWriter::new(io::stdout().lock()),
        };
        printer.find_programs();
        if let Some(host) = self.host.as_ref().filter(|_| !self.follow) {
            ensure!(
                printer.shown > 0,
                "no program has been detached on host {host:?}"
            );
        }
        let mut lines = Lines::default();
        loop {
            let is_last_round = !self.follow || timeline.is_closed();
            printer.print_new(&mut reader, &mut lines)?;
            if is_last_round {
                break;
            }
            printer.out.flush()?;
            tickline::os::sleep(FOLLOW_PAUSE);
        }
        lines
            .unfinished()
            .try_for_each(|line| printer.print(&line))?;
        Ok(printer.out.flush()?)
    }

    fn shows(&self, program: &Detached) -> bool {
        self.host.as_ref().is_none_or(|host| *host == program.host)
    }
}

struct Printer<'a> {
    options: &'a Logs,
    timeline: &'a Directory,
    programs: BTreeMap<u32, Detached>,
    /// How many of the programs are chosen.
    shown: usize,
    out: BufWriter<io::StdoutLock<'static>>,
}

impl Printer<'_> {
    fn find_programs(&mut self) {
        self.programs.extend(Detached::all(self.timeline));
        self.shown = self
            .programs
            .values()
            .filter(|p| self.options.shows(p))
            .count();
    }

    fn print_new(&mut self, reader: &mut Reader, lines: &mut Lines) -> io::Result<()> {
        let mut instant: Vec<Entry> = Vec::new();
        while let Some(entry) = reader.next()? {
            if instant
                .last()
                .is_some_and(|last| last.now_ns != entry.now_ns)
            {
                self.print_instant(std::mem::take(&mut instant), lines)?;
            }
            if !self.programs.contains_key(&entry.rank) {
                self.find_programs();
            }
            instant.push(entry);
        }
        self.print_instant(instant, lines)
    }

    /// Which relay wrote first within an instant is chance, so it must not show.
    fn print_instant(&mut self, mut entries: Vec<Entry>, lines: &mut Lines) -> io::Result<()> {
        entries.sort_by_key(|entry| {
            let host = self.programs.get(&entry.rank).map(|program| &program.host);
            (host, entry.rank, entry.kind == Kind::Failure)
        });
        for entry in entries {
            match entry.kind {
                Kind::Failure => self.print(&entry)?,
                Kind::Line => self.print(lines.add(entry))?,
                Kind::Part => _ = lines.add(entry),
            }
        }
        Ok(())
    }

    fn print(&mut self, entry: &Entry) -> io::Result<()> {
        let program = self.programs.get(&entry.rank);
        let Some(program) = program.filter(|program| self.options.shows(program)) else {
            return Ok(());
        };
        if entry.kind == Kind::Failure {
            self.out.flush()?;
            entry.tell_failure(self.timeline);
            return Ok(());
        }
        if self.options.timestamps {
            write!(self.out, "{} ", format_date(entry.now_ns.into()))?;
        }
        if self.shown > 1 {
            write!(self.out, "{} | ", program.label())?;
        }
        self.out.write_all(&entry.text)?;
        self.out.write_all(b"\n")
    }
}
