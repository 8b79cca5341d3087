//! Lets woken threads run one at a time, in the order that they were woken.
//!
//! A thread has the turn from the end of one wait to the start of its next. The first in line
//! takes the turn away from one that blocks on something else, or that computes for long, so that
//! a program which needs two threads at once still goes on.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::observe::InterpreterLock;
use super::scheduler::Scheduler;
use super::state::State;
use super::threads::{Thread, current_key, new_key};
use crate::os;

/// How long a thread may compute, or wait for a lock of its own, while another waits for the turn.
const LONGEST_TURN_NS: i64 = 50_000_000;
/// Most turns end sooner than this, with no need to ask the kernel.
const BRIEF_TURN_NS: i64 = 100_000;

#[derive(Debug, Default)]
pub(super) struct Turns {
    pub are_taken: bool,
    /// The keys of threads that wait for the turn, and of places kept for threads yet to start.
    line: VecDeque<u64>,
    /// The same keys, so that the line is never searched for one that is not in it.
    in_line: BTreeSet<u64>,
    /// Those that have the turn. There are several only while one of them is advancing.
    holders: Vec<u64>,
    /// The one waiting thread that looks in now and then while others run, in case they block on
    /// something else. The rest have no need to wake, since the last to wait does the skipping.
    pub standby: Option<u64>,
}

impl Turns {
    /// In a forked child.
    pub fn forget_others(&mut self) {
        self.line.clear();
        self.in_line.clear();
        self.holders.retain(|&key| key == current_key());
        self.standby.take_if(|key| *key != current_key());
    }
}

impl State {
    #[inline]
    pub(super) fn line_up(&mut self, key: u64) {
        if self.turns.are_taken && self.turns.in_line.insert(key) {
            self.turns.line.push_back(key);
        }
    }

    /// Takes `key` out of the line, and its turn away.
    #[inline]
    pub(super) fn end_turn(&mut self, key: u64) {
        let turns = &mut self.turns;
        if !turns.are_taken {
            return;
        }
        turns.holders.retain(|&holder| holder != key);
        if turns.in_line.remove(&key) {
            let place = turns.line.iter().position(|&other| other == key);
            place.and_then(|place| turns.line.remove(place));
        }
        if let Some(first) = turns.line.front().and_then(|&key| self.roster.get(key)) {
            self.to_wake.push(first.thread.parker().clone().into());
        }
    }

    fn give_turn(&mut self, thread: &Thread) {
        self.end_turn(thread.key());
        self.roster.enter(thread);
        self.turns.holders.push(thread.key());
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
        // An advancer is there to let the others run.
        let holders = self.turns.holders.iter().copied();
        holders
            .filter(|&key| key != besides && !self.roles.is_explicit_advancer(key))
            .find_map(|key| Some(self.roster.get(key)?.thread.clone()))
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
        let turns = &mut state.turns;
        if let Some(place) = turns.line.iter_mut().rfind(|key| **key == self.key) {
            *place = thread.key();
            turns.in_line.remove(&self.key);
            turns.in_line.insert(thread.key());
        }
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
        state.give_turn(&Thread::current());
        state.activity += 1;
        self.unlock(state);
    }

    /// Ends the taking of turns, and has every waiting thread look again at what it waits for.
    pub fn release_threads(&self) {
        let mut state = self.lock();
        state.turns = Turns::default();
        let others = state.roster.iter().map(|enrolled| &enrolled.thread);
        let others = others.filter(|thread| thread.key() != current_key());
        for thread in others.cloned().collect::<Vec<_>>() {
            state.wake_thread(thread.key());
            thread.parker().unpark();
        }
        state.wake_thread(current_key());
        let is_private = state.link.is_none();
        self.unlock(state);
        // It has descriptors open on each thread, and a program may keep the clock for long.
        if is_private && let Some(mut census) = self.inner.census.try_lock() {
            *census = None;
        }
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
                let ended = ended.holder.key();
                state.turns.holders.retain(|&holder| holder != ended);
            }
            let Some(holder) = state.turn_holder(key) else {
                state.give_turn(thread);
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
