//! Entering processes on the page, and telling the living from the dead.

use std::sync::atomic::Ordering::Relaxed;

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

/// Whether a living process is young enough to have been launched on the timeline. Nothing else is
/// ever ended, whatever pid the page may hold.
pub(super) fn may_be_launched(page: &Page, process: Identity) -> bool {
    /// The kernel rounds a process's start down, by less than this.
    const TICK_NS: i64 = 10_000_000;
    let before_ns = page.header.start_boottime_ns.load(Relaxed) - TICK_NS;
    is_alive(process) && !platform::is_alive(process.pid(), before_ns) && process.pid() != 1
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
