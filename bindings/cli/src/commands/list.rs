use std::fmt;

use anyhow::Result;
use serde::Serialize;
use tickline::shared::Directory;
use tickline::text::format_date;

use crate::json::Text;

/// List your timelines
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickline list
  tickline list --json")]
pub struct List {
    /// Print every field, as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report(Vec<Row>);

#[derive(Serialize)]
struct Row {
    name: String,
    path: String,
    live: bool,
    now: String,
    now_ns: Text<i64>,
    /// The process that it ends with, if it does not last until it is removed.
    owner_pid: Option<i32>,
}

impl List {
    pub fn execute(self) -> Result<()> {
        let mut rows = Vec::new();
        for name in Directory::names()? {
            match Directory::open(name.as_ref()) {
                Ok(timeline) => rows.push(Row::new(name, &timeline)),
                Err(error) => say!("tickline: {error}"),
            }
        }
        Ok(crate::json::print(&Report(rows), self.json)?)
    }
}

impl Row {
    fn new(name: String, timeline: &Directory) -> Self {
        let now_ns = timeline.now_ns();
        Self {
            name,
            path: timeline.path().display().to_string(),
            live: timeline.page().is_live(),
            now: format_date(now_ns.into()),
            now_ns: Text(now_ns),
            owner_pid: timeline.owner_pid(),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.0.iter().map(|row| {
            let kind = if row.live { "live" } else { "virtual" };
            let owner = row.owner_pid.map(|pid| format!("ends with pid {pid}"));
            [
                row.name.clone(),
                kind.into(),
                row.now.clone(),
                owner.unwrap_or_default(),
            ]
        });
        crate::table::write(f, rows)
    }
}
