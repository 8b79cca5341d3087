use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use tickline::wall::Fault;

use crate::arguments::Timeline;
use crate::wall_report::WallReport;

/// Show a timeline's dates, or make one wrong
///
/// A fault changes the date that programs read, and never elapsed time. It prints the state that
/// it leaves.
#[derive(clap::Args)]
#[command(after_help = "\
Faults:
  jump +7s                      add to the date, or with - take away
  set 2030-03-31T00:59:50Z      jump to that date
  drift +300ppm                 run fast or slow; `drift 0` keeps what has built up
  jitter -80ms:80ms --every 5m  a random extra offset; also '0[9],2s[1]', or off
  leap insert                   a leap second at the next UTC midnight; also delete, or off
  reset                         clear every fault, or with --host that host's

Examples:
  tickline clock demo
  tickline clock demo jump -2s --host db
  tickline clock demo jump +6s --slew 20s --for 5m
  tickline clock demo --host db --json")]
pub struct Clock {
    /// The timeline
    #[arg(value_name = "NAME")]
    timeline: Timeline,
    /// jump, set, drift, jitter, leap or reset
    fault: Option<String>,
    /// The fault's amount, date, rate or kind
    #[arg(allow_hyphen_values = true)]
    value: Option<String>,
    /// These let `1h 30m` and `2030-01-01 12:00 -05:00` go without quotes. A list that took words
    /// with a leading hyphen would take the options too.
    #[arg(hide = true, allow_hyphen_values = true)]
    second: Option<String>,
    #[arg(hide = true, allow_hyphen_values = true)]
    third: Option<String>,
    #[arg(hide = true)]
    more: Vec<String>,
    /// Only this host [default: the wall common to all]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    host: Option<String>,
    /// Spread a jump or a set evenly over this long
    #[arg(
        long,
        value_name = "DURATION",
        allow_hyphen_values = true,
        requires = "fault"
    )]
    slew: Option<String>,
    /// Undo the fault after this long
    #[arg(
        long = "for",
        value_name = "DURATION",
        allow_hyphen_values = true,
        requires = "fault"
    )]
    undo_after: Option<String>,
    /// How often a jitter draws
    #[arg(
        long,
        value_name = "DURATION",
        allow_hyphen_values = true,
        requires = "fault"
    )]
    every: Option<String>,
    /// A jitter's seed [default: from the timeline's seed and the host's name]
    #[arg(long, value_name = "N", requires = "fault")]
    seed: Option<String>,
    /// Print every field, as JSON
    #[arg(long)]
    json: bool,
}

impl Clock {
    pub fn execute(self) -> Result<()> {
        let host = self.host.as_deref();
        if let Some(fault) = self.fault()? {
            let clock = self.timeline.attach()?;
            clock.apply_settable(host.unwrap_or_default(), &fault)?;
        }
        let timeline = self.timeline.open()?;
        let report = WallReport::new(timeline.name(), &timeline.snapshot(), host);
        Ok(crate::json::print(&report, self.json)?)
    }

    /// The options are declared here for help and completion. The core's grammar reads them.
    fn fault(&self) -> tickline::Result<Option<Fault>> {
        let options = [
            ("slew", &self.slew),
            ("for", &self.undo_after),
            ("every", &self.every),
            ("seed", &self.seed),
        ];
        let options = options.map(|(name, value)| Some(format!("--{name} {}", value.as_ref()?)));
        let first = [&self.fault, &self.value, &self.second, &self.third];
        let words = first.into_iter().flatten().chain(&self.more);
        let words: Vec<_> = words
            .cloned()
            .chain(options.into_iter().flatten())
            .collect();
        self.fault
            .as_ref()
            .map(|_| words.join(" ").parse())
            .transpose()
    }
}
