//! All that differs between two values.

use std::fmt::{self, Display};

use crate::recording::value::{Plain, Value};

/// One step of a path into a value.
#[derive(Clone, Copy)]
pub(in crate::recording) enum Step<'a> {
    Index(usize),
    Key(&'a Value),
}

impl Display for Step<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => write!(out, "[{index}]"),
            Self::Key(Value::Text(key)) => write!(out, ".{}", Plain(key)),
            Self::Key(key) => write!(out, "[{}]", key.brief()),
        }
    }
}

/// One place at which two values differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Such as `httpCalls[0].result`.
    pub path: String,
    /// `None` if it was added.
    pub before: Option<Value>,
    /// `None` if it was removed.
    pub after: Option<Value>,
}

/// What it takes to get from one value to another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// Keys and items that only the second has.
    pub added: Vec<Change>,
    /// Keys and items that only the first has.
    pub removed: Vec<Change>,
    /// Places that hold something else.
    pub changed: Vec<Change>,
}

/// Compares maps by key and lists by position, all the way down.
pub fn changes(before: &Value, after: &Value) -> Changes {
    let mut changes = Changes::default();
    changes.compare("", Some(before), Some(after));
    changes
}

impl Changes {
    fn compare(&mut self, path: &str, before: Option<&Value>, after: Option<&Value>) {
        fn find<'a>(fields: &'a [(Value, Value)], key: &Value) -> Option<&'a Value> {
            fields
                .iter()
                .find(|(other, _)| other == key)
                .map(|(_, value)| value)
        }
        let mut inner = |step: Step<'_>, a, b| self.compare(&format!("{path}{step}"), a, b);
        let list = match (before, after) {
            _ if before == after => return,
            (Some(Value::List(a)), Some(Value::List(b))) => {
                return (0..a.len().max(b.len()))
                    .for_each(|index| inner(Step::Index(index), a.get(index), b.get(index)));
            }
            (Some(Value::Map(a)), Some(Value::Map(b))) => {
                let keys = a
                    .iter()
                    .chain(b.iter().filter(|(key, _)| find(a, key).is_none()));
                return keys.for_each(|(key, _)| inner(Step::Key(key), find(a, key), find(b, key)));
            }
            (None, _) => &mut self.added,
            (_, None) => &mut self.removed,
            _ => &mut self.changed,
        };
        let path = path.strip_prefix('.').unwrap_or(path).into();
        list.push(Change {
            path,
            before: before.cloned(),
            after: after.cloned(),
        });
    }
}
