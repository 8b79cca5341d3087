use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use anyhow::{Result, ensure};
use tickline::shared::Directory;
use tickline::text::format_date;

use crate::arguments::Timeline;
use crate::log::{Detached, Entry, Kind, Line, Reader};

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
            outputs: BTreeMap::new(),
            stamp: Stamp {
                now_ns: None,
                text: String::new(),
                is_wanted: self.timestamps,
            },
            pending: Vec::new(),
            out: BufWriter::with_capacity(1 << 16, io::stdout().lock()),
        };
        printer.find_programs();
        if let Some(host) = self.host.as_ref().filter(|_| !self.follow) {
            ensure!(
                printer.outputs.values().any(Option::is_some),
                "no program has been detached on host {host:?}"
            );
        }
        loop {
            let is_last_round = !self.follow || timeline.is_closed();
            reader.read_until(|entry| printer.add(entry).map(|()| None::<()>))?;
            printer.end_instant()?;
            if is_last_round {
                return Ok(printer.finish()?);
            }
            printer.out.flush()?;
            tickline::os::sleep(FOLLOW_PAUSE);
        }
    }

    fn shows(&self, program: &Detached) -> bool {
        self.host.as_ref().is_none_or(|host| *host == program.host)
    }
}

/// What one program has written.
#[derive(Default)]
struct Output {
    host: String,
    label: String,
    line: Line,
    /// Its lines of the present instant, as they will be printed.
    text: Vec<u8>,
    failure: Option<String>,
}

/// What the lines of an instant begin with.
struct Stamp {
    now_ns: Option<i64>,
    text: String,
    is_wanted: bool,
}

impl Stamp {
    fn set(&mut self, now_ns: i64) {
        self.now_ns = Some(now_ns);
        if self.is_wanted {
            self.text = format_date(now_ns.into()) + " ";
        }
    }

    fn write(&self, label: &str, line: &[u8], out: &mut Vec<u8>) {
        for part in [self.text.as_bytes(), label.as_bytes(), line, b"\n"] {
            out.extend_from_slice(part);
        }
    }
}

struct Printer<'a> {
    options: &'a Logs,
    timeline: &'a Directory,
    /// By rank. `None` for a program that is not chosen.
    outputs: BTreeMap<u32, Option<Output>>,
    stamp: Stamp,
    /// The hosts and ranks of those that have written in the present instant.
    pending: Vec<(String, u32)>,
    out: BufWriter<io::StdoutLock<'static>>,
}

impl Printer<'_> {
    fn find_programs(&mut self) {
        let programs = Detached::all(self.timeline);
        let shown = programs
            .values()
            .filter(|program| self.options.shows(program))
            .count();
        for (rank, program) in programs {
            let chosen = || self.options.shows(&program).then(Output::default);
            if let Some(output) = self.outputs.entry(rank).or_insert_with(chosen) {
                if shown > 1 {
                    output.label = program.label() + " | ";
                }
                output.host = program.host;
            }
        }
    }

    fn add(&mut self, entry: Entry<'_>) -> io::Result<()> {
        if self.stamp.now_ns != Some(entry.now_ns) {
            self.end_instant()?;
            self.stamp.set(entry.now_ns);
        }
        if !self.outputs.contains_key(&entry.rank) {
            self.find_programs();
        }
        let Some(output) = self.outputs.entry(entry.rank).or_default() else {
            return Ok(());
        };
        if output.text.is_empty() {
            self.pending.push((output.host.clone(), entry.rank));
        }
        match entry.kind {
            Kind::Failure => output.failure = entry.describe_failure(self.timeline),
            Kind::Line => self
                .stamp
                .write(&output.label, output.line.add(entry), &mut output.text),
            Kind::Part => _ = output.line.add(entry),
        }
        Ok(())
    }

    /// Which relay wrote first within an instant is chance, so it must not show.
    fn end_instant(&mut self) -> io::Result<()> {
        self.pending.sort();
        for (_, rank) in self.pending.drain(..) {
            let Some(Some(output)) = self.outputs.get_mut(&rank) else {
                continue;
            };
            self.out.write_all(&output.text)?;
            output.text.clear();
            if let Some(failure) = output.failure.take() {
                self.out.flush()?;
                say!("{failure}");
            }
        }
        Ok(())
    }

    /// Prints the lines that have no end.
    fn finish(mut self) -> io::Result<()> {
        let mut text = Vec::new();
        for output in self.outputs.values().flatten() {
            if let Some((now_ns, line)) = output.line.unfinished() {
                self.stamp.set(now_ns);
                self.stamp.write(&output.label, line, &mut text);
            }
        }
        self.out.write_all(&text)?;
        self.out.flush()
    }
}
