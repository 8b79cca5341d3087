//! A Python thread's wait on a clock.
//!
//! The thread keeps the GIL except while it blocks and while the census looks. So callbacks and
//! signal handlers run directly, and a fork never copies a clock that another thread has locked.

use std::cell::{Cell, RefCell};
use std::os::fd::{BorrowedFd, RawFd};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use pyo3::prelude::*;
use rustix::event::{PollFd, PollFlags};
use tickline::{Blocker, InterpreterLock, Thread, Waited};

use crate::errors::OrRaise;
use crate::gil_cell::GilCell;
use crate::installed::{self, Layer};
use crate::waiter::{self, Bell};
use crate::{callback, monotonic};

/// A signal that comes just before a thread blocks does not end the block, so blocks are short.
/// The length is out of step with the core's watchdog, which would always find the thread awake.
pub const SIGNAL_CHECK: Duration = Duration::from_millis(73);

/// How often a wait looks at what another process may change without a word.
const POLL: Duration = Duration::from_millis(1);

thread_local! {
    /// With the count of forks when it was found, since the thread that forks becomes the main one.
    static HANDLES_SIGNALS: Cell<Option<(bool, u32)>> = const { Cell::new(None) };
}

/// Known from its first wait.
static MAIN_THREAD: GilCell<RefCell<Option<Thread>>> = GilCell::new(RefCell::new(None));

/// Whether this is Python's main thread.
fn handles_signals(py: Python<'_>) -> bool {
    let forks = waiter::forks();
    if let Some((known, _)) = HANDLES_SIGNALS.get().filter(|known| known.1 == forks) {
        return known;
    }
    let is_main = || {
        let threading = py.import("threading")?;
        let main = threading.call_method0("main_thread")?.getattr("ident")?;
        main.eq(threading.call_method0("get_ident")?)
    };
    // The import may wait for a lock, and so ask again.
    HANDLES_SIGNALS.set(Some((true, forks)));
    let is_main = is_main().unwrap_or(true);
    HANDLES_SIGNALS.set(Some((is_main, forks)));
    if is_main {
        MAIN_THREAD.get(py).replace(Some(Thread::current()));
    }
    is_main
}

/// Has the main thread run its signal handlers before time moves. The kernel's own wake-up misses
/// one that is just about to block.
pub fn wake_main_thread(py: Python<'_>) {
    if let (Some(layer), Some(main)) = (installed::clock(py), &*MAIN_THREAD.get(py).borrow()) {
        layer.scheduler.wake_thread(main);
    }
}

/// Lets other threads have the GIL while `look` runs.
pub fn without_the_gil(look: &mut (dyn FnMut() + Send)) {
    // SAFETY: the core calls this only from steps that the binding takes, with the GIL held.
    unsafe { Python::assume_attached() }.detach(look);
}

/// A descriptor, and the events of `poll` that are waited for on it.
pub type Watch = (RawFd, i16);

/// Whether a watch is ready, after waiting in real time for at most `limit` or until `bell` rings.
pub fn poll(watches: &[Watch], bell: Option<&Bell>, limit: Option<Duration>) -> bool {
    let to_poll = |&(fd, events): &Watch| {
        // SAFETY: the descriptor is only polled, and `poll` reports one that has been closed.
        let fd = unsafe { BorrowedFd::borrow_raw(fd) };
        PollFd::from_borrowed_fd(fd, PollFlags::from_bits_retain(events as _))
    };
    let mut polled: Vec<_> = watches
        .iter()
        .filter(|watch| watch.0 >= 0)
        .map(to_poll)
        .collect();
    let count = polled.len();
    polled.extend(bell.map(|bell| PollFd::new(bell, PollFlags::IN)));
    let limit = limit.and_then(tickline::os::own_timeout);
    let _ = rustix::event::poll(&mut polled, limit.as_ref());
    if let Some(bell) = bell.filter(|_| !polled[count].revents().is_empty()) {
        bell.0.clear();
    }
    polled[..count].iter().any(|fd| !fd.revents().is_empty())
}

