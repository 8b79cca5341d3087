use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use regex::bytes::Regex;
use tickline::shared::Directory;
use tickline::text::{format_date, format_duration};
use tickline::{Error, Goal, Manner, Scheduler, Step};

use crate::arguments::Leg;
use crate::log::{Detached, Kind, Line, Reader};
use crate::progress::Progress;
use crate::signals::{self, Caught};

/// Move time forward, stopping at each timer on the way
///
/// Prints the new now. Ctrl-C stops it where it is, and leaves the timeline usable.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickline advance demo 1h30m
  tickline advance demo 1d --until 'elected|timed out'")]
pub struct Advance {
    #[command(flatten)]
    leg: Leg,
    /// Stop at the instant when a detached program writes a matching line, and print it after the new now; exit with 1 if the duration passes first
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    until: Option<Regex>,
}

impl Advance {
    pub fn execute(self) -> Result<ExitCode> {
        let until = |limit_ns| Goal::Until {
            limit_ns: Some(limit_ns),
        };
        let goal = if self.until.is_some() {
            until
        } else {
            Goal::To
        };
        travel(&self.leg, goal, self.until)
    }
}

enum Ending {
    Arrived,
    Matched(Vec<u8>),
    NotMatched,
    Interrupted(i32),
}

/// Moves the timeline by `leg`, and reports how that ended.
pub fn travel(leg: &Leg, goal: fn(i64) -> Goal, until: Option<Regex>) -> Result<ExitCode> {
    let duration_ns = leg.duration_ns()?;
    let (timeline, clock) = (leg.timeline.open()?, leg.timeline.attach()?);
    ensure!(
        until.is_none() || !Detached::all(&timeline).is_empty(),
        "--until watches the output of detached programs, and timeline {:?} has none\n\
         help: start one with `tickline run --timeline {} --detach -- PROGRAM`",
        timeline.name(),
        leg.timeline.0
    );
    leg.patience.apply_to(&clock);
    let start_ns = clock.now_ns();
    let end_ns = tickline::time_after(start_ns, duration_ns)?;
    let interruptions = Caught::interruptions()?;
    let advance = clock.begin(goal(end_ns), Manner::Sync)?;
    let mut watch = Watch {
        reader: Reader::from_cursor(&timeline)?,
        timeline: &timeline,
        lines: BTreeMap::new(),
        failures: Vec::new(),
        until,
        start_ns,
    };
    let progress = Progress::new(start_ns, end_ns);
    let ending = step_to_end(&clock, advance, &mut watch, progress, &interruptions);
    watch.finish(matches!(ending, Ok(Ending::Matched(_))))?;

    let now_ns = clock.now_ns();
    let now = format_date(now_ns.into());
    let [done, whole] =
        [i128::from(now_ns) - i128::from(start_ns), duration_ns].map(format_duration);
    drop(clock);
    let line = match ending? {
        Ending::Arrived => now.into_bytes(),
        Ending::Matched(line) => [now.as_bytes(), b" ", &line].concat(),
        Ending::NotMatched => {
            say!("tickline: no line matched within {whole}; now is {now}");
            return Ok(ExitCode::FAILURE);
        }
        Ending::Interrupted(signal) => {
            say!("tickline: stopped after {done} of {whole}; now is {now}");
            signals::die_of(signal)
        }
    };
    io::stdout().write_all(&[&line[..], b"\n"].concat())?;
    Ok(ExitCode::SUCCESS)
}

fn step_to_end(
    clock: &Scheduler,
    mut advance: tickline::Advance,
    watch: &mut Watch<'_>,
    mut progress: Progress,
    interruptions: &Caught,
) -> Result<Ending> {
    progress.make_room_for_notices(clock);
    loop {
        if let Some(signal) = interruptions.take() {
            return Ok(Ending::Interrupted(signal));
        }
        progress.update(clock);
        match advance.step() {
            Ok(Step::Done) => return Ok(Ending::Arrived),
            Ok(Step::Wait(pause)) => tickline::os::sleep(pause),
            Ok(Step::Settle | Step::Fire { .. }) => {}
            Ok(Step::Check) => {
                if let Some(line) = watch.next_match()? {
                    return Ok(Ending::Matched(line));
                }
            }
            Err(Error::NotReached(_)) => return Ok(Ending::NotMatched),
            Err(error) => return Err(error.into()),
        }
    }
}

/// Looks at what detached programs have written since the last advance.
struct Watch<'a> {
    timeline: &'a Directory,
    reader: Reader,
    /// By rank.
    lines: BTreeMap<u32, Line>,
    failures: Vec<String>,
    until: Option<Regex>,
    start_ns: i64,
}

impl Watch<'_> {
    fn next_match(&mut self) -> io::Result<Option<Vec<u8>>> {
        // A line with no end yet counts only if no more of it is to come at this instant.
        let mut open_match = None;
        let found = self.reader.read_until(|entry| {
            if entry.kind == Kind::Failure {
                self.failures.extend(entry.describe_failure(self.timeline));
                return Ok(None);
            }
            // Older lines are from time that something other than this command moved through.
            let Some(until) = self
                .until
                .as_ref()
                .filter(|_| entry.now_ns >= self.start_ns)
            else {
                return Ok(None);
            };
            open_match.take_if(|(rank, _)| *rank == entry.rank);
            let text = self.lines.entry(entry.rank).or_default().add(entry);
            let text = text.strip_suffix(b"\r").unwrap_or(text);
            match entry.kind {
                _ if !until.is_match(text) => {}
                Kind::Line => return Ok(Some(text.into())),
                _ => open_match = Some((entry.rank, text.to_vec())),
            }
            Ok(None)
        })?;
        Ok(found.or(open_match.map(|(_, text)| text)))
    }

    /// Lines after a match are left for the next advance.
    fn finish(mut self, has_matched: bool) -> io::Result<()> {
        if !has_matched {
            self.until = None;
            self.next_match()?;
        }
        self.failures.iter().for_each(|failure| say!("{failure}"));
        match self.timeline.is_closed() {
            true => Ok(()),
            false => self.reader.save_cursor(),
        }
    }
}
