//! The threads of this process that are on a clock.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};
use std::task::Waker;

use parking_lot::Mutex;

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

#[derive(Debug)]
pub(super) enum Posture {
    /// It is not waiting on the clock.
    Awake,
    /// It sleeps on its parker, and only the clock wakes it, so the kernel need not be asked.
    Parked,
    /// It waits on the clock and on something else too.
    Blocked(Waker),
}

#[derive(Debug)]
pub(super) struct Enrolled {
    pub thread: Thread,
    pub posture: Posture,
    /// It has been woken since it last looked at what it waits for.
    pub is_woken: bool,
    /// Another thread has ended its wait, and may not have told the kernel yet.
    pub is_waking: bool,
    /// Others that are woken wait for it, if the clock's threads take turns.
    pub has_turn: bool,
    /// The now at which it last reported a spin, and its streak.
    pub spin: Option<(i64, u32)>,
}

impl Enrolled {
    pub fn waits(&self) -> bool {
        !matches!(self.posture, Posture::Awake)
    }

    pub fn waker(&self) -> Option<Waker> {
        match &self.posture {
            Posture::Awake => None,
            Posture::Parked => Some(self.thread.parker().clone().into()),
            Posture::Blocked(waker) => Some(waker.clone()),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Roster {
    pub threads: Vec<Enrolled>,
}

impl Roster {
    #[inline]
    pub fn get_mut(&mut self, key: u64) -> Option<&mut Enrolled> {
        self.threads
            .iter_mut()
            .find(|enrolled| enrolled.thread.key() == key)
    }

    pub fn enter(&mut self, thread: &Thread) -> &mut Enrolled {
        let known = self
            .threads
            .iter()
            .position(|enrolled| enrolled.thread.key() == thread.key());
        let index = known.unwrap_or_else(|| {
            self.forget_gone();
            self.threads
                .retain(|other| !(other.thread.0.is_guest && other.thread.tid() == thread.tid()));
            let thread = thread.clone();
            self.threads.push(Enrolled {
                thread,
                posture: Posture::Awake,
                is_woken: false,
                is_waking: false,
                has_turn: false,
                spin: None,
            });
            self.threads.len() - 1
        });
        &mut self.threads[index]
    }

    pub fn forget_gone(&mut self) {
        self.threads.retain(|enrolled| !enrolled.thread.is_gone());
    }

    /// A thread that runs whatever the kernel says. It may be the advancer itself.
    #[inline]
    pub fn waking(&self) -> Option<&Thread> {
        let enrolled = self.threads.iter().find(|enrolled| enrolled.is_waking);
        enrolled.map(|enrolled| &enrolled.thread)
    }

    /// The threads that thread `key` cannot know to be asleep.
    #[inline]
    pub fn doubtful(&self, key: u64) -> impl Iterator<Item = &Enrolled> {
        let others = self
            .threads
            .iter()
            .filter(move |enrolled| enrolled.thread.key() != key);
        others.filter(|enrolled| !matches!(enrolled.posture, Posture::Parked))
    }

    /// Only the thread that forked lives on in the child, under a new id.
    pub fn keep_only_current(&mut self) {
        let current = Thread::current();
        current.0.tid.store(os::thread_id(), Relaxed);
        self.threads
            .retain(|enrolled| enrolled.thread.key() == current.key());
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
        (enrolled.posture, enrolled.is_woken) = (Posture::Awake, true);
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
        state
            .roster
            .threads
            .retain(|enrolled| enrolled.thread.key() != current_key());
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