/// What ends a wait, besides its deadline.
#[derive(Default)]
pub struct Cause<'a> {
    pub condition: Option<&'a mut dyn FnMut() -> PyResult<bool>>,
    /// Nobody may say so when the condition comes true.
    pub polls: bool,
    pub watches: &'a [Watch],
    /// None of the watches is a socket on which an answer could be due.
    pub is_indoors: bool,
    /// The watches only tell of what `condition` sees too, so they need not be polled at each step.
    pub watches_only_wake: bool,
    /// The wait is an event loop's, whose main task has not run since the loop's last wait.
    pub main_task_still_waits: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Elapsed,
    /// The condition holds.
    Met,
    /// A watch is ready.
    Ready,
    /// The interpreter is no longer on the clock that was waited on.
    Moved,
}

pub struct Wait<'a, 'py> {
    py: Python<'py>,
    cause: Cause<'a>,
    /// The installed clock and its generation, for a wait that must follow the interpreter.
    layer: Option<(&'a Layer, u64)>,
    has_deadline: bool,
    handles_signals: bool,
    bell: Option<Arc<Bell>>,
    ended: Option<PyResult<Outcome>>,
}

impl<'a, 'py> Wait<'a, 'py> {
    pub fn new(py: Python<'py>, cause: Cause<'a>) -> PyResult<Self> {
        let bell = (!cause.watches.is_empty()).then(waiter::bell).transpose()?;
        Ok(Self {
            py,
            cause,
            layer: None,
            has_deadline: true,
            handles_signals: handles_signals(py),
            bell,
            ended: None,
        })
    }

    /// Has the wait hear of the installed clock's notices, and end if that clock is replaced.
    pub fn on(mut self, layer: &'a Layer) -> Self {
        self.layer = Some((layer, installed::generation(self.py)));
        self
    }

    /// Runs `wait`, which blocks on this.
    #[inline]
    pub fn run(
        mut self,
        wait: impl FnOnce(&mut dyn Blocker) -> tickline::Result<Waited>,
    ) -> PyResult<Outcome> {
        let _listening = self.layer.and_then(|(layer, _)| layer.alarm.begin_wait());
        let waited = callback::raising(|| wait(&mut self))?.or_raise(self.py)?;
        match (self.ended, waited) {
            (Some(ended), _) => ended,
            (None, Waited::Elapsed) => Ok(Outcome::Elapsed),
            (None, Waited::Over) => Ok(Outcome::Met),
        }
    }

    #[inline]
    fn look(&mut self) -> PyResult<Option<Outcome>> {
        if self.handles_signals {
            self.py.check_signals()?;
        }
        if let Some((layer, generation)) = self.layer {
            if installed::generation(self.py) != generation {
                return Ok(Some(Outcome::Moved));
            }
            layer.alarm.answer(self.py, self.has_deadline)?;
        }
        if let Some(condition) = &mut self.cause.condition
            && condition()?
        {
            return Ok(Some(Outcome::Met));
        }
        let is_polled = self.bell.is_some() && !self.cause.watches_only_wake;
        let is_ready = is_polled && poll(self.cause.watches, None, Some(Duration::ZERO));
        Ok(is_ready.then_some(Outcome::Ready))
    }
}

impl Blocker for Wait<'_, '_> {
    #[inline]
    fn is_over(&mut self) -> bool {
        if self.ended.is_none() {
            self.ended = self.look().transpose();
        }
        self.ended.is_some() || callback::has_failed()
    }

    /// With a waker the census looks at this thread, and so sees a signal that has woken it.
    fn waker(&self) -> Option<Waker> {
        match &self.bell {
            Some(bell) => Some(bell.clone().into()),
            None => self
                .handles_signals
                .then(|| Thread::current().parker().clone().into()),
        }
    }

