//! Whether what a program does is what was recorded, and if not, where it differs.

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
            let mut unmatched: Vec<_> = b.iter().rev().collect();
            for (key, value) in a {
                let found = match unmatched
                    .iter()
                    .rposition(|(other, _)| value_difference(key, other).is_none())
                {
                    Some(index) => value_difference(value, &unmatched.remove(index).1),
                    None => Some((
                        Vec::new(),
                        format!("expected {}, came nothing", value.brief()),
                    )),
                };
                if let Some(found) = found {
                    return Some(under(Step::Key(key), found));
                }
            }
            let (key, value) = unmatched.pop()?;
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
