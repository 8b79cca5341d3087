//! Finds out whether everything on a clock is waiting, and if not, what is not.
//!
//! Processes that say they are idle are wrong whenever a message is on its way between them, so on
//! Linux the kernel is asked. Elsewhere only what threads have told the clock is known.

#[cfg(target_os = "linux")]
mod linux;

use std::net::SocketAddr;
use std::path::Path;

#[cfg(all(target_os = "linux", feature = "tokio"))]
pub(crate) use linux::may_join;
#[cfg(target_os = "linux")]
pub(crate) use linux::{Census, Sleeper, leads_to_timeline};
use tickline_model::page::Page;

use crate::driver::{Manner, Observation};

/// Which of the advancer's own sockets can show that an outside answer is due.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OwnSockets {
    /// None on a private clock, where looking would cost more than the step. On a shared one, those
    /// that threads on the clock wait for.
    #[default]
    Default,
    /// All that the process has.
    All,
    /// All, unless the clock is private and its other threads all wait on it for something else.
    AllBesideOtherThreads,
    /// Those in this epoll descriptor. The process's other sockets are outside.
    InEpoll(i32),
    /// Those that this epoll descriptor or a thread on the clock waits for. The process's other
    /// sockets may serve participants, but what they ask for is not this clock's concern.
    AwaitedIn(i32),
}

/// Who or what an observation is about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Subject {
    #[default]
    Nothing,
    Thread {
        pid: i32,
        tid: i32,
    },
    #[cfg_attr(
        not(target_os = "linux"),
        allow(dead_code, reason = "only the census sees one")
    )]
    Connection {
        pid: i32,
        remote: SocketAddr,
    },
    Named(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub observation: Observation,
    pub subject: Subject,
    /// What the subject does, as the rest of a sentence.
    pub doing: &'static str,
}

impl Finding {
    pub const IDLE: Self = Self::new(Observation::Idle, Subject::Nothing, "waits");

    pub const fn new(observation: Observation, subject: Subject, doing: &'static str) -> Self {
        Self {
            observation,
            subject,
            doing,
        }
    }

    pub const fn running(subject: Subject) -> Self {
        Self::new(Observation::Running, subject, "has been running")
    }

    #[cfg(target_os = "linux")]
    const fn lingering(subject: Subject) -> Self {
        let doing = "has been listening for more from outside";
        Self::new(Observation::Lingering, subject, doing)
    }

    /// Keeps whichever stands more in time's way; of two awaited answers, the later.
    pub fn merge(&mut self, other: Self) {
        if other.observation > self.observation {
            *self = other;
        }
    }
}

/// A preloaded thread that sleeps in a call with a real timeout.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RealWait {
    pub pid: i32,
    pub tid: i32,
    pub call: &'static str,
}

/// A thread of the advancer's process that is on the clock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LocalThread {
    pub tid: i32,
    /// It has told the clock that it waits.
    #[cfg_attr(
        target_os = "linux",
        allow(dead_code, reason = "the kernel knows better")
    )]
    pub waits: bool,
    /// A callback is due for it to dispatch.
    pub owes_dispatch: bool,
    pub spin_streak: Option<u32>,
}

#[derive(Clone, Copy)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct Sharing<'a> {
    pub page: &'a Page,
    pub directory: &'a Path,
    pub own_member: usize,
}

/// What one look covers.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct Scope<'a> {
    pub threads: &'a [LocalThread],
    pub sharing: Option<Sharing<'a>>,
    pub own_sockets: OwnSockets,
    /// Descriptors that the advancer's process has spoken for, and whether each awaits an answer.
    pub exchanges: &'a [(i32, bool)],
    /// The one descriptor that the advancer itself waits for, with a timeout.
    pub sole_descriptor: Option<i32>,
    pub manner: Manner,
    pub stall_limit_ns: i64,
    pub now_ns: i64,
    /// This is an advance's first look, so anything may have happened in this process.
    pub is_first: bool,
    /// The advancer has run its own code since the last look.
    pub advancer_ran: bool,
    /// Threads take turns at an interpreter lock, and sleep briefly while they queue for it.
    pub has_interpreter_lock: bool,
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn leads_to_timeline(_pid: i32, _sharing: Sharing<'_>) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
#[derive(Debug, Default)]
pub(crate) struct Census;

#[cfg(not(target_os = "linux"))]
impl Census {
    pub fn look(&mut self, scope: &Scope<'_>) -> Finding {
        let mut finding = Finding::IDLE;
        for thread in scope.threads.iter().filter(|t| !t.waits || t.owes_dispatch) {
            let subject = Subject::Thread {
                pid: std::process::id() as i32,
                tid: thread.tid,
            };
            finding.merge(match thread.spin_streak {
                Some(streak) => Finding::new(Observation::Spinning { streak }, subject, "spins"),
                None => Finding::running(subject),
            });
        }
        finding
    }

    pub fn take_real_waits(&mut self) -> Vec<RealWait> {
        Vec::new()
    }

    pub fn stirs(&self) -> u64 {
        0
    }
}