    fn block(&mut self, thread: &Thread, limit: Option<Duration>) {
        let limits = [
            limit,
            self.handles_signals.then_some(SIGNAL_CHECK),
            self.cause.polls.then_some(POLL),
        ];
        let limit = limits.into_iter().flatten().min();
        let (watches, bell) = (self.cause.watches, self.bell.as_deref());
        let is_ready = self.py.detach(|| {
            if bell.is_none() || limit == Some(Duration::ZERO) {
                ().block(thread, limit);
            }
            bell.is_some() && poll(watches, bell, limit)
        });
        if is_ready {
            self.ended.get_or_insert(Ok(Outcome::Ready));
        }
    }

    fn interpreter_lock(&self) -> InterpreterLock {
        without_the_gil
    }

    fn sole_descriptor(&self) -> Option<i32> {
        match self.cause.watches {
            [(fd, _)] => Some(*fd),
            _ => None,
        }
    }

    fn watches_sockets(&self) -> bool {
        self.bell.is_some() && !self.cause.is_indoors
    }

    fn wakes_main_task(&self) -> bool {
        !self.cause.main_task_still_waits
    }
}

/// Waits on the installed clock until `deadline_ns` of monotonic time.
#[inline]
pub fn on_installed<'a>(
    py: Python<'_>,
    layer: &'a Layer,
    deadline_ns: Option<i128>,
    cause: Cause<'a>,
) -> PyResult<Outcome> {
    let deadline_ns = deadline_ns.and_then(|deadline_ns| monotonic::on_clock(py, deadline_ns));
    let has_deadline = deadline_ns.is_some() && !cause.main_task_still_waits;
    let mut wait = Wait::new(py, cause)?.on(layer);
    wait.has_deadline = has_deadline;
    wait.run(|blocker| layer.scheduler.wait(deadline_ns, blocker))
}

/// The monotonic time at which a timeout of `seconds` ends. `None` is never.
#[pyfunction]
pub fn deadline_after(py: Python<'_>, seconds: Option<f64>) -> Option<i128> {
    let seconds = seconds?;
    // Rounding a wait down to nothing would have its caller wait again for the same remainder.
    let timeout_ns = crate::convert::nanoseconds(seconds)?.max((seconds > 0.0).into());
    Some(monotonic::now_ns(py) + timeout_ns)
}

/// The seconds left until `deadline_ns`, for a wait that goes on in real time.
pub fn seconds_left(py: Python<'_>, deadline_ns: i128) -> f64 {
    crate::convert::seconds((deadline_ns - monotonic::now_ns(py)).max(0))
}

/// Waits until one of `watches` is ready, and says whether that came before `deadline_ns`.
#[pyfunction]
#[pyo3(signature = (watches, deadline_ns, main_task_still_waits=false, is_indoors=false))]
pub fn wait_ready(
    py: Python<'_>,
    watches: Vec<Watch>,
    deadline_ns: Option<i128>,
    main_task_still_waits: bool,
    is_indoors: bool,
) -> PyResult<bool> {
    loop {
        let Some(layer) = installed::clock(py) else {
            let left = deadline_ns.map(|ns| Duration::from_secs_f64(seconds_left(py, ns)));
            let limit = left.map_or(SIGNAL_CHECK, |left| left.min(SIGNAL_CHECK));
            let is_ready = py.detach(|| poll(&watches, None, Some(limit)));
            if is_ready || limit.is_zero() {
                return Ok(is_ready);
            }
            py.check_signals()?;
            continue;
        };
        let cause = Cause {
            watches: &watches,
            main_task_still_waits,
            is_indoors,
            ..Cause::default()
        };
        match on_installed(py, &layer, deadline_ns, cause)? {
            Outcome::Moved => {}
            // A thread whose turn came first may have taken what was ready.
            Outcome::Ready if !poll(&watches, None, Some(Duration::ZERO)) => {}
            outcome => return Ok(outcome != Outcome::Elapsed),
        }
    }
}
