//! Secrets in a database call, where the name is in the SQL and the value is somewhere else.

use std::ops::Range;

use once_cell::sync::Lazy;
use regex::bytes::Regex;

use super::rules::{Redaction, Secrecy};
use super::{Redactor, position};
use crate::recording::value::Value;

/// A string, a placeholder, a name, a cast, or any other character.
static TOKEN: Lazy<Regex> = Lazy::new(|| {
    Regex::new(r#"(?-u)'(?:[^']|'')*'|%\(\w+\)s|%s|[$?:@]\w+|[\w"`]+|::|[<>!]=|<>|\S"#)
        .expect("the pattern is valid")
});

const VERBS: [&str; 7] = [
    "select", "insert", "update", "delete", "with", "create", "alter",
];

/// A value that goes to a column with a secret's name.
enum Operand {
    Literal(Range<usize>),
    Position(usize),
    Named(String),
}

fn is_statement(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    VERBS.iter().any(|verb| {
        text.get(verb.len()).is_some_and(u8::is_ascii_whitespace)
            && text[..verb.len()].eq_ignore_ascii_case(verb.as_bytes())
    })
}

/// Follows `column = value`, `PASSWORD value` and `INSERT … (columns) VALUES (values), …`.
fn secret_operands(sql: &[u8], rules: &Redaction) -> Vec<Operand> {
    let (mut operands, mut next_position) = (Vec::new(), 0);
    // Which names in the last outer brackets were secret, and the place in the brackets now open.
    let (mut columns, mut column, mut depth, mut is_in_values) = (Vec::new(), 0, 0_usize, false);
    // The depth at which a secret's name stood, until its value has passed.
    let mut named_at = None;
    for token in TOKEN.find_iter(sql) {
        let word = token.as_bytes();
        let name = |from: usize, cut: usize| {
            String::from_utf8_lossy(&word[from..word.len() - cut]).into_owned()
        };
        let is = |keyword: &str| word.eq_ignore_ascii_case(keyword.as_bytes());
        let operand = match word {
            [b'\'', .., b'\''] => Some(Operand::Literal(token.start() + 1..token.end() - 1)),
            b"?" | b"%s" => {
                next_position += 1;
                Some(Operand::Position(next_position - 1))
            }
            [b'%', b'(', ..] => Some(Operand::Named(name(2, 2))),
            b"::" => None,
            [b'$' | b'?' | b':' | b'@', _, ..] => Some(match name(1, 0).parse::<usize>() {
                Ok(number) => Operand::Position(number.saturating_sub(1)),
                Err(_) => Operand::Named(name(1, 0)),
            }),
            _ => None,
        };
        match word {
            _ if operand.is_some() => {
                let is_secret_column =
                    is_in_values && depth > 0 && columns.get(column) == Some(&true);
                operands.extend(operand.filter(|_| is_secret_column || named_at.is_some()));
            }
            b"(" => {
                depth += 1;
                if depth == 1 {
                    column = 0;
                    columns.retain(|_| is_in_values);
                }
            }
            b")" => {
                depth = depth.saturating_sub(1);
                named_at = named_at.filter(|&at| at <= depth && !is_in_values);
            }
            b"," => {
                column += usize::from(depth == 1);
                named_at = named_at.filter(|&at| at < depth);
            }
            _ if is("values") => (is_in_values, named_at) = (true, None),
            _ if [
                "and",
                "or",
                "where",
                "from",
                "limit",
                "offset",
                "order",
                "returning",
                "on",
                "valid",
                ";",
            ]
            .into_iter()
            .any(is) =>
            {
                named_at = None;
                is_in_values &= depth > 0;
            }
            _ if rules.secrecy(word).is_some() || is("identified") => {
                named_at = Some(depth);
                if depth == 1 && !is_in_values {
                    columns.resize(column, false);
                    columns.push(true);
                }
            }
            _ => {}
        }
    }
    operands
}

pub fn find_literals(text: &[u8], rules: &Redaction, spans: &mut Vec<Range<usize>>) {
    if is_statement(text) && text.contains(&b'\'') {
        spans.extend(secret_operands(text, rules).into_iter().filter_map(
            |operand| match operand {
                Operand::Literal(span) => Some(span),
                _ => None,
            },
        ));
    }
}

/// Looks through a binding's wrapper, such as Python's tuple.
fn untyped(value: &mut Value) -> &mut Value {
    match value {
        Value::Typed(_, inner) => inner,
        value => value,
    }
}

impl Redactor {
    /// For a map with `sql` and `params`. A list of lists or of maps is taken for a batch too.
    pub(super) fn redact_query(&mut self, fields: &mut [(Value, Value)]) {
        let Some((sql, params)) =
            position(fields, "sql").and_then(|sql| Some((sql, position(fields, "params")?)))
        else {
            return;
        };
        let operands = secret_operands(fields[sql].1.as_bytes().unwrap_or_default(), &self.rules);
        let params = &mut fields[params].1;
        let is_row = |row: &mut Value| matches!(untyped(row), Value::List(_) | Value::Map(_));
        if let Value::List(batch) = untyped(params)
            && batch.iter_mut().all(is_row)
        {
            return batch
                .iter_mut()
                .for_each(|row| self.blank_operands(row, &operands));
        }
        self.blank_operands(params, &operands);
    }

    /// For a map with `columns` and `rows`.
    pub(super) fn redact_rows(&mut self, fields: &mut [(Value, Value)]) {
        let Some((columns, rows)) = position(fields, "columns")
            .and_then(|columns| Some((columns, position(fields, "rows")?)))
        else {
            return;
        };
        let names = untyped(&mut fields[columns].1)
            .as_list()
            .unwrap_or_default()
            .iter()
            .enumerate();
        let secret = names.filter(|(_, name)| {
            name.as_bytes()
                .and_then(|name| self.rules.secrecy(name))
                .is_some()
        });
        let operands: Vec<_> = secret.map(|(index, _)| Operand::Position(index)).collect();
        if let Value::List(rows) = untyped(&mut fields[rows].1) {
            rows.iter_mut()
                .for_each(|row| self.blank_operands(row, &operands));
        }
    }

    fn blank_operands(&mut self, row: &mut Value, operands: &[Operand]) {
        for operand in operands {
            let value = match (untyped(row), operand) {
                (Value::List(items), Operand::Position(index)) => items.get_mut(*index),
                (Value::Map(fields), Operand::Named(name)) => {
                    position(fields, name).map(|index| &mut fields[index].1)
                }
                _ => None,
            };
            value
                .into_iter()
                .for_each(|value| self.blank(value, Secrecy::Whole, 0));
        }
    }
}
