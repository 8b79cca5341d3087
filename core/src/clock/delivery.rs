//! From a timer that has fired to its code running, on the right thread.

use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use tickline_model::time::next_tick_ns;

use super::scheduler::{Guard, Kind, Scheduler};
use super::state::State;
use super::threads::{Thread, current_key};
use super::timer::{Entry, Timer};
use crate::error::Result;
use crate::os;
use crate::queue::Due;

/// A token and its deadline, for the binding to run.
pub(super) type Token = (u64, i64);

impl State {
    /// Wakes a sleeper, or keeps a callback for the thread that will run it.
    #[inline]
    pub(super) fn release(&mut self, due: Due) {
        if !self.wake_sleeper(due) {
            self.due.push_back(due);
            self.wake_a_dispatcher();
        }
    }

    /// False if the timer is a callback, which is left as it is.
    #[inline]
    pub(super) fn wake_sleeper(&mut self, due: Due) -> bool {
        self.firings += 1;
        if !self
            .timeline
            .get_mut(due.id)
            .is_some_and(|entry| entry.is_sleeper())
        {
            return false;
        }
        match self.remove(due.id) {
            Some(Entry::Task(waker)) => self.to_wake.push(waker),
            Some(Entry::Thread(key)) => self.wake_thread(key),
            _ => {}
        }
        true
    }

    fn wake_a_dispatcher(&mut self) {
        let waiters = self.roster.iter().filter(|enrolled| enrolled.waits());
        let key = waiters
            .map(|enrolled| enrolled.thread.key())
            .find(|&key| self.runs_callbacks(key));
        if let Some(key) = key {
            self.wake_thread(key);
        }
    }

    #[inline]
    pub(super) fn runs_callbacks(&self, key: u64) -> bool {
        self.dispatcher
            .as_ref()
            .is_none_or(|thread| thread.key() == key || thread.has_exited())
    }

    /// The first callback that waits to be run and has not been cancelled.
    #[inline]
    pub(super) fn first_due(&mut self) -> Option<Due> {
        while let Some(&due) = self.due.front() {
            if self.timeline.get_mut(due.id).is_some() {
                return Some(due);
            }
            self.due.pop_front();
        }
        None
    }

    /// Takes the next callback that thread `key` should run.
    #[inline]
    pub(super) fn take_due(&mut self, key: u64) -> Option<Due> {
        self.first_due().filter(|_| self.runs_callbacks(key))?;
        self.due.pop_front()
    }

    /// Fires what is due, unless an advancer is there to do so one timer at a time.
    pub(super) fn release_overdue(&mut self) {
        let now_ns = self.timeline.now_ns();
        if self
            .timeline
            .peek()
            .is_none_or(|due| due.deadline_ns > now_ns)
            || self.is_being_advanced()
        {
            return;
        }
        // This thread may be unlocking in order to block, and a thread does not wake itself.
        let own = self.roster.get_mut(current_key());
        self.to_wake.extend(own.and_then(|own| own.waker()));
        while let Some(due) = self.timeline.pop_due(now_ns) {
            self.release(due);
        }
    }

    fn signal_due(&mut self) {
        let is_due = self.first_due().is_some() || self.lost.is_some();
        if std::mem::replace(&mut self.is_signalled, is_due) == is_due {
            return;
        }
        if is_due {
            self.signalled_at_ns = os::real_ns();
        }
        self.to_wake
            .extend(self.due_waker.clone().filter(|_| is_due));
        #[cfg(unix)]
        match &self.readiness {
            Some(readiness) if is_due => readiness.raise(),
            Some(readiness) => readiness.clear(),
            None => {}
        }
    }

    fn take_callbacks_for_this_thread(&mut self) {
        self.dispatcher = Some(Thread::current());
        self.enter_current_thread();
        (self.is_watched, self.is_signalled) = (true, false);
    }
}

impl Scheduler {
    /// Follows a now that is kept elsewhere, and walls that others may have changed.
    pub(super) fn catch_up(&self, state: &mut State) {
        if let Some(link) = &state.link {
            let version = link.page().walls.version();
            state.timeline.catch_up(link.now_ns());
            if std::mem::replace(&mut state.walls_version, version) != version {
                self.follow_walls(state);
            }
        } else if self.kind() == Kind::System {
            state.timeline.catch_up(os::system_now_ns());
            self.follow_system_date(state);
        } else if let Some(now_ns) = self.live_ns(os::real_ns) {
            state.timeline.catch_up(now_ns);
        }
    }

    /// Shows the state to real time, to other processes and to the event loop.
    pub(super) fn publish(&self, state: &mut State) {
        loop {
            state.release_overdue();
            let first = state
                .timeline
                .peek()
                .map(|due| (due.deadline_ns, due.class));
            if std::mem::replace(&mut state.published, first) == first {
                break;
            }
            // An advancer that left before seeing the new deadline shows on the next round.
            if let Some(link) = &state.link {
                link.publish(first);
                state.timeline.catch_up(link.now_ns());
            }
            self.alert_pump(state, first.map(|(deadline_ns, _)| deadline_ns));
        }
        if state.ran_at_real_speed {
            state
                .link
                .iter()
                .for_each(|link| link.page().header.ran_at_real_speed.store(1, SeqCst));
        }
        state.signal_due();
    }

