//! The arguments that several subcommands take.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use tickline::Scheduler;
use tickline::shared::{Directory, checked_name};
use tickline::text::{format_date, parse_date, parse_duration};
use tickline::wall::SETTABLE_NS;

/// A timeline that exists.
#[derive(Clone)]
pub struct Timeline(pub String);

impl std::str::FromStr for Timeline {
    type Err = tickline::Error;

    /// An absolute path is taken too, since that is what `TICKLINE_TIMELINE` holds.
    fn from_str(text: &str) -> tickline::Result<Self> {
        if !Path::new(text).is_absolute() {
            checked_name(text)?;
        }
        Ok(Self(text.into()))
    }
}

impl Timeline {
    /// Opens its files, without joining it.
    pub fn open(&self) -> Result<Directory> {
        Ok(Directory::open(self.0.as_ref())?)
    }

    pub fn attach(&self) -> Result<Scheduler> {
        Ok(Scheduler::attach_to(&self.0, "")?)
    }
}

/// How a new timeline starts.
#[derive(clap::Args)]
pub struct Start {
    /// The date to start at, such as 2030-01-01, '2030-01-01 12:00Z' or @1893456000; local if it has no zone [default: the real date]
    #[arg(long, value_name = "DATE", value_parser = start_date)]
    at: Option<i64>,
    /// The seed that jitter's seeds are derived from [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Go at real speed, so that only the date and its faults differ from the machine's
    #[arg(long)]
    pub live: bool,
    /// Write every process's timers, and every fault, to this file for `tickline trace`
    #[arg(long, value_name = "FILE")]
    pub trace: Option<std::path::PathBuf>,
}

impl Start {
    pub fn now_ns(&self) -> i64 {
        self.at.unwrap_or_else(tickline::os::real_date_ns)
    }
}

fn start_date(text: &str) -> Result<i64> {
    let date_ns = parse_date(text)?;
    ensure!(
        SETTABLE_NS.contains(&date_ns),
        "Linux can only be set from 1970 until {}",
        format_date(SETTABLE_NS.end)
    );
    Ok(date_ns.try_into()?)
}

/// How patient an advance is.
#[derive(clap::Args)]
pub struct Patience {
    /// How long, in real time, a busy program may keep time from moving [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = stall_limit)]
    stall_limit: Option<Duration>,
}

impl Patience {
    pub fn apply_to(&self, clock: &Scheduler) {
        if let Some(limit) = self.stall_limit {
            clock.set_stall_limit(limit);
        }
    }
}

fn stall_limit(text: &str) -> Result<Duration> {
    let limit_ns = parse_duration(text)?;
    ensure!(limit_ns > 0, "it must be more than 0");
    Ok(Duration::from_nanos(
        limit_ns.try_into().unwrap_or(u64::MAX),
    ))
}

/// How far to move a timeline.
#[derive(clap::Args)]
pub struct Leg {
    /// The timeline
    #[arg(value_name = "NAME")]
    pub timeline: Timeline,
    /// How far, such as 90s, 1h30m, 250ms, 2d or PT1H
    #[arg(value_name = "DURATION", allow_hyphen_values = true)]
    duration: String,
    /// Lets `1h 30m` go without quotes.
    #[arg(hide = true)]
    more: Vec<String>,
    #[command(flatten)]
    pub patience: Patience,
}

impl Leg {
    pub fn duration_ns(&self) -> Result<i128> {
        let text = [&self.duration[..], &self.more.join(" ")].join(" ");
        let (text, name) = (text.trim_end(), &self.timeline.0);
        let duration_ns = parse_duration(text)?;
        ensure!(
            duration_ns >= 0,
            "cannot move by {text}: now never goes back\n\
             help: to step the date back, use `tickline clock {name} jump {text}`"
        );
        Ok(duration_ns)
    }
}
