//! Stands in for `trace` in a build that cannot share or cannot record.

use std::path::Path;

use super::firing::Next;
use super::link::Link;
use super::platform::Directory;
use crate::error::{Error, Result};
use crate::wall::Fault;

#[derive(Debug, Default)]
pub struct Trace(());

impl Directory {
    /// Fails, since this build cannot trace a timeline.
    pub fn trace_to(&self, _: &Path) -> Result<()> {
        Err(Error::Unsupported(
            "a trace needs Linux, and the `shared` and `recording` features".into(),
        ))
    }
}

impl Trace {
    pub fn leave(&self, _: &Link, _: i64) {}

    pub fn look(&self, _: &Link) {}

    pub fn fire(&self, _: &Link, _: Next) {}

    pub fn fire_own(&self, _: &Link) {}

    pub fn fault(&self, _: &Link, _: u32, _: &Fault) {}

    pub fn end(&self, _: &Link) {}
}
