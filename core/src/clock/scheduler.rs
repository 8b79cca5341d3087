//! The handle that every kind of clock and every binding is built on.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use tickline_model::time::INVALID_NS;

use super::lock::{self, Lock, MutexGuard};
use super::state::State;
use super::threads::Thread;
use super::wall_mirror::WallMirror;
use crate::census::{Census, OwnSockets};
use crate::error::{Notice, NoticeKind, Result};
use crate::event::Sink;
use crate::os;
use crate::shared::Link;
use crate::timeline::checked_time;

/// Where a clock's now comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The machine.
    System,
    /// Advances, by this process or, once shared, by any; or real time, if it is live.
    Virtual,
    /// A timeline that another process made.
    Attached,
}

pub(super) type Guard<'a> = MutexGuard<'a, State>;

pub(super) struct Inner {
    /// Now, or `INVALID_NS` when reading it takes more than this load.
    pub plain_now_ns: AtomicI64,
    /// A private clock's now.
    pub now_ns: AtomicI64,
    pub kind: Kind,
    /// For a live clock made in this process: now, less the machine's monotonic clock.
    pub live_offset_ns: Option<i128>,
    pub walls: WallMirror,
    /// A copy of the state's, for reading time without the lock.
    pub link: ArcSwapOption<Link>,
    pub state: lock::Mutex<State>,
    pub census: lock::Mutex<Option<Box<Census>>>,
    pub owner: Thread,
}

/// A clock with its timers. Clones are the same clock, and any thread may use one.
///
/// ```
/// use tickline::{Class, Goal, Scheduler, Timer};
///
/// let clock = Scheduler::new_virtual(0)?;
/// let (sender, fired) = std::sync::mpsc::channel();
/// clock.arm(5, Class::Ordinary, Timer::call(move |at_ns| sender.send(at_ns).unwrap()))?;
/// clock.advance_blocking(Goal::To(10))?;
/// assert_eq!((fired.try_recv(), clock.now_ns()), (Ok(5), 10));
/// # Ok::<(), tickline::Error>(())
/// ```
#[derive(Clone)]
pub struct Scheduler {
    pub(super) inner: Arc<Inner>,
    /// Held by users' handles but not by tickline's own threads. A virtual clock mostly does
    /// without, since each sleep clones its handle.
    _keeper: Option<Arc<Keeper>>,
}

struct Keeper(Scheduler);

impl Drop for Keeper {
    fn drop(&mut self) {
        self.0.shut_down();
        // Left to the last reference, they could be dropped later, on one of those threads.
        if self.0.pending() > 0 {
            self.0.cancel_callbacks();
        }
    }
}

impl Scheduler {
    /// A private virtual clock. Fails only for `i64::MIN`, which is not a time.
    pub fn new_virtual(start_ns: i64) -> Result<Self> {
        Ok(Self::new(Kind::Virtual, checked_time(start_ns.into())?))
    }

    /// A private clock whose now starts at `start_ns` and follows real elapsed time. It takes wall
    /// faults and can be shared, but not advanced.
    pub fn new_live(start_ns: i64) -> Result<Self> {
        let offset_ns = i128::from(checked_time(start_ns.into())?) - i128::from(os::real_ns());
        let scheduler = Self::build(Kind::Virtual, start_ns, Some(offset_ns));
        let mut state = scheduler.inner.state.lock();
        state.is_watched = true;
        scheduler.route_reads(&state);
        drop(state);
        Ok(scheduler)
    }

    /// A clock on the machine's time.
    pub fn system() -> Self {
        let scheduler = Self::new(Kind::System, os::system_now_ns());
        scheduler.inner.state.lock().is_watched = true;
        scheduler
    }

    pub(super) fn new(kind: Kind, now_ns: i64) -> Self {
        Self::build(kind, now_ns, None)
    }

    fn build(kind: Kind, now_ns: i64, live_offset_ns: Option<i128>) -> Self {
        let is_virtual = kind == Kind::Virtual && live_offset_ns.is_none();
        let inner = Arc::new(Inner {
            plain_now_ns: AtomicI64::new(if is_virtual { now_ns } else { INVALID_NS }),
            now_ns: AtomicI64::new(now_ns),
            kind,
            live_offset_ns,
            walls: WallMirror::default(),
            link: ArcSwapOption::empty(),
            state: lock::Mutex::from_raw(Lock::new(is_virtual), State::new(now_ns)),
            census: lock::Mutex::new(None),
            owner: Thread::current(),
        });
        let scheduler = Self::unkept(inner);
        if is_virtual {
            scheduler
        } else {
            scheduler.kept()
        }
    }

    /// For a clock's only handle: its callbacks are dropped by whoever drops its last clone.
    pub(crate) fn kept(mut self) -> Self {
        let keep = || Arc::new(Keeper(Self::unkept(self.inner.clone())));
        self._keeper.get_or_insert_with(keep);
        self
    }

    /// A handle for one of tickline's own threads, which does not count as a user's.
    #[cfg(feature = "recording")]
    pub(crate) fn borrowed(&self) -> Self {
        Self::unkept(self.inner.clone())
    }

