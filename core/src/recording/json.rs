//! Values and entries as JSON. What JSON cannot hold is an object with one key that starts with `$`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::event::{Due, Entry, Event};
use super::value::Value;

/// The largest whole number that every JSON reader keeps exact.
const MAX_EXACT: u128 = (1 << 53) - 1;

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let is_plain = |key: &Value| key.as_str().is_some_and(|key| !key.starts_with('$'));
        match self {
            Self::Null => out.serialize_unit(),
            Self::Undefined => out.collect_map([("$undefined", true)]),
            Self::Bool(truth) => out.serialize_bool(*truth),
            Self::Int(number) if number.unsigned_abs() <= MAX_EXACT => {
                out.serialize_i64(*number as i64)
            }
            Self::Int(number) => out.collect_map([("$int", number.to_string())]),
            Self::Float(number) if number.is_finite() => out.serialize_f64(*number),
            Self::Float(number) => out.collect_map([("$float", number.to_string())]),
            Self::Text(text) => out.serialize_str(text),
            Self::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => out.collect_map([("$utf8", text)]),
                Err(_) => out.collect_map([("$base64", BASE64_STANDARD.encode(bytes))]),
            },
            Self::List(items) => out.collect_seq(items),
            Self::Map(fields) if fields.iter().all(|(key, _)| is_plain(key)) => {
                out.collect_map(fields.iter().map(|(key, value)| (key, value)))
            }
            Self::Map(fields) => out.collect_map([("$map", fields)]),
            Self::Typed(name, value) => out.collect_map([("$typed", (name, value))]),
        }
    }
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        map.serialize_entry("sequence", &self.sequence)?;
        map.serialize_entry("time_ns", &self.time_ns.to_string())?;
        map.serialize_entry("host", &self.host)?;
        map.serialize_entry("type", self.event.type_name())?;
        if let Some(name) = self.event.name() {
            map.serialize_entry("name", name)?;
        }
        if let Some(id) = self.event.subject() {
            map.serialize_entry("of", &id)?;
        }
        let time = match self.event {
            Event::Arm {
                due: Due::At(ns), ..
            }
            | Event::Fire {
                deadline_ns: Some(ns),
                ..
            } => Some(("deadline_ns", ns)),
            Event::Arm {
                due: Due::After(ns),
                ..
            } => Some(("delay_ns", ns)),
            Event::Arm {
                due: Due::Every(ns),
                ..
            } => Some(("period_ns", ns)),
            _ => None,
        };
        if let Some((key, ns)) = time {
            map.serialize_entry(key, &ns.to_string())?;
        }
        if let Event::Call { kind, .. } = &self.event {
            map.serialize_entry("kind", kind)?;
        }
        match (&self.event, self.event.value()) {
            (
                Event::Complete {
                    outcome: Err(error),
                    ..
                },
                _,
            ) => map.serialize_entry("error", error)?,
            (_, Some(value)) => map.serialize_entry("value", value)?,
            (_, None) => {}
        }
        if self.is_redacted {
            map.serialize_entry("redacted", &true)?;
        }
        map.end()
    }
}
