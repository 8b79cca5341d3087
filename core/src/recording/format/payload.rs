//! What a message holds: an event, or the start or the end of a recording.

use minicbor::{Decoder, Encoder};

use super::cbor::{Unfit, decode, encode};
use crate::recording::event::{Due, Entry, Event};
use crate::recording::redact::Redaction;
use crate::recording::value::Value;

const IS_REDACTED: u64 = 1;

/// What a recording says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Start {
    /// Now, when it began.
    pub time_ns: i64,
    /// Whatever its maker wished to say, such as the language or the request.
    pub about: Value,
    /// The rules that it was redacted by. Secrets given by value are not kept.
    pub redaction: Redaction,
}

/// A message on the channel that frames the events.
pub enum Frame {
    Start(Start),
    End { events: u64, is_recovered: bool },
}

impl Frame {
    pub fn encode(&self, out: &mut Vec<u8>) -> Result<(), Unfit> {
        let value = match self {
            Self::Start(start) => Value::map([
                ("type", "start".into()),
                ("about", start.about.clone()),
                ("redaction", start.redaction.to_value()),
            ]),
            &Self::End {
                events,
                is_recovered,
            } => Value::map([
                ("type", "end".into()),
                ("events", events.into()),
                ("recovered", is_recovered.into()),
            ]),
        };
        encode(&mut Encoder::new(out), &value)
    }

    pub fn decode(time_ns: i64, bytes: &[u8]) -> Result<Self, Unfit> {
        let value = decode(&mut Decoder::new(bytes))?;
        let frame = || match value.get("type")?.as_str()? {
            "start" => Some(Self::Start(Start {
                time_ns,
                about: value.get("about")?.clone(),
                redaction: Redaction::from_value(value.get("redaction")?)?,
            })),
            "end" => Some(Self::End {
                events: value.get("events")?.as_int()?,
                is_recovered: value.get("recovered") == Some(&true.into()),
            }),
            _ => None,
        };
        frame().ok_or_else(|| Unfit("its start or its end is malformed".into()))
    }
}

/// How many fields follow the type, the host and the flags.
fn field_count(event: &Event) -> u64 {
    match event {
        Event::Cancel { .. } | Event::Fault { .. } => 1,
        Event::Arm { .. } | Event::Call { .. } | Event::Complete { .. } => 3,
        _ => 2,
    }
}

pub fn encode_entry(entry: &Entry, out: &mut Vec<u8>) -> Result<(), Unfit> {
    let (out, event) = (&mut Encoder::new(out), &entry.event);
    out.array(3 + field_count(event))?
        .str(event.type_name())?
        .str(&entry.host)?;
    out.u64(if entry.is_redacted { IS_REDACTED } else { 0 })?;
    match event.name() {
        Some(name) => out.str(name)?,
        None => out.u64(event.subject().unwrap_or(0))?,
    };
    match event {
        Event::Arm {
            due: Due::At(ns), ..
        } => out.str("at")?.i64(*ns)?,
        Event::Arm {
            due: Due::After(ns),
            ..
        } => out.str("after")?.i64(*ns)?,
        Event::Arm {
            due: Due::Every(ns),
            ..
        } => out.str("every")?.i64(*ns)?,
        Event::Fire { deadline_ns, .. } => out.encode(deadline_ns)?,
        Event::Call { kind, .. } => out.str(kind)?,
        Event::Complete { outcome, .. } => out.bool(outcome.is_ok())?,
        _ => out,
    };
    event.value().map_or(Ok(()), |value| encode(out, value))
}

/// Fields past the known ones are for later releases, and are left unread.
pub fn decode_entry(sequence: u64, time_ns: i64, bytes: &[u8]) -> Result<Entry, Unfit> {
    let input = &mut Decoder::new(bytes);
    input.array()?;
    let (type_name, host, flags) = (input.str()?, input.str()?, input.u64()?);
    let text = |input: &mut Decoder<'_>| input.str().map(String::from);
    let event = match type_name {
        "read" => Event::Read {
            source: text(input)?,
            value: decode(input)?,
        },
        "draw" => Event::Draw {
            source: text(input)?,
            value: decode(input)?,
        },
        "arm" => Event::Arm {
            name: text(input)?,
            due: decode_due(input)?,
        },
        "fire" => Event::Fire {
            timer: input.u64()?,
            deadline_ns: input.decode()?,
        },
        "cancel" => Event::Cancel { id: input.u64()? },
        "call" => Event::Call {
            name: text(input)?,
            kind: text(input)?,
            arguments: decode(input)?,
        },
        "complete" => Event::Complete {
            call: input.u64()?,
            outcome: if input.bool()? {
                Ok(decode(input)?)
            } else {
                Err(decode(input)?)
            },
        },
        "input" => Event::Input {
            name: text(input)?,
            value: decode(input)?,
        },
        "fault" => Event::Fault {
            fault: text(input)?,
        },
        "checkpoint" => Event::Checkpoint {
            name: text(input)?,
            state: decode(input)?,
        },
        "note" => Event::Note {
            name: text(input)?,
            value: decode(input)?,
        },
        other => {
            return Err(Unfit(format!(
                "{} is not a type of event",
                Value::from(other).brief()
            )));
        }
    };
    Ok(Entry {
        sequence,
        time_ns,
        host: host.into(),
        is_redacted: flags & IS_REDACTED != 0,
        event,
    })
}

fn decode_due(input: &mut Decoder<'_>) -> Result<Due, Unfit> {
    match (input.str()?, input.i64()?) {
        ("at", ns) => Ok(Due::At(ns)),
        ("after", ns) => Ok(Due::After(ns)),
        ("every", ns) => Ok(Due::Every(ns)),
        _ => Err(Unfit("a timer is neither `at`, `after` nor `every`".into())),
    }
}