    pub(super) fn unkept(inner: Arc<Inner>) -> Self {
        Self {
            inner,
            _keeper: None,
        }
    }

    /// Where this clock's now comes from.
    pub fn kind(&self) -> Kind {
        self.inner.kind
    }

    /// Whether this is a timeline whose now follows real elapsed time.
    pub fn is_live(&self) -> bool {
        self.kind() != Kind::System && self.follows_real_time(&self.lock())
    }

    /// Whether `other` is a handle to this same clock.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.inner, &other.inner)
    }

    /// The timeline's seed. It is 0 unless set.
    pub fn seed(&self) -> u64 {
        self.lock().seed
    }

    /// Sets the seed. Do so before sharing.
    pub fn set_seed(&self, seed: u64) {
        self.lock().seed = seed;
    }

    /// How long, in real time, something may keep time from moving.
    pub fn stall_limit(&self) -> Duration {
        Duration::from_nanos(self.lock().stall_limit_ns as u64)
    }

    /// Sets the stall limit for advances that begin later.
    pub fn set_stall_limit(&self, limit: Duration) {
        self.lock().stall_limit_ns = limit.as_nanos().try_into().unwrap_or(i64::MAX);
    }

    /// Keeps now from passing `limit_ns`. An advance that would take it further fails, and skipping
    /// stops there and gives a notice.
    pub fn set_limit(&self, limit_ns: Option<i64>) {
        self.lock().limit_ns = limit_ns.unwrap_or(i64::MAX);
    }

    /// Whether now follows real time, as on the system clock and on a live timeline.
    pub fn is_real_time(&self) -> bool {
        self.follows_real_time(&self.lock())
    }

    /// Says which of this process's sockets can show that an outside answer is due.
    pub fn watch_sockets(&self, sockets: OwnSockets) {
        self.lock().own_sockets = sockets;
    }

    /// For a binding that sees its program's sends and receives: says whether the last on socket
    /// `fd` was a request, which the kernel cannot always tell. `None` is for a closed socket.
    pub fn note_exchange(&self, fd: i32, has_asked: Option<bool>) {
        let exchanges = &mut self.lock().exchanges;
        match has_asked {
            Some(has_asked) => exchanges.insert(fd, has_asked),
            None => exchanges.remove(&fd),
        };
    }

    /// Says that this clock's threads take turns at an interpreter lock, so that one queueing for
    /// it counts as running.
    pub fn set_has_interpreter_lock(&self) {
        self.lock().has_interpreter_lock = true;
    }

    /// Sends notices to `handler`, from any thread, in place of standard error.
    pub fn on_notice(&self, handler: impl Fn(&Notice) + Send + Sync + 'static) {
        let previous = self.lock().on_notice.replace(Arc::new(handler));
        drop(previous);
    }

    /// Runs [`Timer::Token`](super::Timer::Token) timers, given the token and the deadline, when
    /// the loop that fires them is not the binding's own.
    pub fn on_token(&self, handler: impl Fn(u64, i64) + Send + Sync + 'static) {
        let previous = self.lock().on_token.replace(Arc::new(handler));
        drop(previous);
    }

    /// Sends this clock's events to `sink`, and gives back the one that had them.
    pub fn set_sink(&self, sink: Option<Box<dyn Sink>>) -> Option<Box<dyn Sink>> {
        std::mem::replace(&mut self.lock().timeline.sink, sink)
    }

    pub(super) fn notify(&self, kind: NoticeKind, message: String) {
        let handler = self.lock().on_notice.clone();
        match handler {
            Some(handler) => handler(&Notice { kind, message }),
            None => drop(std::io::Write::write_all(
                &mut std::io::stderr(),
                format!("tickline: {message}\n").as_bytes(),
            )),
        }
    }

    /// Locks the state, with its now up to date. After changing anything, call [`Self::unlock`].
    #[inline]
    pub(super) fn lock(&self) -> Guard<'_> {
        let mut state = self.inner.state.lock();
        if state.forks != os::fork_count() {
            self.recover_from_fork(&mut state);
        }
        if state.is_watched {
            self.catch_up(&mut state);
        }
        state
    }

    /// Tells whoever watches the clock what has changed, and wakes those that it has released.
    #[inline]
    pub(super) fn unlock(&self, mut state: Guard<'_>) {
        if state.is_watched {
            self.publish(&mut state);
        }
        if !state.to_wake.is_empty() {
            Self::unlock_and_wake(state);
        }
    }

    fn unlock_and_wake(mut state: Guard<'_>) {
        let Some(last) = state.to_wake.pop() else {
            return;
        };
        let others = if state.to_wake.is_empty() {
            Vec::new()
        } else {
            std::mem::take(&mut state.to_wake)
        };
        drop(state);
        others.into_iter().for_each(std::task::Waker::wake);
        last.wake();
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Scheduler");
        fields
            .field("kind", &self.kind())
            .field("now_ns", &self.now_ns())
            .finish()
    }
}
