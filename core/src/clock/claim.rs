//! Reasons for time not to move that the program gives itself.

use std::sync::atomic::Ordering::SeqCst;

use super::scheduler::Scheduler;
use super::startup::Startup;
use super::state::State;
use super::threads::current_key;
use crate::census::{Finding, Subject, leads_to_timeline};
use crate::driver::Observation;
use crate::os;

#[derive(Debug)]
struct Entry {
    id: u64,
    observation: Observation,
    what: String,
    /// The claim rests while this thread waits on the clock or advances it.
    thread: Option<u64>,
    /// The claim rests while this process is on the timeline.
    process: Option<i32>,
    /// It is for an answer that may never come, and is given up at the stall limit.
    lapses: bool,
    /// It ends by itself once this is over.
    startup: Option<Startup>,
}

#[derive(Debug, Default)]
pub(super) struct Claims {
    entries: Vec<Entry>,
    last_id: u64,
}

impl Claims {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// In a forked child, the threads that would have ended these are gone.
    pub fn clear(&mut self) {
        self.entries.clear();
    }
}

impl State {
    fn is_in_force(&self, entry: &Entry) -> bool {
        let has_lapsed = matches!(entry.observation, Observation::Awaiting { since_ns }
            if entry.lapses && os::real_ns() - since_ns >= self.stall_limit_ns);
        let process = entry.process.zip(self.link.as_ref());
        !has_lapsed && !process.is_some_and(|(pid, link)| leads_to_timeline(pid, link.sharing()))
    }

    fn end_startups(&mut self) {
        let mut entries = std::mem::take(&mut self.claims.entries);
        entries.retain_mut(|entry| {
            let is_void = entry.startup.is_some() && !self.is_in_force(entry);
            !(is_void || entry.startup.as_mut().is_some_and(Startup::is_over))
        });
        self.claims.entries = entries;
    }

    /// The claim that stands most in the way of thread `advancer`.
    pub(super) fn strongest_claim(&mut self, advancer: u64) -> Finding {
        self.end_startups();
        let waits = |key| self.roster.get(key).is_some_and(|t| t.waits());
        let entries = self
            .claims
            .entries
            .iter()
            .filter(|entry| self.is_in_force(entry));
        let standing = entries.filter(|entry| {
            !entry
                .thread
                .is_some_and(|key| key == advancer || waits(key))
        });
        standing
            .max_by_key(|entry| entry.observation)
            .map_or(Finding::IDLE, |entry| {
                let doing = match entry.observation {
                    Observation::Held => "has been in force",
                    Observation::Running => "has been running",
                    _ => "has been awaited",
                };
                Finding::new(entry.observation, Subject::Named(entry.what.clone()), doing)
            })
    }

    /// Shows the claims to an advancer in another process.
    pub(super) fn publish_claims(&mut self) {
        self.activity += 1;
        let Some(member) = self.link.as_ref().map(|link| link.member()) else {
            return;
        };
        // Another process could not tell when a claim lapses.
        let is_shown = |entry: &&Entry| !entry.lapses && self.is_in_force(entry);
        let observations = || {
            self.claims
                .entries
                .iter()
                .filter(is_shown)
                .map(|entry| entry.observation)
        };
        let awaited = || {
            observations().filter_map(|observation| match observation {
                Observation::Awaiting { since_ns } => Some(since_ns),
                _ => None,
            })
        };
        member
            .awaited_since_ns
            .store(awaited().max().unwrap_or(0), SeqCst);
        member.awaited.store(awaited().count() as u32, SeqCst);
        member.holds.store(
            observations().filter(|&o| o == Observation::Held).count() as u32,
            SeqCst,
        );
    }
}

/// Keeps time from running ahead until it is dropped. Any thread may drop it.
#[derive(Debug)]
#[must_use = "a claim ends when it is dropped"]
pub struct Claim {
    scheduler: Scheduler,
    id: u64,
}

impl Claim {
    /// Ties the claim to the calling thread, so that it rests while that thread waits on the clock.
    pub fn tie_to_this_thread(&self) {
        let mut state = self.scheduler.lock();
        state.enter_current_thread();
        let entry = state
            .claims
            .entries
            .iter_mut()
            .find(|entry| entry.id == self.id);
        entry
            .into_iter()
            .for_each(|entry| entry.thread = Some(current_key()));
    }

    /// For an answer that has been waited for before: counts `waited_ns` of real time against it.
    pub fn backdate(&self, waited_ns: i64) {
        let mut state = self.scheduler.lock();
        for entry in state.claims.entries.iter_mut().filter(|e| e.id == self.id) {
            if let Observation::Awaiting { since_ns } = &mut entry.observation {
                *since_ns = since_ns.saturating_sub(waited_ns);
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut state = self.scheduler.lock();
        state.claims.entries.retain(|entry| entry.id != self.id);
        state.publish_claims();
    }
}

impl Scheduler {
    /// Stops time, for every process and with no limit, until the claim is dropped.
    pub fn hold(&self) -> Claim {
        self.claim(Observation::Held, "a hold".into())
    }

    /// Says that `what` is due from outside the timeline. An advance waits for it, up to the stall
    /// limit, and skipping goes at real speed.
    pub fn await_outside(&self, what: impl Into<String>) -> Claim {
        self.claim(
            Observation::Awaiting {
                since_ns: os::real_ns(),
            },
            what.into(),
        )
    }

    /// As [`Self::await_outside`], for what is due from process `pid`, unless that is on the
    /// timeline. A claim that `lapses` is for a request that may have no answer: it ends at the
    /// stall limit, and only an advancer in this process heeds it.
    pub fn await_process(&self, pid: i32, what: impl Into<String>, lapses: bool) -> Claim {
        let claim = self.await_outside(what);
        let mut state = self.lock();
        let entry = state
            .claims
            .entries
            .iter_mut()
            .find(|entry| entry.id == claim.id);
        entry
            .into_iter()
            .for_each(|entry| (entry.process, entry.lapses) = (Some(pid), lapses));
        state.publish_claims();
        drop(state);
        claim
    }

    /// Says that child `pid` has just been started. Unless it joins the timeline, it is awaited
    /// until it first comes to rest, or for the stall limit. Only Linux can tell.
    pub fn await_start(&self, pid: i32) {
        let mut state = self.lock();
        state.claims.last_id += 1;
        let entry = Entry {
            id: state.claims.last_id,
            observation: Observation::Awaiting {
                since_ns: os::real_ns(),
            },
            what: format!("the start of child process {pid}"),
            thread: None,
            process: Some(pid),
            lapses: true,
            startup: Some(Startup::new(pid)),
        };
        state.end_startups();
        state.claims.entries.push(entry);
        state.activity += 1;
    }

    /// Counts `what` as a running thread: for work in a pool, or for a thread that has yet to
    /// start and call [`Self::enter_thread`].
    pub fn count_as_running(&self, what: impl Into<String>) -> Claim {
        self.claim(Observation::Running, what.into())
    }

    #[cfg(feature = "tokio")]
    pub(crate) fn has_claims(&self) -> bool {
        !self.lock().claims.is_empty()
    }

    fn claim(&self, observation: Observation, what: String) -> Claim {
        let mut state = self.lock();
        state.claims.last_id += 1;
        let id = state.claims.last_id;
        state.claims.entries.push(Entry {
            id,
            observation,
            what,
            thread: None,
            process: None,
            lapses: false,
            startup: None,
        });
        state.publish_claims();
        Claim {
            scheduler: self.clone(),
            id,
        }
    }
}
