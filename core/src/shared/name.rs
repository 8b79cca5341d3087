//! What a timeline may be called.

use crate::error::{Error, Result};

const MOST_NAME_BYTES: usize = 64;

/// Gives `name` back if it can name a timeline. No such name leads out of the timelines' directory.
pub fn checked_name(name: &str) -> Result<&str> {
    let is_allowed = |letter: char| letter.is_alphanumeric() || "-_.".contains(letter);
    if name.starts_with(char::is_alphanumeric)
        && name.len() <= MOST_NAME_BYTES
        && name.chars().all(is_allowed)
    {
        return Ok(name);
    }
    Err(Error::InvalidInput(format!(
        "{name:?} cannot name a timeline: use up to {MOST_NAME_BYTES} letters, digits, dots, dashes and underscores, starting with a letter or digit"
    )))
}
