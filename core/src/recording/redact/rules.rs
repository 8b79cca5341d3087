//! What counts as a secret.

use std::fmt;
use std::ops::Range;

use regex::bytes::{Regex, RegexBuilder};

use crate::error::{Error, Result};
use crate::recording::value::Value;

/// A name with one of these anywhere in it is a secret's.
const TELLING_PARTS: [&str; 7] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "apikey",
    "privatekey",
    "credential",
];
/// So is a name that ends in one of these. That leaves `token_type` and `max_tokens` alone.
const TELLING_ENDS: [&str; 7] = [
    "token",
    "authorization",
    "accesskey",
    "cookies",
    "pwd",
    "jwt",
    "sessionid",
];
/// Names that would be caught above, and hold no secret.
const HARMLESS_PARTS: [&str; 2] = ["secretar", "allowcredentials"];
const LONGEST_NAME: usize = 96;
/// These bound what a recording's rules can cost its reader.
const MOST_RULES: usize = 256;
const MOST_PATTERN_BYTES: usize = 1 << 20;

/// How much of a named value is secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrecy {
    Whole,
    /// The value of each cookie.
    Cookies,
    /// The value of the first. The name and the attributes stay, so that a replay's jar works.
    SetCookie,
}

/// What is kept out of a recording. The default has the built-in rules: authorization and cookie
/// headers, credentials in URLs, and fields with names like password, secret, token or api_key.
#[derive(Clone)]
pub struct Redaction {
    pub(super) is_on: bool,
    pub(super) values: Vec<String>,
    names: Vec<String>,
    kept_names: Vec<String>,
    patterns: Vec<Regex>,
}

impl Default for Redaction {
    fn default() -> Self {
        Self {
            is_on: true,
            values: Vec::new(),
            names: Vec::new(),
            kept_names: Vec::new(),
            patterns: Vec::new(),
        }
    }
}

impl Redaction {
    /// Redacts nothing, whatever rules are added.
    pub fn off() -> Self {
        Self {
            is_on: false,
            ..Self::default()
        }
    }

    /// Also redacts fields, headers, parameters and columns called `name`. Case and punctuation do
    /// not count.
    pub fn name(mut self, name: &str) -> Result<Self> {
        self.names.push(checked_name(name)?);
        self.checked()
    }

    /// Leaves alone those called `name`, which the built-in rules would redact.
    pub fn keep(mut self, name: &str) -> Result<Self> {
        self.kept_names.push(checked_name(name)?);
        self.checked()
    }

    /// Also redacts this text wherever it stands. It is not written to the recording.
    pub fn value(mut self, secret: &str) -> Result<Self> {
        if secret.is_empty() {
            return Err(Error::InvalidInput(
                "a secret to redact cannot be empty".into(),
            ));
        }
        self.values.push(secret.into());
        self.checked()
    }

    /// Also redacts what this regular expression matches, or its first group if it has one. The
    /// expression itself is written to the recording.
    pub fn pattern(mut self, pattern: &str) -> Result<Self> {
        let built = RegexBuilder::new(pattern)
            .size_limit(MOST_PATTERN_BYTES)
            .build();
        self.patterns.push(built.map_err(|why| {
            Error::InvalidInput(format!("cannot redact by the pattern {pattern:?}: {why}"))
        })?);
        self.checked()
    }

    /// Adds a rule as the bindings' options spell it: `names`, `keep`, `values` or `patterns`.
    pub fn rule(self, option: &str, text: &str) -> Result<Self> {
        match option {
            "names" => self.name(text),
            "keep" => self.keep(text),
            "values" => self.value(text),
            "patterns" => self.pattern(text),
            _ => Err(Error::InvalidInput(format!(
                "{option:?} is not a way to redact: use names, keep, values or patterns"
            ))),
        }
    }

    fn checked(self) -> Result<Self> {
        match self.names.len() + self.kept_names.len() + self.values.len() + self.patterns.len() {
            ..=MOST_RULES => Ok(self),
            _ => Err(Error::OutOfRange(format!(
                "redaction takes at most {MOST_RULES} rules"
            ))),
        }
    }

    pub(super) fn secrecy(&self, name: &[u8]) -> Option<Secrecy> {
        // Longer text, or a sentence, is data and not a name.
        if name.len() > LONGEST_NAME || name.iter().filter(|&&byte| byte == b' ').count() > 2 {
            return None;
        }
        let mut buffer = [0; LONGEST_NAME];
        let length = buffer
            .iter_mut()
            .zip(letters(name))
            .map(|(slot, letter)| *slot = letter)
            .count();
        let name = str::from_utf8(&buffer[..length]).ok()?;
        let is_among = |names: &[String]| names.iter().any(|other| other == name);
        let has_any = |parts: &[&str]| {
            parts
                .iter()
                .any(|part| name.len() >= part.len() && name.contains(part))
        };
        match name {
            _ if is_among(&self.kept_names) => None,
            _ if is_among(&self.names) => Some(Secrecy::Whole),
            _ if name.ends_with("setcookie") => Some(Secrecy::SetCookie),
            _ if name.ends_with("cookie") => Some(Secrecy::Cookies),
            _ if TELLING_ENDS.iter().any(|end| name.ends_with(end)) => Some(Secrecy::Whole),
            _ => (has_any(&TELLING_PARTS) && !has_any(&HARMLESS_PARTS)).then_some(Secrecy::Whole),
        }
    }

    pub(super) fn find_patterns(&self, bytes: &[u8], spans: &mut Vec<Range<usize>>) {
        for pattern in &self.patterns {
            let found = pattern
                .captures_iter(bytes)
                .filter_map(|groups| groups.get(1).or(groups.get(0)));
            spans.extend(found.map(|found| found.range()));
        }
    }

    pub(in crate::recording) fn to_value(&self) -> Value {
        Value::map([
            ("on", self.is_on.into()),
            ("names", Value::list(self.names.clone())),
            ("keep", Value::list(self.kept_names.clone())),
            (
                "patterns",
                Value::list(self.patterns.iter().map(Regex::as_str)),
            ),
        ])
    }

    pub(in crate::recording) fn from_value(value: &Value) -> Option<Self> {
        let add = |rules, key, rule: fn(Self, &str) -> Result<Self>| {
            let mut texts = value.get(key)?.as_list()?.iter();
            texts.try_fold(rules, |rules, text| rule(rules, text.as_str()?).ok())
        };
        let rules = Self {
            is_on: *value.get("on")? == true.into(),
            ..Self::default()
        };
        add(
            add(add(rules, "names", Self::name)?, "keep", Self::keep)?,
            "patterns",
            Self::pattern,
        )
    }
}

/// A name without its case and punctuation.
fn letters(name: &[u8]) -> impl Iterator<Item = u8> {
    let kept = name
        .iter()
        .filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    kept.map(u8::to_ascii_lowercase)
}

fn checked_name(name: &str) -> Result<String> {
    let plain = String::from_utf8(letters(name.as_bytes()).collect()).unwrap_or_default();
    if plain.is_empty() || name.len() > LONGEST_NAME {
        return Err(Error::InvalidInput(format!(
            "{name:?} cannot name a field to redact: it needs a letter or a digit, and at most {LONGEST_NAME} bytes"
        )));
    }
    Ok(plain)
}

/// Compares the rules that a recording keeps.
impl PartialEq for Redaction {
    fn eq(&self, other: &Self) -> bool {
        self.to_value() == other.to_value()
    }
}

impl Eq for Redaction {}

/// Leaves out the secrets that were given by value.
impl fmt::Debug for Redaction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Redaction {}", self.to_value())
    }
}
