//! Takes secrets out of events before they are written, and out of a replay's calls before they
//! are compared. All else is left byte for byte as it was.

mod bodies;
mod known;
mod rules;
mod sql;
mod text;

use std::ops::Range;

use bodies::Encoding;
pub(super) use bodies::inflated;
use known::Known;
pub use rules::Redaction;
use rules::Secrecy;

use super::event::Event;
use super::format::MAX_DEPTH;
use super::value::Value;

/// What stands in a secret's place. It needs no escaping in a URL, a header, JSON or SQL.
pub const REDACTED: &str = "__redacted__";

/// How many layers of compression are looked through.
const MOST_LAYERS: usize = 4;

/// Applies the rules to one run, and remembers the secrets that it finds.
pub(super) struct Redactor {
    rules: Redaction,
    known: Known,
    /// Whether the event in hand has lost a secret, or came with one already taken out.
    has_redacted: bool,
}

impl Redactor {
    pub fn new(rules: &Redaction) -> Self {
        Self {
            known: Known::new(&rules.values),
            rules: rules.clone(),
            has_redacted: false,
        }
    }

    /// Says whether there was a secret.
    #[inline]
    pub fn redact(&mut self, event: &mut Event) -> bool {
        if !self.rules.is_on {
            return false;
        }
        self.has_redacted = false;
        match event {
            Event::Call {
                name,
                arguments: value,
                ..
            }
            | Event::Input { name, value }
            | Event::Checkpoint { name, state: value }
            | Event::Note { name, value } => {
                self.redact_value(value);
                self.redact_text(name);
            }
            Event::Complete {
                outcome: Ok(value) | Err(value),
                ..
            } => self.redact_value(value),
            _ => {}
        }
        self.has_redacted
    }

    pub fn redact_value(&mut self, value: &mut Value) {
        if !self.rules.is_on {
            return;
        }
        let learned = self.known.learned();
        self.walk(value, 0);
        // A secret may have stood, unnamed, before the field that gave it away.
        if self.known.learned() != learned {
            self.walk(value, 0);
        }
    }

    pub fn redact_if_secret(&mut self, name: &str, value: &mut Value) {
        let secrecy = self.rules.secrecy(name.as_bytes());
        if let Some(secrecy) = secrecy.filter(|_| self.rules.is_on) {
            self.blank(value, secrecy, 0);
        }
    }

    fn walk(&mut self, value: &mut Value, depth: usize) {
        match value {
            // The writer refuses it.
            _ if depth > MAX_DEPTH => {}
            Value::Text(text) => drop(self.redact_text(text)),
            Value::Bytes(bytes) => drop(self.redact_bytes(bytes, &[], 0)),
            Value::Typed(_, inner) => self.walk(inner, depth + 1),
            Value::List(items) => match &mut items[..] {
                // A header or a parameter, as a pair.
                [name, value] => {
                    self.walk_field(name.as_bytes(), value, depth);
                    self.walk(name, depth + 1);
                }
                items => items.iter_mut().for_each(|item| self.walk(item, depth + 1)),
            },
            Value::Map(fields) => {
                self.redact_query(fields);
                self.redact_rows(fields);
                let body = self.redact_body(fields);
                for (index, (key, value)) in fields.iter_mut().enumerate() {
                    match (key.as_str(), value) {
                        _ if Some(index) == body => {}
                        // Two columns' names are not a name and its value.
                        (Some("columns"), Value::List(names)) => {
                            names.iter_mut().for_each(|name| self.walk(name, depth + 2))
                        }
                        (_, value) => self.walk_field(key.as_bytes(), value, depth),
                    }
                    self.walk(key, depth + 1);
                }
            }
            _ => {}
        }
    }

    fn walk_field(&mut self, name: Option<&[u8]>, value: &mut Value, depth: usize) {
        match name.and_then(|name| self.rules.secrecy(name)) {
            Some(secrecy) => self.blank(value, secrecy, depth + 1),
            None => self.walk(value, depth + 1),
        }
    }

