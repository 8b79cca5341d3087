//! The threads of this process that are on a clock.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};

use parking_lot::Mutex;

use super::roster::Posture;
use super::scheduler::Scheduler;
use super::state::State;
use crate::os::{self, Parker};

/// A thread, as clocks know it.
#[derive(Clone, Debug)]
pub struct Thread(Arc<Record>);

#[derive(Debug)]
struct Record {
    key: u64,
    tid: AtomicI32,
    name: Mutex<Option<String>>,
    parker: Arc<Parker>,
    has_exited: AtomicBool,
    /// It was put on the clock by another thread, so it will not say when it exits.
    is_guest: bool,
}

struct Current(Thread);

impl Drop for Current {
    fn drop(&mut self) {
        self.0.0.has_exited.store(true, SeqCst);
    }
}

thread_local! {
    static KEY: Cell<u64> = const { Cell::new(0) };
    static CURRENT: RefCell<Option<Current>> = const { RefCell::new(None) };
}

/// Names the calling thread, and is never reused.
#[inline]
pub(super) fn current_key() -> u64 {
    if KEY.get() == 0 {
        KEY.set(new_key());
    }
    KEY.get()
}

pub(super) fn new_key() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

impl Thread {
    /// The calling thread.
    pub fn current() -> Self {
        let new = || {
            Self(Arc::new(Record {
                key: current_key(),
                tid: os::thread_id().into(),
                name: Mutex::new(None),
                parker: Arc::default(),
                has_exited: false.into(),
                is_guest: false,
            }))
        };
        let kept = CURRENT.try_with(|current| {
            current
                .borrow_mut()
                .get_or_insert_with(|| Current(new()))
                .0
                .clone()
        });
        kept.unwrap_or_else(|_| new())
    }

    #[cfg(target_os = "linux")]
    pub(super) fn guest(tid: i32, name: String) -> Self {
        Self(Arc::new(Record {
            key: new_key(),
            tid: tid.into(),
            name: Mutex::new(Some(name)),
            parker: Arc::default(),
            has_exited: false.into(),
            is_guest: true,
        }))
    }

    /// What messages call the thread, where the kernel's name for it says too little.
    pub fn set_name(&self, name: impl Into<String>) {
        *self.0.name.lock() = Some(name.into());
    }

    /// What the thread blocks on in a wait that has no waker of its own.
    pub fn parker(&self) -> &Arc<Parker> {
        &self.0.parker
    }

    pub(super) fn name(&self) -> Option<String> {
        self.0.name.lock().clone()
    }

    #[inline]
    pub(super) fn key(&self) -> u64 {
        self.0.key
    }

    pub(super) fn tid(&self) -> i32 {
        self.0.tid.load(Relaxed)
    }

    /// For the thread that has forked, in the child.
    pub(super) fn renew_tid(&self) {
        self.0.tid.store(os::thread_id(), Relaxed);
    }

    pub(super) fn is_guest(&self) -> bool {
        self.0.is_guest
    }

    pub(super) fn has_exited(&self) -> bool {
        self.0.has_exited.load(SeqCst)
    }

    /// False if it is known to be running.
    pub(super) fn is_at_rest(&self) -> bool {
        #[cfg(target_os = "linux")]
        return self.has_exited() || crate::census::Sleeper::new(self.tid()).is_asleep();
        #[cfg(not(target_os = "linux"))]
        true
    }

    /// On Linux that is later than its exit, which may still wake a thread that joins it.
    pub(super) fn is_gone(&self) -> bool {
        #[cfg(target_os = "linux")]
        return (self.has_exited() || self.0.is_guest)
            && os::procfs::thread_cpu_ns(self.tid()).is_none();
        #[cfg(not(target_os = "linux"))]
        self.has_exited()
    }
}

impl State {
    /// Counts thread `key` as running from this moment, and has it woken.
    pub(super) fn wake_thread(&mut self, key: u64) {
        let Some(enrolled) = self.roster.get_mut(key) else {
            return;
        };
        if key != current_key() {
            self.to_wake.extend(enrolled.waker());
            enrolled.is_waking |= enrolled.waits();
        }
        let waited = enrolled.waits();
        enrolled.is_woken = true;
        self.roster.set_posture(key, Posture::Awake);
        self.activity += 1;
        if waited {
            self.line_up(key);
        }
    }

    /// True if it was not on the clock before.
    #[inline]
    pub(super) fn enter_current_thread(&mut self) -> bool {
        let is_new = self.roster.get_mut(current_key()).is_none();
        if is_new {
            self.roster.enter(&Thread::current());
            self.activity += 1;
        }
        is_new
    }
}

impl Scheduler {
    /// Puts the calling thread on the clock: from now on it holds time while it runs.
    /// Waiting on the clock does the same.
    pub fn enter_thread(&self) {
        self.lock().enter_current_thread();
    }

    /// Takes the calling thread off the clock.
    pub fn leave_thread(&self) {
        let mut state = self.lock();
        state.roster.remove(current_key());
        state.activity += 1;
        state.end_turn(current_key());
        self.unlock(state);
    }

    /// Has `thread`, if it is in [`Self::wait`], look again at what it waits for. It holds time
    /// from this call, so call it after making the thread's condition true.
    pub fn wake_thread(&self, thread: &Thread) {
        let mut state = self.lock();
        state.wake_thread(thread.key());
        self.unlock(state);
    }
}
