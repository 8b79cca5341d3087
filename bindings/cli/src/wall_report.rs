//! What `tickline clock` prints: every wall of a timeline at one instant.

use std::fmt;

use serde::Serialize;
use tickline::shared::Founding;
use tickline::text::{format_date, format_duration, format_offset, format_ppm};
use tickline::wall::{Fault, Jitter, Record, SETTABLE_NS, Undo, Walls};

use crate::json::Text;

/// The top-level wall is the chosen host's, or else the common one.
#[derive(Serialize)]
pub struct WallReport {
    timeline: String,
    live: bool,
    seed: Text<u64>,
    now: String,
    now_ns: Text<i64>,
    host: Option<String>,
    #[serde(flatten)]
    reading: Reading,
    common: Target,
    hosts: Vec<Target>,
}

#[derive(Serialize)]
struct Reading {
    wall: String,
    wall_ns: Text<i128>,
    offset_ns: Text<i128>,
    out_of_range: bool,
}

#[derive(Serialize)]
struct Target {
    host: Option<String>,
    #[serde(flatten)]
    reading: Reading,
    own_offset_ns: Text<i128>,
    drift_ppm: f64,
    #[serde(skip)]
    drift_ppb: i64,
    slew: Option<SlewReport>,
    jitter: Option<JitterReport>,
    leap: Option<LeapReport>,
    undo: Option<UndoReport>,
}

#[derive(Serialize)]
struct SlewReport {
    by_ns: Text<i128>,
    left_ns: Text<i128>,
    over_ns: Text<i64>,
    ends_ns: Text<i64>,
}

#[derive(Serialize)]
struct JitterReport {
    choices: Vec<ChoiceReport>,
    every_ns: Text<i64>,
    seed: Text<u64>,
    draws: u64,
    offset_ns: Text<i64>,
    next_ns: Option<Text<i64>>,
    #[serde(skip)]
    given: Jitter,
}

#[derive(Serialize)]
struct ChoiceReport {
    low_ns: Text<i64>,
    high_ns: Text<i64>,
    weight: u32,
}

#[derive(Serialize)]
struct LeapReport {
    kind: &'static str,
    at_ns: Option<Text<i64>>,
}

#[derive(Serialize)]
struct UndoReport {
    fault: String,
    at_ns: Text<i64>,
}

impl WallReport {
    pub fn new(timeline: String, moment: &Founding<'_>, host: Option<&str>) -> Self {
        let (now_ns, walls) = (moment.now_ns, &moment.walls);
        // A host that nothing has named yet reads the common wall.
        let chosen = host.and_then(|host| walls.find(host)).unwrap_or(0);
        let mut hosts: Vec<_> = walls.hosts().skip(1).collect();
        hosts.sort_by_key(|&index| walls.name(index));
        let target = |index| Target::new(walls, index, now_ns);
        Self {
            timeline,
            live: moment.live,
            seed: Text(moment.seed),
            now: format_date(now_ns.into()),
            now_ns: Text(now_ns),
            host: host.map(Into::into),
            reading: Reading::new(walls, chosen, now_ns),
            common: target(0),
            hosts: hosts.into_iter().map(target).collect(),
        }
    }
}

impl Reading {
    fn new(walls: &Walls, host: u32, now_ns: i64) -> Self {
        let wall_ns = walls.wall_ns(host, now_ns);
        Self {
            wall: format_date(wall_ns),
            wall_ns: Text(wall_ns),
            offset_ns: Text(wall_ns - i128::from(now_ns)),
            out_of_range: !SETTABLE_NS.contains(&wall_ns),
        }
    }
}

impl Target {
    fn new(walls: &Walls, host: u32, now_ns: i64) -> Self {
        let wall = walls.wall(host);
        let record = if host == 0 { &wall.common } else { &wall.own };
        let drift_ppb = record.drift_ppb(now_ns);
        Self {
            host: (host != 0).then(|| walls.name(host).into()),
            reading: Reading::new(walls, host, now_ns),
            own_offset_ns: Text(record.offset_ns(now_ns)),
            drift_ppm: drift_ppb as f64 / 1e3,
            drift_ppb,
            slew: record.slew(now_ns).map(|slew| SlewReport {
                by_ns: Text(slew.by_ns),
                left_ns: Text(slew.left_ns),
                over_ns: Text(slew.over_ns),
                ends_ns: Text(slew.ends_ns),
            }),
            jitter: JitterReport::new(record, now_ns),
            leap: record.leap(now_ns).map(|(by_ns, at_ns)| LeapReport {
                kind: if by_ns < 0 { "insert" } else { "delete" },
                at_ns: at_ns.map(Text),
            }),
            undo: record.undo(now_ns).map(|(undo, at_ns)| UndoReport {
                fault: undoing_fault(undo),
                at_ns: Text(at_ns),
            }),
        }
    }

