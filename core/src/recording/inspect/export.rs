//! A recording in other tools' formats, written as it is read.

use std::collections::HashMap;
use std::io::{self, Write};

use serde_json::json;

use crate::error::Result;
use crate::recording::event::{Due, Entry, Event};

/// Writes one JSON object a line. A recording's error is the source of the `io::Error`.
pub fn write_json_lines(
    entries: impl Iterator<Item = Result<Entry>>,
    out: &mut impl Write,
) -> io::Result<()> {
    for entry in entries {
        serde_json::to_writer(&mut *out, &entry.map_err(io::Error::other)?)?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

/// A timer or a call, which Perfetto draws as a slice.
struct Slice {
    name: String,
    category: &'static str,
    repeats: bool,
}

/// Writes the JSON trace format that Perfetto opens: a process for each host, a slice for each
/// timer and call, and an instant for all else. Times count from `start_ns`.
pub fn write_perfetto(
    entries: impl Iterator<Item = Result<Entry>>,
    start_ns: i64,
    out: &mut impl Write,
) -> io::Result<()> {
    let (mut hosts, mut open) = (HashMap::new(), HashMap::<u64, Slice>::new());
    out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    for entry in entries {
        let entry = entry.map_err(io::Error::other)?;
        if !hosts.contains_key(&entry.host) {
            let name = Some(&*entry.host)
                .filter(|host| !host.is_empty())
                .unwrap_or("program");
            let process = json!({"ph": "M", "name": "process_name", "pid": hosts.len() + 1, "args": {"name": name}});
            write!(
                out,
                "{}\n{process}",
                if hosts.is_empty() { "" } else { "," }
            )?;
            hosts.insert(entry.host.clone(), hosts.len() + 1);
        }
        let (event, id) = (
            &entry.event,
            entry.event.subject().unwrap_or(entry.sequence),
        );
        let own_name = event.name().unwrap_or(event.type_name());
        let phase = match (event, open.get(&id)) {
            (Event::Arm { .. } | Event::Call { .. }, _) => {
                let repeats = matches!(
                    event,
                    Event::Arm {
                        due: Due::Every(_),
                        ..
                    }
                );
                let category = if matches!(event, Event::Arm { .. }) {
                    "timer"
                } else {
                    "call"
                };
                open.insert(
                    id,
                    Slice {
                        name: own_name.into(),
                        category,
                        repeats,
                    },
                );
                "b"
            }
            (Event::Fire { .. }, Some(Slice { repeats: true, .. })) => "n",
            (_, Some(_)) => "e",
            (_, None) => "i",
        };
        let (name, category) = open
            .get(&id)
            .map_or((own_name, event.type_name()), |slice| {
                (&slice.name, slice.category)
            });
        let (pid, after_ns) = (hosts[&entry.host], entry.time_ns.abs_diff(start_ns));
        write!(
            out,
            ",\n{{\"ph\":\"{phase}\",\"cat\":\"{category}\",\"pid\":{pid},\"tid\":{pid},\"name\":{}",
            json!(name)
        )?;
        if phase != "i" {
            write!(out, ",\"id\":{id}")?;
        }
        write!(
            out,
            ",\"ts\":{}.{:03},\"args\":{{\"{}\":",
            after_ns / 1000,
            after_ns % 1000,
            event.type_name()
        )?;
        serde_json::to_writer(&mut *out, &entry)?;
        out.write_all(b"}}")?;
        if phase == "e" {
            open.remove(&id);
        }
    }
    out.write_all(b"\n]}\n")
}
