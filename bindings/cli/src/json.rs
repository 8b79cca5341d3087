//! What `--json` prints.

use std::fmt::Display;
use std::io::{self, Write};

use serde::{Serialize, Serializer};

/// A number written as a string, because JSON readers round what is past 2^53.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Text<T>(pub T);

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// Prints `report` to standard output, as JSON or for a person.
pub fn print(report: &(impl Serialize + Display), as_json: bool) -> io::Result<()> {
    let text = match as_json {
        true => serde_json::to_string_pretty(report)? + "\n",
        false => report.to_string(),
    };
    io::stdout().write_all(text.as_bytes())
}