    /// A label and a text for each fault in force.
    fn faults(&self, now_ns: i64) -> Vec<(&'static str, String)> {
        let until = |at_ns: i64| format_duration(i128::from(at_ns) - i128::from(now_ns));
        let has_own_offset = self.host.is_some() && self.own_offset_ns != self.reading.offset_ns;
        let own = has_own_offset.then(|| format_offset(self.own_offset_ns.0));
        let drift = (self.drift_ppb != 0).then(|| format_ppm(self.drift_ppb));
        let slew = self.slew.as_ref().map(|slew| {
            let [left, by] = [slew.left_ns.0, slew.by_ns.0].map(format_offset);
            format!("{left} of {by} to go, ends in {}", until(slew.ends_ns.0))
        });
        let jitter = self.jitter.as_ref().map(|jitter| {
            let offset = format_offset(jitter.offset_ns.0.into());
            format!("{} (draw {} is {offset})", jitter.given, jitter.draws)
        });
        let leap = self.leap.as_ref().map(|leap| match leap.at_ns {
            Some(Text(at_ns)) => format!("{} in {}", leap.kind, until(at_ns)),
            None => format!("{}, but time ends before midnight", leap.kind),
        });
        let undo = self.undo.as_ref();
        let undo = undo.map(|undo| format!("{} in {}", undo.fault, until(undo.at_ns.0)));
        let labels = ["own", "drift", "slew", "jitter", "leap", "undo"].into_iter();
        let texts = labels.zip([own, drift, slew, jitter, leap, undo]);
        texts
            .filter_map(|(label, text)| Some((label, text?)))
            .collect()
    }
}

impl JitterReport {
    fn new(record: &Record, now_ns: i64) -> Option<Self> {
        let draws = record.jitter(now_ns)?;
        let choices = draws.choices().map(|choice| ChoiceReport {
            low_ns: Text(choice.low_us * 1_000),
            high_ns: Text(choice.high_us * 1_000),
            weight: choice.weight,
        });
        Some(Self {
            choices: choices.collect(),
            every_ns: Text(draws.period_ns()),
            seed: Text(draws.seed()),
            draws: draws.count(now_ns),
            offset_ns: Text(draws.offset_ns(now_ns)),
            next_ns: draws.next_ns(now_ns).map(Text),
            given: draws.into(),
        })
    }
}

fn undoing_fault(undo: Undo) -> String {
    match undo {
        Undo::Shift { by_ns, over_ns } => {
            let over_ns = (over_ns != 0).then_some(over_ns.into());
            Fault::jump(by_ns).slew(over_ns).to_string()
        }
        Undo::Drift(ppb) => format!("drift {}", format_ppm(ppb)),
        Undo::Jitter => Fault::jitter_off().to_string(),
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offset = format_offset(self.offset_ns.0);
        write!(f, "{}  offset {offset}", self.wall)?;
        if self.out_of_range {
            write!(f, "  (outside the dates that Linux can be set to)")?;
        }
        Ok(())
    }
}

impl fmt::Display for WallReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let chosen = self.host.as_ref();
        let label = |host: Option<&String>| host.map_or("wall".into(), |h| format!("host {h}"));
        let is_shown = |target: &&Target| chosen.is_none() || target.host.as_ref() == chosen;
        let hosts: Vec<_> = self.hosts.iter().filter(is_shown).collect();
        let mut rows = vec![("now".to_owned(), self.now.clone())];
        for target in [&self.common].into_iter().chain(hosts.iter().copied()) {
            rows.push((label(target.host.as_ref()), target.reading.to_string()));
            let faults = target.faults(self.now_ns.0).into_iter();
            rows.extend(faults.map(|(label, text)| (format!("  {label}"), text)));
        }
        if chosen.is_some() && hosts.is_empty() {
            rows.push((label(chosen), self.reading.to_string()));
        }
        crate::table::write(f, rows.into_iter().map(<[String; 2]>::from))
    }
}
