use std::fmt;

use anyhow::Result;
use serde::Serialize;
use tickline::text::{format_date, format_duration};

use crate::arguments::Timeline;
use crate::json::Text;
use crate::log::Detached;

/// Show who is on a timeline, the next deadline, and what is holding time
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickline status demo
  tickline status demo --json")]
pub struct Status {
    /// The timeline
    #[arg(value_name = "NAME")]
    timeline: Timeline,
    /// Print every field, as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    timeline: String,
    path: String,
    live: bool,
    now: String,
    now_ns: Text<i64>,
    next_deadline_ns: Option<Text<i64>>,
    held_by: Option<String>,
    advancer_pid: Option<i32>,
    ran_at_real_speed: bool,
    participants: Vec<Participant>,
}

#[derive(Serialize)]
struct Participant {
    pid: i32,
    program: String,
    host: Option<String>,
    joined: bool,
    next_deadline_ns: Option<Text<i64>>,
}

impl Status {
    pub fn execute(self) -> Result<()> {
        let (timeline, clock) = (self.timeline.open()?, self.timeline.attach()?);
        let status = clock.status();
        let detached = Detached::all(&timeline);
        let participants = status.participants.into_iter().filter(|participant| {
            let relay_pid = detached
                .get(&participant.rank)
                .map(|program| program.relay_pid);
            relay_pid != Some(participant.pid as u32)
        });
        let participants = participants.map(|participant| Participant {
            pid: participant.pid,
            program: participant.program,
            host: Some(participant.host).filter(|host| !host.is_empty()),
            joined: participant.has_joined,
            next_deadline_ns: participant.next_deadline_ns.map(Text),
        });
        let report = Report {
            timeline: timeline.name(),
            path: timeline.path().display().to_string(),
            live: clock.is_live(),
            now: format_date(status.now_ns.into()),
            now_ns: Text(status.now_ns),
            next_deadline_ns: status.next_deadline_ns.map(Text),
            held_by: status.held_by.filter(|_| !clock.is_live()),
            advancer_pid: status.advancer_pid,
            ran_at_real_speed: status.ran_at_real_speed,
            participants: participants.collect(),
        };
        Ok(crate::json::print(&report, self.json)?)
    }
}

impl Report {
    fn deadline(&self, deadline_ns: Option<Text<i64>>) -> String {
        deadline_ns.map_or("none".into(), |Text(deadline_ns)| {
            let left_ns = (i128::from(deadline_ns) - i128::from(self.now_ns.0)).max(0);
            let date = format_date(deadline_ns.into());
            format!("{date} (in {})", format_duration(left_ns))
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = vec![
            ("timeline", format!("{} ({})", self.timeline, self.path)),
            ("now", self.now.clone()),
        ];
        if self.live {
            rows.push(("speed", "live: it follows real time".into()));
        } else {
            rows.push(("next deadline", self.deadline(self.next_deadline_ns)));
            rows.push(("held by", self.held_by.clone().unwrap_or("nothing".into())));
        }
        rows.extend(
            self.advancer_pid
                .map(|pid| ("advancer", format!("pid {pid}"))),
        );
        if self.ran_at_real_speed {
            let text = "time has had to run at real speed, so this run may not repeat exactly";
            rows.push(("speed", text.into()));
        }
        if self.participants.is_empty() {
            rows.push(("attached", "nobody".into()));
        }
        crate::table::write(
            f,
            rows.into_iter().map(|(label, text)| [label.into(), text]),
        )?;
        if self.participants.is_empty() {
            return Ok(());
        }
        let rows = self.participants.iter().map(|participant| {
            [
                participant.pid.to_string(),
                participant.host.clone().unwrap_or("-".into()),
                participant.program.clone(),
                match participant.joined {
                    true => self.deadline(participant.next_deadline_ns),
                    false => "has not attached".into(),
                },
            ]
        });
        let head = ["PID", "HOST", "PROGRAM", "NEXT DEADLINE"].map(String::from);
        writeln!(f)?;
        crate::table::write(f, [head].into_iter().chain(rows))
    }
}
