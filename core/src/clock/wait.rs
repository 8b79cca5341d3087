//! A thread's blocking wait on a clock. It runs due callbacks meanwhile, and skips if skip is on.

use std::task::Waker;
use std::time::Duration;

use tickline_model::time::Class;

use super::advance::{Advance, STANDBY, Step};
use super::now::forget_reads;
use super::observe::{InterpreterLock, NO_INTERPRETER_LOCK};
use super::role::Part;
use super::roster::Posture;
use super::scheduler::Scheduler;
use super::state::State;
use super::threads::Thread;
use super::timer::{Entry, When};
use crate::census::OwnSockets;
use crate::driver::{Goal, Manner};
use crate::error::{Error, Result};
use crate::event::TimerId;
use crate::timeline::checked_time;

/// What a thread waits for besides its deadline, and how it blocks.
///
/// The defaults wait for nothing else. A blocker with no waker must block on the thread's parker,
/// and whoever ends its wait must call [`Scheduler::wake_thread`].
pub trait Blocker {
    /// Whether the wait should end. It is asked before each block and each step of skipping.
    fn is_over(&mut self) -> bool {
        false
    }

    /// What interrupts `block`, for a blocker that waits in the kernel for something else too.
    fn waker(&self) -> Option<Waker> {
        None
    }

    /// Blocks in real time, for at most `limit`. It may return early.
    fn block(&mut self, thread: &Thread, limit: Option<Duration>) {
        match limit {
            Some(Duration::ZERO) => crate::os::sleep(Duration::ZERO),
            limit => thread.parker().park(limit),
        }
    }

    /// For a thread that waits while it holds an interpreter's lock.
    fn interpreter_lock(&self) -> InterpreterLock {
        NO_INTERPRETER_LOCK
    }

    /// Whether it waits on sockets, which may show that an outside answer is due.
    fn watches_sockets(&self) -> bool {
        false
    }

    /// The descriptor that it waits on, if there is only one.
    fn sole_descriptor(&self) -> Option<i32> {
        None
    }

    /// False for an event loop's wait, if the loop's main task has not run since its last.
    fn wakes_main_task(&self) -> bool {
        true
    }
}

impl Blocker for () {}

/// Why a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waited {
    /// Its deadline came.
    Elapsed,
    /// Its blocker said that it was over.
    Over,
}

/// Undoes a wait however it ends, a panic in a callback included.
struct Waiting<'a> {
    scheduler: &'a Scheduler,
    thread: &'a Thread,
    timer: Option<TimerId>,
    skipper: Option<Advance>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut state = self.scheduler.lock();
        self.timer.and_then(|id| state.remove(id));
        self.thread.parker().set_herald(None);
        let own = state.roster.enter(self.thread);
        (own.spin, own.is_waking) = (None, false);
        state.roster.set_posture(self.thread.key(), Posture::Awake);
        state.activity += 1;
        if state
            .turns
            .standby
            .take_if(|key| *key == self.thread.key())
            .is_some()
        {
            state.hand_over();
        }
        self.scheduler.unlock(state);
        forget_reads();
    }
}

impl Scheduler {
    /// Blocks the calling thread until now reaches `deadline_ns`. Fails if the timeline is lost.
    pub fn sleep_until_blocking(&self, deadline_ns: i64) -> Result<()> {
        self.wait(Some(deadline_ns), &mut ()).map(drop)
    }

    /// Blocks the calling thread until `deadline_ns`, or until `blocker` says that the wait is over.
    pub fn wait(&self, deadline_ns: Option<i64>, blocker: &mut dyn Blocker) -> Result<Waited> {
        let deadline_ns = deadline_ns
            .map(|deadline_ns| checked_time(deadline_ns.into()))
            .transpose()?;
        self.wait_for(deadline_ns.map(When::At), blocker)
    }

    pub(super) fn wait_for(&self, when: Option<When>, blocker: &mut dyn Blocker) -> Result<Waited> {
        let thread = Thread::current();
        let mut state = self.lock();
        state.check_can_arm()?;
        if when.is_some_and(|when| self.has_come(&state, when)) {
            drop(state);
            self.dispatch()?;
            return Ok(if blocker.is_over() {
                Waited::Over
            } else {
                Waited::Elapsed
            });
        }
        if when.is_some()
            && state.roles.is_explicit_advancer(thread.key())
            && !state.roles.waits_skip
        {
            return Err(Error::Stalled(
                "this thread cannot sleep on the clock while it is advancing it: nothing could wake it\nhelp: arm a timer instead".into(),
            ));
        }
        state.enter_current_thread();
        if thread.key() == self.inner.owner.key() {
            if blocker.wakes_main_task() {
                state.waiters_driver.main_task_waits_anew();
            }
            state.is_under_watchdog &= !std::mem::take(&mut state.was_told_unattended);
            self.put_under_watchdog(&mut state);
        }
        if let Some(link) = &state.link {
            let herald = std::sync::Arc::downgrade(link);
            thread.parker().set_herald(Some((herald, thread.tid())));
        }
        let takes_turns = state.turns.are_taken;
        let timer = when.map(|when| {
            self.insert(
                &mut state,
                when,
                Class::Ordinary,
                Entry::Thread(thread.key()),
            )
        });
        self.unlock(state);
        let waiting = Waiting {
            scheduler: self,
            thread: &thread,
            timer,
            skipper: None,
        };
        let waited = waiting.run(blocker);
        if takes_turns {
            self.await_turn(&thread, blocker.interpreter_lock());
        }
        waited
    }