    /// Runs a callback that has fired, or gives its token. Takes the lock in order to release it.
    #[inline]
    pub(super) fn deliver(&self, mut state: Guard<'_>, due: Due) -> Option<Token> {
        if let Some(Entry::Every(repeating)) = state.timeline.get_mut(due.id) {
            let mut repeating = repeating.take()?;
            let next_ns = next_tick_ns(
                due.deadline_ns,
                repeating.period_ns,
                state.timeline.now_ns(),
            );
            self.unlock(state);
            let token = run(&mut repeating.timer, due.deadline_ns);
            // Arming it only now keeps a slow callback from being re-entered.
            let mut state = self.lock();
            match (state.timeline.get_mut(due.id), next_ns) {
                (Some(entry), Some(next_ns)) => {
                    *entry = Entry::Every(Some(repeating));
                    state.timeline.arm(due.id, next_ns);
                }
                _ => drop(state.remove(due.id)),
            }
            self.unlock(state);
            return token;
        }
        let entry = state.timeline.remove(due.id);
        self.unlock(state);
        entry?.fire_once(due.deadline_ns)
    }

    /// Gives a token to the handler from [`Self::on_token`].
    pub(crate) fn run_token(&self, (token, deadline_ns): Token) {
        let handler = self.lock().on_token.clone();
        handler.expect("a binding that arms tokens sets their handler")(token, deadline_ns);
    }

    /// Runs the callbacks that are due. Those that they arm wait for the next call.
    ///
    /// Does nothing if another thread has taken the descriptor. Fails once the timeline is lost.
    pub fn dispatch(&self) -> Result<()> {
        let mut state = self.lock();
        state.release_overdue();
        let count = state.due.len();
        self.unlock(state);
        for _ in 0..count {
            let mut state = self.lock();
            let Some(due) = state.take_due(current_key()) else {
                break;
            };
            if let Some(token) = self.deliver(state, due) {
                self.run_token(token);
            }
        }
        let mut state = self.lock();
        // Raised again if anything is left, which an edge-triggered loop needs.
        state.is_signalled &= state.first_due().is_none();
        let result = state.check_not_lost();
        self.unlock(state);
        result
    }

    /// For a binding's own firing loop: the next due token and its deadline. Other callbacks that
    /// come before it are run on the way.
    pub fn take_due(&self) -> Result<Option<(u64, i64)>> {
        loop {
            let mut state = self.lock();
            state.release_overdue();
            let Some(due) = state.take_due(current_key()) else {
                let result = state.check_not_lost();
                self.unlock(state);
                return result.map(|()| None);
            };
            if let Some(token) = self.deliver(state, due) {
                return Ok(Some(token));
            }
        }
    }

    /// A descriptor that is readable while a callback is due or the timeline is lost. It belongs
    /// to the clock.
    ///
    /// From now on callbacks run only on the calling thread, and an advance from another thread
    /// waits for its [`Self::dispatch`].
    #[cfg(unix)]
    pub fn fd(&self) -> Result<std::os::fd::RawFd> {
        use std::os::fd::{AsFd, AsRawFd};
        let mut state = self.lock();
        self.guard_against_forks(&mut state);
        let readiness = state.readiness.take().map_or_else(os::Readiness::new, Ok);
        let readiness = readiness.map_err(crate::Error::os("make the clock's descriptor"))?;
        readiness.clear();
        let fd = state.readiness.insert(readiness).as_fd().as_raw_fd();
        state.take_callbacks_for_this_thread();
        self.unlock(state);
        Ok(fd)
    }

    /// Like `fd`, but wakes `waker` each time that there begins to be something to dispatch.
    /// `None` gives the callbacks back to any thread.
    pub fn set_due_waker(&self, waker: Option<Waker>) {
        let mut state = self.lock();
        match waker {
            Some(_) => state.take_callbacks_for_this_thread(),
            None => state.dispatcher = None,
        }
        let previous = std::mem::replace(&mut state.due_waker, waker);
        self.unlock(state);
        drop(previous);
    }
}

impl Entry {
    /// For a one-off timer that has been taken out, with the clock unlocked.
    #[inline(always)]
    pub(super) fn fire_once(self, deadline_ns: i64) -> Option<Token> {
        match self {
            // Each arm drops only its own kind, which spares a call to the whole destructor.
            Self::Once(Timer::Foreign(mut callback)) => callback.fire(deadline_ns),
            Self::Once(Timer::Call(mut callback)) => callback(deadline_ns),
            Self::Once(Timer::Token(token)) => return Some((token, deadline_ns)),
            Self::Task(waker) => waker.wake(),
            Self::Every(_) | Self::Thread(_) => {}
        }
        None
    }
}

#[inline]
fn run(timer: &mut Timer, deadline_ns: i64) -> Option<Token> {
    match timer {
        Timer::Token(token) => return Some((*token, deadline_ns)),
        Timer::Call(callback) => callback(deadline_ns),
        Timer::Foreign(callback) => callback.fire(deadline_ns),
    }
    None
}
