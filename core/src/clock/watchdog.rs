//! Says so when everything waits on a virtual clock that nobody advances.
//!
//! One thread watches all such clocks, and ends when there are none.

use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;

use super::observe::{Observer, Own};
use super::scheduler::{Inner, Kind, Scheduler};
use super::state::State;
use crate::driver::{Manner, Observation};
use crate::error::NoticeKind;
use crate::os;

const ROUND: Duration = Duration::from_millis(100);

struct Watch {
    clock: Weak<Inner>,
    /// Now, firings and thread activity as last seen, and the real time since which they have stood.
    seen: ((i64, u64, u64), i64),
}

/// A forked child makes its own, since the parent's may be locked by a thread that it lacks.
static INBOX: ArcSwapOption<Inbox> = ArcSwapOption::const_empty();

struct Inbox {
    forks: u32,
    /// Clocks that the thread has yet to pick up, and whether it is running.
    state: Mutex<(Vec<Weak<Inner>>, bool)>,
}

impl Scheduler {
    #[inline]
    pub(super) fn put_under_watchdog(&self, state: &mut State) {
        if !state.is_under_watchdog && !state.roles.is_skipping() && self.kind() == Kind::Virtual {
            state.is_under_watchdog = true;
            self.guard_against_forks(state);
            hand_to_watchdog(Arc::downgrade(&self.inner));
        }
    }

    /// False once the clock needs no more watching.
    fn look_in_on(&self, watch: &mut Watch) -> bool {
        let mut state = self.lock();
        let owner = &self.inner.owner;
        let owner_waits = state
            .roster
            .get_mut(owner.key())
            .is_some_and(|enrolled| enrolled.waits());
        let has_waiter = state.sleepers > 0 || (owner_waits && state.link.is_none());
        if !has_waiter && state.link.is_none() || self.follows_real_time(&state) {
            state.is_under_watchdog = false;
            return false;
        }
        let (marks, real_ns) = (
            (state.timeline.now_ns(), state.firings, state.activity),
            os::real_ns(),
        );
        let has_timer = has_waiter
            || state
                .link
                .as_ref()
                .is_some_and(|link| link.next(marks.0).is_some());
        if marks != watch.seen.0 || !has_timer || state.is_being_advanced() {
            watch.seen = (marks, real_ns);
        }
        if real_ns - watch.seen.1 < state.stall_limit_ns {
            return true;
        }
        watch.seen.1 = real_ns;
        // An owner that is busy may yet advance.
        let mut observer = Observer::new(0, Manner::Sync, state.own_sockets);
        let finding = observer.observe(self, &mut state, Own::Idle);
        if finding.observation != Observation::Idle || !(owner_waits || owner.is_at_rest()) {
            return true;
        }
        let message = state.word_notice(NoticeKind::Unattended, &finding);
        state.was_told_unattended = true;
        drop(state);
        self.notify(NoticeKind::Unattended, message);
        // `is_under_watchdog` stays set, so that the owner is told only once, until it waits anew.
        false
    }
}

#[cold]
fn hand_to_watchdog(clock: Weak<Inner>) {
    let forks = os::fork_count();
    // Two threads that race here each start a watchdog, which is harmless.
    let known = INBOX.load_full().filter(|inbox| inbox.forks == forks);
    let inbox = known.unwrap_or_else(|| {
        let state = Mutex::default();
        let inbox = Arc::new(Inbox { forks, state });
        INBOX.store(Some(inbox.clone()));
        inbox
    });
    let (clocks, is_running) = &mut *inbox.state.lock();
    if clocks.len() == clocks.capacity() {
        clocks.retain(|clock| clock.strong_count() > 0);
    }
    clocks.push(clock);
    if !*is_running {
        let own = inbox.clone();
        *is_running = os::spawn("tickline-watch", move || watch_all(&own)).is_ok();
    }
}

fn watch_all(inbox: &Inbox) {
    let mut watches: Vec<Watch> = Vec::new();
    loop {
        os::sleep(ROUND);
        let mut inbox = inbox.state.lock();
        watches.extend(inbox.0.drain(..).map(|clock| Watch {
            clock,
            seen: ((0, 0, 0), os::real_ns()),
        }));
        if watches.is_empty() {
            inbox.1 = false;
            return;
        }
        drop(inbox);
        watches.retain_mut(|watch| {
            watch
                .clock
                .upgrade()
                .is_some_and(|inner| Scheduler::unkept(inner).look_in_on(watch))
        });
    }
}