    /// Replaces all the data in `value`, and keeps its shape. A truth or an absence is no secret.
    fn blank(&mut self, value: &mut Value, secrecy: Secrecy, depth: usize) {
        let mut blanked = |bytes: &[u8]| {
            let mut spans = Vec::new();
            text::secret_parts(bytes, 0..bytes.len(), secrecy, &mut spans);
            self.known.learn_all(bytes, &spans);
            self.replace(bytes, spans).unwrap_or_else(|| bytes.into())
        };
        match value {
            _ if depth > MAX_DEPTH => {}
            Value::Null | Value::Undefined | Value::Bool(_) => {}
            Value::Text(text) => *text = String::from_utf8_lossy(&blanked(text.as_bytes())).into(),
            Value::Bytes(bytes) => *bytes = blanked(bytes),
            Value::List(items) => items
                .iter_mut()
                .for_each(|item| self.blank(item, secrecy, depth + 1)),
            Value::Map(fields) => fields
                .iter_mut()
                .for_each(|(_, item)| self.blank(item, Secrecy::Whole, depth + 1)),
            Value::Typed(_, inner)
                if matches!(**inner, Value::List(_) | Value::Map(_) | Value::Bytes(_)) =>
            {
                self.blank(inner, secrecy, depth + 1);
            }
            // A binding could not rebuild a date or a decimal from the stand-in.
            Value::Int(_) | Value::Float(_) | Value::Typed(..) => {
                (*value, self.has_redacted) = (REDACTED.into(), true);
            }
        }
    }

    /// Says whether it has been written anew.
    fn redact_text(&mut self, text: &mut String) -> bool {
        let clean = self.cleaned(text.as_bytes());
        clean
            .map(|clean| *text = String::from_utf8_lossy(&clean).into())
            .is_some()
    }

    /// Looks through `declared` encodings, outermost last, and any that the bytes themselves show.
    /// Says whether they have been written anew.
    fn redact_bytes(&mut self, bytes: &mut Vec<u8>, declared: &[Encoding], layer: usize) -> bool {
        let (outer, inner) = declared
            .split_last()
            .map_or((None, declared), |(outer, inner)| (Some(*outer), inner));
        let clean = match bodies::unpack(bytes, outer) {
            None => self.cleaned(bytes),
            Some((encoding, Some(mut plain))) if layer < MOST_LAYERS => self
                .redact_bytes(&mut plain, inner, layer + 1)
                .then(|| encoding.pack(&plain)),
            // What cannot be searched cannot be kept.
            Some((encoding, _)) => {
                self.has_redacted = true;
                Some(encoding.pack(REDACTED.as_bytes()))
            }
        };
        clean.map(|clean| *bytes = clean).is_some()
    }

    /// For an HTTP message. Gives the body's index, if this is one.
    fn redact_body(&mut self, fields: &mut [(Value, Value)]) -> Option<usize> {
        let (headers, body) = (position(fields, "headers")?, position(fields, "body")?);
        let [(_, headers), (_, content)] = fields.get_disjoint_mut([headers, body]).ok()?;
        let is_new = match content {
            Value::Bytes(bytes) => {
                self.redact_bytes(bytes, &bodies::declared_encodings(headers), 0)
            }
            Value::Text(text) => self.redact_text(text),
            _ => return None,
        };
        if is_new {
            bodies::set_content_length(headers, content.as_bytes()?.len());
        }
        Some(body)
    }

    /// `None` if there is no secret in `bytes`, nor a stand-in for one.
    fn cleaned(&mut self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut spans = Vec::new();
        text::find_secrets(bytes, &self.rules, &mut spans);
        sql::find_literals(bytes, &self.rules, &mut spans);
        self.known.learn_all(bytes, &spans);
        self.rules.find_patterns(bytes, &mut spans);
        self.known.find(bytes, &mut spans);
        self.replace(bytes, spans)
    }

    fn replace(&mut self, bytes: &[u8], mut spans: Vec<Range<usize>>) -> Option<Vec<u8>> {
        spans.retain(|span| !span.is_empty());
        spans.first()?;
        spans.sort_unstable_by_key(|span| span.start);
        self.has_redacted = true;
        let (mut clean, mut done) = (Vec::with_capacity(bytes.len()), 0);
        for span in spans {
            if span.start >= done {
                clean.extend(&bytes[done..span.start]);
                let is_number = text::is_json_number(bytes, &span);
                clean.extend(if is_number { "0" } else { REDACTED }.as_bytes());
            }
            done = done.max(span.end);
        }
        clean.extend(&bytes[done..]);
        Some(clean)
    }
}

fn position(fields: &[(Value, Value)], key: &str) -> Option<usize> {
    fields
        .iter()
        .position(|(name, _)| name.as_str() == Some(key))
}
