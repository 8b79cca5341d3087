//! Lets woken threads run one at a time, in the order that they were woken.
//!
//! A thread has the turn from the end of one wait to the start of its next. The first in line
//! takes the turn away from one that blocks on something else, or that computes for long, so that
//! a program which needs two threads at once still goes on.

use std::collections::VecDeque;
use std::time::Duration;

use super::observe::InterpreterLock;
use super::scheduler::Scheduler;
use super::state::State;
use super::threads::{Thread, new_key};
use crate::os;

/// How long a thread may compute, or wait for a lock of its own, while another waits for the turn.
const LONGEST_TURN_NS: i64 = 50_000_000;
/// Most turns end sooner than this, with no need to ask the kernel.
const BRIEF_TURN_NS: i64 = 100_000;

#[derive(Debug, Default)]
pub(super) struct Turns {
    pub are_taken: bool,
    /// The keys of threads that wait for the turn, and of places kept for threads yet to start.
    pub line: VecDeque<u64>,
    /// The one waiting thread that looks in now and then while others run, in case they block on
    /// something else. The rest have no need to wake, since the last to wait does the skipping.
    pub standby: Option<u64>,
}

impl State {
    #[inline]
    pub(super) fn line_up(&mut self, key: u64) {
        if self.turns.are_taken && !self.turns.line.contains(&key) {
            self.turns.line.push_back(key);
        }
    }

    /// Takes `key` out of the line, and its turn away.
    #[inline]
    pub(super) fn end_turn(&mut self, key: u64) {
        if !self.turns.are_taken {
            return;
        }
        if let Some(enrolled) = self.roster.get_mut(key) {
            enrolled.has_turn = false;
        }
        self.turns.line.retain(|&other| other != key);
        let first = self.turns.line.front();
        if let Some(first) = first.and_then(|&first| self.roster.get_mut(first)) {
            self.to_wake.push(first.thread.parker().clone().into());
        }
    }

    /// Whether a thread other than `key` has the turn or waits for it.
    #[inline]
    pub(super) fn others_take_turns(&self, key: u64) -> bool {
        self.turns.are_taken && (self.has_others_in_line(key) || self.turn_holder(key).is_some())
    }

    #[inline]
    pub(super) fn has_others_in_line(&self, key: u64) -> bool {
        self.turns.line.iter().any(|&other| other != key)
    }

    fn turn_holder(&self, besides: u64) -> Option<Thread> {
        let holders = self.roster.threads.iter().filter(|other| other.has_turn);
        let mut holders = holders.map(|holder| &holder.thread);
        // An advancer is there to let the others run.
        holders
            .find(|holder| {
                holder.key() != besides && !self.roles.is_explicit_advancer(holder.key())
            })
            .cloned()
    }
}

/// What the first in line has seen of the thread that has the turn.
struct Vigil {
    holder: Thread,
    since_ns: i64,
    /// Its processor time when first read, and when last read.
    #[cfg(target_os = "linux")]
    cpu_ns: Option<(i64, i64)>,
}

impl Vigil {
    fn new(holder: Thread) -> Self {
        Self {
            holder,
            since_ns: os::real_ns(),
            #[cfg(target_os = "linux")]
            cpu_ns: None,
        }
    }

    /// Goes by processor time, so that a loaded machine does not change the order.
    #[cfg(target_os = "linux")]
    fn has_lost_turn(&mut self) -> bool {
        let real_ns = os::real_ns();
        if self.cpu_ns.is_none() && real_ns - self.since_ns < BRIEF_TURN_NS {
            return false;
        }
        let Some(cpu_ns) = os::procfs::thread_cpu_ns(self.holder.tid()) else {
            return true;
        };
        let (first_ns, last_ns) = self.cpu_ns.get_or_insert((cpu_ns, cpu_ns));
        let mut sleeper = crate::census::Sleeper::new(self.holder.tid());
        if std::mem::replace(last_ns, cpu_ns) != cpu_ns || !sleeper.is_asleep() {
            self.since_ns = real_ns;
            return cpu_ns - *first_ns >= LONGEST_TURN_NS;
        }
        !sleeper.waits_for_a_lock() || real_ns - self.since_ns >= LONGEST_TURN_NS
    }

