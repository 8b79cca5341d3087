//! Threads that wait for a lock, a queue or another thread's end, and who wakes them.
//!
//! The GIL makes "try, then join the line" atomic. The table has a mutex as well only because a
//! thread's end is announced after it has let go of the GIL for good.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::task::Wake;
use std::thread::ThreadId;

use tickline::os::Readiness;
use tickline::{Scheduler, Thread};

struct Entry {
    id: ThreadId,
    thread: Thread,
    scheduler: Scheduler,
    is_called: AtomicBool,
}

impl Entry {
    fn call(&self) {
        if !self.is_called.swap(true, Relaxed) {
            self.scheduler.wake_thread(&self.thread);
        }
    }
}

/// The object that is waited for, and the order of arrival.
type Ticket = (usize, u64);

struct Line {
    entries: BTreeMap<Ticket, Arc<Entry>>,
    /// Those whose object may also be freed by a thread's end, where no hook sees it.
    joiners: BTreeSet<Ticket>,
    arrivals: u64,
}

impl Line {
    fn waiting_for(&self, address: usize) -> impl Iterator<Item = &Entry> {
        let entries = self.entries.range((address, 0)..=(address, u64::MAX));
        entries.map(|(_, entry)| &**entry)
    }
}

static LINE: Mutex<Line> = Mutex::new(Line {
    entries: BTreeMap::new(),
    joiners: BTreeSet::new(),
    arrivals: 0,
});
static LENGTH: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicU32 = AtomicU32::new(0);

fn line() -> MutexGuard<'static, Line> {
    LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A thread's place in line. Dropping it calls the next.
pub struct Place {
    ticket: Ticket,
    entry: Arc<Entry>,
}

impl Place {
    pub fn take(address: usize, joins: bool, scheduler: &Scheduler) -> Self {
        let mut line = line();
        let id = std::thread::current().id();
        // A signal handler can put one thread in the same line twice. The outer wait cannot go on
        // until the inner one has, so the inner one goes to the front.
        let is_nested = PLACES.replace(PLACES.get() + 1) > 0;
        line.arrivals += 1;
        let ticket = match is_nested {
            true => (address, u64::MAX / 2 - line.arrivals),
            false => (address, u64::MAX / 2 + line.arrivals),
        };
        let entry = Arc::new(Entry {
            id,
            thread: Thread::current(),
            scheduler: scheduler.clone(),
            is_called: is_nested.into(),
        });
        line.entries.insert(ticket, entry.clone());
        line.joiners.extend(joins.then_some(ticket));
        LENGTH.store(line.entries.len(), Relaxed);
        Self { ticket, entry }
    }

    /// Whether it has been told to try again since this was last asked.
    pub fn was_called(&self) -> bool {
        self.entry.is_called.swap(false, Relaxed)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        PLACES.set(PLACES.get() - 1);
        let mut line = line();
        line.entries.remove(&self.ticket);
        line.joiners.remove(&self.ticket);
        LENGTH.store(line.entries.len(), Relaxed);
        drop(line);
        call_first(self.ticket.0);
    }
}

/// Whether another thread is already in line for `address`.
#[inline(always)]
pub fn is_wanted(address: usize) -> bool {
    LENGTH.load(Relaxed) != 0 && {
        let first = line().waiting_for(address).next().map(|entry| entry.id);
        first.is_some_and(|id| id != std::thread::current().id())
    }
}

/// Has the first thread in line for `address` try again.
#[inline(always)]
pub fn call_first(address: usize) {
    if LENGTH.load(Relaxed) != 0 {
        line().waiting_for(address).take(1).for_each(Entry::call);
    }
}

/// Announces a thread's end, and takes it off its clock.
#[derive(Default)]
struct Exit(RefCell<Option<Scheduler>>);

impl Drop for Exit {
    fn drop(&mut self) {
        // Held throughout, so that no fork copies a clock that this thread has locked.
        let line = line();
        for ticket in &line.joiners {
            line.entries[ticket].call();
        }
        self.0.take().inspect(Scheduler::leave_thread);
    }
}

thread_local! {
    /// How many places this thread has.
    static PLACES: Cell<usize> = const { Cell::new(0) };
    static EXIT: Exit = Exit::default();
    static BELL: RefCell<Option<(Arc<Bell>, u32)>> = const { RefCell::new(None) };
    static FORKING: Cell<Option<MutexGuard<'static, Line>>> = const { Cell::new(None) };
}

/// Makes sure that the calling thread's end will be announced.
#[inline(always)]
pub fn watch_for_exit() {
    let _ = EXIT.try_with(|_| ());
}

/// Puts the calling thread on `scheduler` until it ends.
pub fn enter(scheduler: &Scheduler) {
    scheduler.enter_thread();
    let _ = EXIT.try_with(|exit| exit.0.replace(Some(scheduler.clone())));
}

/// Ends a thread's wait for descriptors.
pub struct Bell(pub Readiness);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.raise();
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A number that changes in a forked child.
#[inline]
pub fn forks() -> u32 {
    FORKS.load(Relaxed)
}

/// The calling thread's bell. A forked child gets its own.
pub fn bell() -> std::io::Result<Arc<Bell>> {
    BELL.with_borrow_mut(|kept| {
        let forks = forks();
        Ok(match kept {
            Some((bell, made_at)) if *made_at == forks => bell.clone(),
            _ => kept
                .insert((Arc::new(Bell(Readiness::new()?)), forks))
                .0
                .clone(),
        })
    })
}

/// Keeps the line whole across a fork, and drops from the child's copy the threads that are gone.
pub fn prepare_for_forks() {
    extern "C" fn before() {
        FORKING.set(Some(line()));
    }
    extern "C" fn in_parent() {
        FORKING.take();
    }
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
        if let Some(mut line) = FORKING.take() {
            std::mem::forget(std::mem::take(&mut line.entries));
            line.joiners.clear();
            LENGTH.store(0, Relaxed);
        }
    }
    static REGISTER: Once = Once::new();
    // SAFETY: the handlers only lock and unlock a mutex that nothing holds across a fork.
    REGISTER.call_once(|| unsafe {
        libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child));
    });
}
