//! Entering processes on the page, and telling the living from the dead.

use tickline_model::page::{Entrant, Identity, MAX_MEMBERS, Member, Page};

use super::platform;
use crate::error::{Error, Result};

/// The process that has `pid` at this moment.
pub(super) fn identify(pid: u32) -> Identity {
    Identity::new(pid as i32, platform::boottime_ns())
}

pub(super) fn is_alive(process: Identity) -> bool {
    platform::is_alive(process.pid(), process.seen_ns())
}

/// Whether the entry is a living process's.
pub(crate) fn lives(member: &Member) -> bool {
    member.identity().is_some_and(is_alive)
}

pub(super) fn enter(page: &Page, entrant: Entrant) -> Result<usize> {
    let caller = identify(std::process::id());
    or_after_evicting(page, || page.claim_member(caller, entrant)).ok_or_else(|| {
        Error::OutOfRange(format!(
            "the timeline is full: it holds {} processes at once",
            MAX_MEMBERS / 2
        ))
    })
}

/// The advancer clears the dead away, but a timeline can fill up while nobody advances.
pub(super) fn or_after_evicting(page: &Page, claim: impl Fn() -> Option<usize>) -> Option<usize> {
    claim().or_else(|| {
        page.evict_where(|process| !is_alive(process));
        claim()
    })
}
