//! The one parser of faults, for the command line and for C.
//!
//! A fault is a verb, a value, and options. Each value runs up to the next option, so `1h 30m`
//! and `2030-01-01 12:00Z` need no quotes.

use std::str::FromStr;

use super::{Fault, Jitter};
use crate::error::{Error, Result};
use crate::text::{parse_date, parse_duration};

const OPTIONS: [&str; 4] = ["--slew", "--for", "--every", "--seed"];

/// Each verb, with an example of its value.
const VERBS: [(&str, &str); 6] = [
    ("jump", " +7s"),
    ("set", " 2030-01-01T00:00:00Z"),
    ("drift", " +300ppm"),
    ("jitter", " -80ms:80ms --every 5m"),
    ("leap", " insert"),
    ("reset", ""),
];

impl FromStr for Fault {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut words = text.split_whitespace();
        let verb = words.next().unwrap_or_default().to_ascii_lowercase();
        let Some((_, example)) = VERBS.iter().find(|(known, _)| *known == verb) else {
            let examples = VERBS.map(|(verb, example)| format!("`{verb}{example}`"));
            let examples = examples.join(", ");
            return invalid(format!("{text:?} is not a fault: use one like {examples}"));
        };
        let (value, [slew, undo_after, every, seed]) = split_options(words)?;
        if value.is_empty() != example.is_empty() {
            let needs = if value.is_empty() {
                "needs a"
            } else {
                "takes no"
            };
            return invalid(format!("`{verb}` {needs} value: write `{verb}{example}`"));
        }
        let is_jitter = verb == "jitter" && !value.eq_ignore_ascii_case("off");
        if !is_jitter && (every.is_some() || seed.is_some()) {
            return invalid("--every and --seed are only for starting a jitter".into());
        }
        let fault = match verb.as_str() {
            "jump" => Self::jump(parse_duration(&value)?),
            "set" => Self::set(parse_date(&value)?),
            "drift" => Self::drift_text(&value)?,
            "jitter" if is_jitter => Self::jitter(parse_jitter(&value, every, seed)?),
            "jitter" => Self::jitter_off(),
            "leap" => Self::leap(value.parse()?),
            _ => Self::reset(),
        };
        let duration = |text: Option<String>| text.as_deref().map(parse_duration).transpose();
        let fault = fault
            .slew(duration(slew)?)
            .undo_after(duration(undo_after)?);
        fault.check()?;
        Ok(fault)
    }
}

/// The fault's value, and that of each of [`OPTIONS`].
fn split_options<'a>(
    words: impl Iterator<Item = &'a str>,
) -> Result<(String, [Option<String>; OPTIONS.len()])> {
    let mut value = Vec::new();
    let mut options: [Option<Vec<&str>>; OPTIONS.len()] = Default::default();
    let mut current = &mut value;
    for word in words {
        if !word.starts_with("--") {
            current.push(word);
            continue;
        }
        let (name, attached) = word.split_once('=').unwrap_or((word, ""));
        let Some(index) = OPTIONS.iter().position(|known| *known == name) else {
            let known = OPTIONS.join(", ");
            return invalid(format!("a fault has no option {name}: it has {known}"));
        };
        if options[index].is_some() {
            return invalid(format!("{name} is given twice"));
        }
        current = options[index].insert(attached.split_whitespace().collect());
    }
    let is_empty = |option: &Option<Vec<_>>| option.as_ref().is_some_and(Vec::is_empty);
    if let Some(index) = options.iter().position(is_empty) {
        return invalid(format!("{} needs a value", OPTIONS[index]));
    }
    let options = options.map(|words| words.map(|words| words.join(" ")));
    Ok((value.join(" "), options))
}

fn parse_jitter(choices: &str, every: Option<String>, seed: Option<String>) -> Result<Jitter> {
    let Some(every) = every else {
        return invalid(format!(
            "a jitter needs a period: write `jitter {choices} --every 5m`"
        ));
    };
    let jitter = Jitter::parse(choices, parse_duration(&every)?)?;
    let Some(seed) = seed else {
        return Ok(jitter);
    };
    match seed.parse::<u64>() {
        Ok(seed) => Ok(jitter.seed(seed)),
        Err(_) => invalid(format!(
            "{seed:?} is not a seed: use a whole number from 0 to {}",
            u64::MAX
        )),
    }
}

fn invalid<T>(message: String) -> Result<T> {
    Err(Error::InvalidInput(message))
}
