//! Whether what a program does is what was recorded, and if not, where it differs.

use std::collections::HashMap;

use memchr::memmem;

use super::event::Event;
use super::inspect::Step;
use super::redact::{REDACTED, inflated};
use super::value::Value;

/// How much of two long texts is shown before the place where they part.
const LEAD_BYTES: usize = 24;

/// `None` if the events match. Otherwise the place in their data that differs, which is empty if
/// they differ in type or name.
pub fn difference(recorded: &Event, actual: &Event) -> Option<String> {
    let names = recorded.name().zip(actual.name());
    let is_alike = match (recorded, actual) {
        (Event::Arm { due: a, .. }, Event::Arm { due: b, .. }) => a == b,
        (Event::Call { kind: a, .. }, Event::Call { kind: b, .. }) => a == b,
        (Event::Complete { outcome: a, .. }, Event::Complete { outcome: b, .. }) => {
            a.is_ok() == b.is_ok()
        }
        (Event::Fire { .. }, _) => recorded == actual,
        _ => recorded.type_name() == actual.type_name(),
    };
    if !is_alike
        || recorded.subject() != actual.subject()
        || names.is_some_and(|(a, b)| !fits(a.as_bytes(), b.as_bytes()))
    {
        return Some(String::new());
    }
    let (path, what) = value_difference(recorded.value()?, actual.value()?)?;
    let path: String = path.iter().rev().map(Step::to_string).collect();
    Some(if path.is_empty() {
        what
    } else {
        format!("at {}: {what}", path.trim_start_matches('.'))
    })
}

/// The path is innermost first.
fn value_difference<'a>(recorded: &'a Value, actual: &'a Value) -> Option<(Vec<Step<'a>>, String)> {
    let under = |step, (mut path, what): (Vec<Step<'a>>, String)| {
        path.push(step);
        (path, what)
    };
    let what = match (recorded, actual) {
        _ if recorded == actual || recorded.as_str() == Some(REDACTED) => return None,
        (Value::Typed(a, x), Value::Typed(b, y)) if a == b => return value_difference(x, y),
        (Value::List(a), Value::List(b)) => {
            let mut pairs = a.iter().zip(b).enumerate();
            let inner = pairs.find_map(|(index, (a, b))| {
                Some(under(Step::Index(index), value_difference(a, b)?))
            });
            if inner.is_some() || a.len() == b.len() {
                return inner;
            }
            format!("expected {} items, came {}", a.len(), b.len())
        }
        (Value::Map(a), Value::Map(b)) => {
            let mut unmatched = Unmatched::new(b);
            for (place, (key, value)) in a.iter().enumerate() {
                let found = match unmatched.take(key, place) {
                    Some(other) => value_difference(value, other),
                    None => Some((
                        Vec::new(),
                        format!("expected {}, came nothing", value.brief()),
                    )),
                };
                if let Some(found) = found {
                    return Some(under(Step::Key(key), found));
                }
            }
            let (key, value) = unmatched.fields.into_iter().flatten().next()?;
            return Some((
                vec![Step::Key(key)],
                format!("expected nothing, came {}", value.brief()),
            ));
        }
        (Value::Text(a), Value::Text(b)) => bytes_difference(a.as_bytes(), b.as_bytes())?,
        (Value::Bytes(a), Value::Bytes(b)) => match inflated(a).zip(inflated(b)) {
            Some((a, b)) => bytes_difference(&a, &b)?,
            None => bytes_difference(a, b)?,
        },
        _ => format!("expected {}, came {}", recorded.brief(), actual.brief()),
    };
    Some((Vec::new(), what))
}

/// The fields of a map that no recorded one has been paired with yet.
struct Unmatched<'a> {
    fields: Vec<Option<&'a (Value, Value)>>,
    /// The places of each key, last first. It is made only for a map in another order.
    places: Option<HashMap<String, Vec<usize>>>,
}

impl<'a> Unmatched<'a> {
    fn new(fields: &'a [(Value, Value)]) -> Self {
        Self {
            fields: fields.iter().map(Some).collect(),
            places: None,
        }
    }

    /// Pairs `key`, which the recorded map has at `place`.
    fn take(&mut self, key: &Value, place: usize) -> Option<&'a Value> {
        let fields = &self.fields;
        let matches = |&place: &usize| {
            let field = fields.get(place).copied().flatten();
            field.is_some_and(|(other, _)| value_difference(key, other).is_none())
        };
        let list_places = || {
            let mut places = HashMap::<_, Vec<_>>::new();
            for (place, field) in fields.iter().enumerate().rev() {
                field.inspect(|(key, _)| places.entry(key.to_string()).or_default().push(place));
            }
            places
        };
        let look_up = || {
            let places = self.places.get_or_insert_with(list_places);
            let places = places.get_mut(&key.to_string())?;
            std::iter::from_fn(|| places.pop()).find(matches)
        };
        // A redacted key is written otherwise than the one that it stands for.
        let search = || (0..fields.len()).find(matches);
        let place = Some(place)
            .filter(matches)
            .or_else(look_up)
            .or_else(search)?;
        self.fields[place].take().map(|(_, value)| value)
    }
}

fn bytes_difference(recorded: &[u8], actual: &[u8]) -> Option<String> {
    if fits(recorded, actual) {
        return None;
    }
    let same = recorded
        .iter()
        .zip(actual)
        .take_while(|(a, b)| a == b)
        .count();
    let from = same.saturating_sub(LEAD_BYTES);
    let show = |bytes: &[u8]| match str::from_utf8(&bytes[from..]) {
        Ok(text) => Value::from(text).brief(),
        Err(_) => Value::from(&bytes[from..]).brief(),
    };
    let place = if from == 0 {
        String::new()
    } else {
        format!("from byte {from}, ")
    };
    Some(format!(
        "{place}expected {}, came {}",
        show(recorded),
        show(actual)
    ))
}

/// Whether `actual` is `recorded` with one word in the place of each secret that was taken out.
///
/// A replay does not know the secrets that were given by value, so it cannot redact them again.
fn fits(recorded: &[u8], actual: &[u8]) -> bool {
    let (mut recorded, mut actual) = (recorded, actual);
    let marker = REDACTED.as_bytes();
    while let Some(at) = memmem::find(recorded, marker) {
        let Some(rest) = actual.strip_prefix(&recorded[..at]) else {
            return false;
        };
        recorded = &recorded[at + marker.len()..];
        let length = match memmem::find(recorded, marker) {
            _ if rest.starts_with(marker) => Some(marker.len()),
            Some(next) => memmem::find(rest, &recorded[..next]),
            None => rest.len().checked_sub(recorded.len()),
        };
        // Otherwise an added parameter or field could hide in the secret's place.
        match length.filter(|&length| !rest[..length].iter().any(|byte| b"&\"\n".contains(byte))) {
            Some(length) => actual = &rest[length..],
            None => return false,
        }
    }
    recorded == actual
}
