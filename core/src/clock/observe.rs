//! Gathers the one observation that the driver decides on.

use super::lock::MutexGuard;
use super::scheduler::{Guard, Scheduler};
use super::state::State;
use crate::census::{Finding, LocalThread, OwnSockets, Scope, Subject};
use crate::driver::{Manner, Observation};
use crate::error::NoticeKind;
use crate::os;

/// How long an event loop may seem blocked before its timers are left to fire late. A runtime's
/// main thread often waits a moment for its collector or its compiler, which are not on the clock.
const DISPATCH_PATIENCE_NS: i64 = 500_000_000;

/// For this many looks after a thread was seen running, it is named in place of vaguer work.
const LOOKS_TO_BLAME: u32 = 16;

/// What an advancer knows about its own work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Own<'a> {
    /// It has nothing left to run.
    #[default]
    Idle,
    /// This is still running, as a thread on the clock would be.
    Running(&'a str),
    /// This is due from outside the timeline.
    Awaiting(&'a str),
}

/// Runs its argument with the calling thread's interpreter lock released, so that the threads
/// which queue for that lock can be seen to run.
pub type InterpreterLock = fn(&mut (dyn FnMut() + Send));

pub(super) const NO_INTERPRETER_LOCK: InterpreterLock = |work| work();

/// What one advance remembers between its observations.
#[derive(Debug)]
pub(super) struct Observer {
    thread: u64,
    manner: Manner,
    pub own_sockets: OwnSockets,
    pub sole_descriptor: Option<i32>,
    pub interpreter_lock: InterpreterLock,
    /// The advancer has run code of its own since the census last looked.
    pub has_run: bool,
    /// The census's count of stirrings when the advancer last settled. `None` before any look.
    stirs: Option<u64>,
    awaiting_since_ns: Option<i64>,
    /// The thread that was last seen running, and how many looks ago.
    runner: Option<Box<(Finding, u32)>>,
}

#[cfg(all(target_os = "linux", feature = "tokio"))]
impl Scheduler {
    /// Whether the census counts child `pid`, or one that it leads to.
    pub(crate) fn is_on_timeline(&self, pid: i32) -> bool {
        use crate::census::{leads_to_timeline, may_join};
        let link = self.lock().link.clone();
        link.is_some_and(|link| {
            may_join(pid, link.sharing()) || leads_to_timeline(pid, link.sharing())
        })
    }
}

impl Observer {
    pub fn new(thread: u64, manner: Manner, own_sockets: OwnSockets) -> Self {
        Self {
            thread,
            manner,
            own_sockets,
            sole_descriptor: None,
            interpreter_lock: NO_INTERPRETER_LOCK,
            has_run: true,
            stirs: None,
            awaiting_since_ns: None,
            runner: None,
        }
    }

    /// Whether there is nothing to look at but the advancer, which is the common case.
    #[inline(always)]
    pub fn is_alone(&self, state: &State) -> bool {
        state.claims.is_empty()
            && state.roster.waking().is_none()
            && self.awaiting_since_ns.is_none()
            && !self.needs_census(state)
    }

    #[inline(always)]
    fn needs_census(&self, state: &State) -> bool {
        state.link.is_some()
            || !matches!(
                self.own_sockets,
                OwnSockets::Default | OwnSockets::AllBesideOtherThreads
            )
            || state.roster.doubtful(self.thread).next().is_some()
    }

    /// Releases the lock while the kernel is asked.
    pub fn observe(
        &mut self,
        scheduler: &Scheduler,
        state: &mut Guard<'_>,
        own: Own<'_>,
    ) -> Finding {
        let finding = self.look(scheduler, state, own);
        self.blame(finding)
    }

    /// A look ends at the first thing that runs. A moment's work of the advancer's own must not
    /// take the blame for a thread that has run all along.
    fn blame(&mut self, finding: Finding) -> Finding {
        match (
            finding.observation,
            &finding.subject,
            self.runner.as_deref_mut(),
        ) {
            (Observation::Running, Subject::Thread { .. }, _) => {
                self.runner = Some(Box::new((finding.clone(), 0)));
            }
            (Observation::Running, _, Some((runner, looks))) if *looks < LOOKS_TO_BLAME => {
                *looks += 1;
                return runner.clone();
            }
            _ => self.runner = None,
        }
        finding
    }

    fn look(&mut self, scheduler: &Scheduler, state: &mut Guard<'_>, own: Own<'_>) -> Finding {
        let mut finding = self.own_finding(own);
        finding.merge(state.strongest_claim(self.thread));
        if let Some(thread) = state.roster.waking() {
            let (pid, tid) = (std::process::id() as i32, thread.tid());
            finding.merge(Finding::running(Subject::Thread { pid, tid }));
        }
        if self.awaits_dispatch(state) {
            finding.merge(Finding::running(Subject::Named("the event loop".into())));
        }
        if state.has_others_in_line(self.thread) {
            finding.merge(Finding::running(Subject::Named(
                "a thread on the clock".into(),
            )));
        }
        if finding.observation >= Observation::Running || !self.needs_census(state) {
            return finding;
        }
        let (threads, link, activity) = (
            self.local_threads(state),
            state.link.clone(),
            state.activity,
        );
        let exchanges: Vec<_> = state
            .exchanges
            .iter()
            .map(|(&fd, &asked)| (fd, asked))
            .collect();
        let scope = Scope {
            exchanges: &exchanges,
            threads: &threads,
            sharing: link.as_ref().map(|link| link.sharing()),
            own_sockets: match self.own_sockets {
                OwnSockets::AllBesideOtherThreads => {
                    let mut others = state.roster.doubtful(self.thread);
                    match link.is_some() || others.any(|other| other.may_await_a_socket()) {
                        true => OwnSockets::All,
                        false => OwnSockets::Default,
                    }
                }
                sockets => sockets,
            },
            sole_descriptor: self.sole_descriptor,
            manner: self.manner,
            stall_limit_ns: state.stall_limit_ns,
            now_ns: state.timeline.now_ns(),
            is_first: self.stirs.is_none(),
            advancer_ran: std::mem::take(&mut self.has_run),
            has_interpreter_lock: state.has_interpreter_lock,
        };
        let (mut found, mut stirs, mut real_waits) = (Finding::IDLE, 0, Vec::new());
        MutexGuard::unlocked(state, || {
            (self.interpreter_lock)(&mut || {
                let mut census = scheduler.inner.census.lock();
                let census = census.get_or_insert_default();
                (found, stirs) = (census.look(&scope), census.stirs());
                real_waits = census.take_real_waits();
            });
        });
        for wait in real_waits {
            let message = state.word_real_wait(wait);
            MutexGuard::unlocked(state, || scheduler.notify(NoticeKind::RealWait, message));
        }
        finding.merge(found);
        if link.is_some_and(|link| link.tell_of_walls()) {
            let subject = Subject::Named("a process that changes the walls".into());
            finding.merge(Finding::running(subject));
        }
        state.roster.forget_gone();
        if state.is_watched {
            scheduler.catch_up(state);
        }
        if state.activity != activity {
            finding.merge(Finding::running(Subject::Named(
                "a thread on the clock".into(),
            )));
        }
        // What ran may have sent the advancer something after it settled. It must settle again
        // after a look that found everything asleep.
        let is_quiet = finding.observation <= Observation::Lingering;
        let settled_stirs = self.stirs.replace(if is_quiet { stirs } else { u64::MAX });
        if is_quiet && self.manner == Manner::Async && settled_stirs != Some(stirs) {
            let subject = Subject::Named("this process, with those that it talks to,".into());
            return Finding::new(Observation::Stirred, subject, "has been busy");
        }
        finding
    }

    /// Whether another thread has just been given a callback to dispatch.
    fn awaits_dispatch(&self, state: &mut State) -> bool {
        !state.runs_callbacks(self.thread)
            && state.first_due().is_some()
            && os::real_ns() - state.signalled_at_ns
                < DISPATCH_PATIENCE_NS.min(state.stall_limit_ns / 2)
    }

    fn own_finding(&mut self, own: Own<'_>) -> Finding {
        let since_ns = self.awaiting_since_ns.take();
        match own {
            Own::Idle => Finding::IDLE,
            Own::Running(what) => Finding::running(Subject::Named(what.into())),
            Own::Awaiting(what) => {
                let since_ns = *self
                    .awaiting_since_ns
                    .insert(since_ns.unwrap_or_else(os::real_ns));
                Finding::new(
                    Observation::Awaiting { since_ns },
                    Subject::Named(what.into()),
                    "has been awaited",
                )
            }
        }
    }

    fn local_threads(&self, state: &mut State) -> Vec<LocalThread> {
        let is_due = state.first_due().is_some();
        let dispatcher = state
            .dispatcher
            .as_ref()
            .filter(|_| is_due)
            .map(|thread| thread.key());
        let now_ns = state.timeline.now_ns();
        let describe = |enrolled: &super::roster::Enrolled| LocalThread {
            tid: enrolled.thread.tid(),
            waits: enrolled.waits()
                || enrolled.thread.has_exited()
                || state
                    .dispatcher
                    .as_ref()
                    .is_some_and(|d| d.key() == enrolled.thread.key()),
            owes_dispatch: dispatcher == Some(enrolled.thread.key()),
            spin_streak: enrolled
                .spin
                .filter(|spin| spin.0 == now_ns)
                .map(|spin| spin.1),
        };
        state.roster.doubtful(self.thread).map(describe).collect()
    }
}