    /// Keeps a shared clock skipping while its threads are blocked on other things.
    pub(super) fn skip_in_background(&self, state: &mut State) -> Result<()> {
        let Some(link) = state
            .link
            .as_ref()
            .filter(|_| state.roles.waits_skip && !state.skips_in_background)
        else {
            return Ok(());
        };
        let (scheduler, link) = (
            Self::unkept(self.inner.clone()),
            std::sync::Arc::downgrade(link),
        );
        crate::os::spawn("tickline-skip", move || scheduler.skip_while_linked(&link))?;
        state.skips_in_background = true;
        Ok(())
    }

    fn skip_while_linked(&self, link: &std::sync::Weak<crate::shared::Link>) {
        let mut skipper = None;
        loop {
            let mut state = self.lock();
            if !state
                .link
                .as_ref()
                .is_some_and(|current| std::ptr::eq(&raw const **current, link.as_ptr()))
            {
                return;
            }
            if skipper.is_none() {
                skipper = self
                    .begin_as(&mut state, Goal::Skip, Manner::Sync, Part::Background)
                    .ok();
            }
            state.skips_in_background = state.roles.waits_skip && state.lost.is_none();
            let goes_on = state.skips_in_background;
            drop(state);
            match skipper.as_mut().filter(|_| goes_on).map(Advance::step) {
                Some(Ok(Step::Wait(pause))) => crate::os::sleep(pause),
                Some(_) => {}
                None => return,
            }
        }
    }
}

impl Waiting<'_> {
    fn run(mut self, blocker: &mut dyn Blocker) -> Result<Waited> {
        let (scheduler, key, waker) = (self.scheduler, self.thread.key(), blocker.waker());
        let manner = if waker.is_some() {
            Manner::Async
        } else {
            Manner::Sync
        };
        let mut owes_a_look = false;
        loop {
            if blocker.is_over() {
                return Ok(Waited::Over);
            }
            let mut state = scheduler.lock();
            state.check_not_lost()?;
            state.roster.enter(self.thread).is_waking = false;
            if let Some(due) = state.take_due(key) {
                state.wake_thread(key);
                scheduler
                    .deliver(state, due)
                    .into_iter()
                    .for_each(|token| scheduler.run_token(token));
                continue;
            }
            if self
                .timer
                .take_if(|id| state.timeline.get_mut(*id).is_none())
                .is_some()
            {
                return Ok(Waited::Elapsed);
            }
            let own = state.roster.enter(self.thread);
            if std::mem::take(&mut own.is_woken) {
                continue;
            }
            if !own.waits() {
                let on_sockets = blocker.watches_sockets();
                let blocked = |waker| Posture::Blocked { waker, on_sockets };
                let posture = waker.clone().map_or(Posture::Parked, blocked);
                state.roster.set_posture(key, posture);
                state.activity += 1;
                state.end_turn(key);
            }
            let skips = state.roles.waits_skip;
            if skips && !owes_a_look && state.others_take_turns(key) {
                owes_a_look = *state.turns.standby.get_or_insert(key) == key;
                scheduler.unlock(state);
                self.skipper = None;
                blocker.block(self.thread, owes_a_look.then_some(STANDBY));
                continue;
            }
            state.turns.standby.take_if(|standby| *standby == key);
            if skips && self.skipper.is_none() {
                let skipper = scheduler.begin_as(&mut state, Goal::Skip, manner, Part::Waiter)?;
                let skipper = self.skipper.insert(skipper);
                skipper.set_interpreter_lock(blocker.interpreter_lock());
                if blocker.watches_sockets() {
                    skipper.watch_sockets(OwnSockets::All);
                    skipper.set_sole_descriptor(self.timer.and(blocker.sole_descriptor()));
                }
            }
            scheduler.unlock(state);
            self.skipper.take_if(|_| !skips);
            let Some(skipper) = &mut self.skipper else {
                blocker.block(self.thread, None);
                continue;
            };
            match skipper.step()? {
                Step::Fire { token, deadline_ns } => scheduler.run_token((token, deadline_ns)),
                Step::Wait(_) if std::mem::take(&mut owes_a_look) => {}
                Step::Wait(pause) => {
                    blocker.block(self.thread, skipper.is_driving().then_some(pause))
                }
                Step::Settle | Step::Check | Step::Done => {}
            }
        }
    }
}