    #[cfg(not(target_os = "linux"))]
    fn has_lost_turn(&mut self) -> bool {
        self.holder.has_exited()
            || os::real_ns() - self.since_ns >= LONGEST_TURN_NS.max(BRIEF_TURN_NS)
    }
}

/// A place in line, kept for a thread that has yet to start.
#[derive(Debug)]
pub struct KeptTurn {
    scheduler: Scheduler,
    key: u64,
}

impl KeptTurn {
    /// Puts the calling thread on the clock in this place, and blocks until its turn.
    pub fn take(self, lock: InterpreterLock) {
        let (scheduler, thread) = (self.scheduler.clone(), Thread::current());
        let mut state = scheduler.lock();
        state.enter_current_thread();
        state.end_turn(thread.key());
        let place = state.turns.line.iter_mut().find(|key| **key == self.key);
        place.into_iter().for_each(|key| *key = thread.key());
        scheduler.unlock(state);
        drop(self);
        scheduler.await_turn(&thread, lock);
    }
}

impl Drop for KeptTurn {
    fn drop(&mut self) {
        let mut state = self.scheduler.lock();
        state.end_turn(self.key);
        self.scheduler.unlock(state);
    }
}

impl Scheduler {
    /// From now on, threads that a wait releases run one at a time, in the order of their waking.
    /// The calling thread is put on the clock, and has the turn.
    pub fn take_turns(&self) {
        let mut state = self.lock();
        state.turns.are_taken = true;
        state.roster.enter(&Thread::current()).has_turn = true;
        state.activity += 1;
    }

    /// Ends the taking of turns, and has every waiting thread look again at what it waits for.
    pub fn release_threads(&self) {
        let mut state = self.lock();
        state.turns = Turns::default();
        for index in 0..state.roster.threads.len() {
            let enrolled = &mut state.roster.threads[index];
            enrolled.has_turn = false;
            let thread = enrolled.thread.clone();
            state.wake_thread(thread.key());
            thread.parker().unpark();
        }
        self.unlock(state);
    }

    /// Keeps the next place in line for a thread that is about to be started.
    pub fn keep_turn(&self) -> KeptTurn {
        let (scheduler, key) = (self.clone(), new_key());
        self.lock().line_up(key);
        KeptTurn { scheduler, key }
    }

    /// Lets the threads that are in line run before the calling one goes on.
    pub fn pass_turn(&self, lock: InterpreterLock) {
        if !self.lock().turns.line.is_empty() {
            self.keep_turn().take(lock);
        }
    }

    #[inline]
    pub(super) fn await_turn(&self, thread: &Thread, lock: InterpreterLock) {
        let (key, mut vigil) = (thread.key(), None::<Vigil>);
        let mut has_lost_turn = false;
        loop {
            let mut state = self.lock();
            if !state.turns.are_taken {
                return;
            }
            state.line_up(key);
            if state.turns.line.front() != Some(&key) {
                drop(state);
                lock(&mut || thread.parker().park(None));
                continue;
            }
            if let Some(ended) = vigil.take_if(|_| std::mem::take(&mut has_lost_turn)) {
                let holder = state.roster.get_mut(ended.holder.key());
                holder
                    .into_iter()
                    .for_each(|holder| holder.has_turn = false);
            }
            let Some(holder) = state.turn_holder(key) else {
                state.end_turn(key);
                state.roster.enter(thread).has_turn = true;
                return self.unlock(state);
            };
            // An advancer in another process cannot see the line, so it must see this thread run.
            let must_run = state.link.is_some();
            drop(state);
            vigil.take_if(|vigil| vigil.holder.key() != holder.key());
            let vigil = vigil.get_or_insert_with(|| Vigil::new(holder));
            lock(&mut || {
                match must_run {
                    true => os::sleep(Duration::ZERO),
                    false => thread
                        .parker()
                        .park(Some(Duration::from_nanos(BRIEF_TURN_NS as u64))),
                }
                has_lost_turn = vigil.has_lost_turn();
            });
        }
    }
}
