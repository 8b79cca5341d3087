//! Tells an event loop which of its timers have fired, from any thread and without the GIL.

use std::collections::VecDeque;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};

use pyo3::prelude::*;
use tickline::checked_time;
use tickline::os::Readiness;

use crate::clock::Scheduler;
use crate::errors::OrRaise;
use crate::wall::Wall;

/// The keys of fired timers, and how to get their loop's attention.
pub struct Inbox<R> {
    fired: Mutex<VecDeque<u64>>,
    has_mail: AtomicBool,
    pub ring: R,
}

struct Letter<R> {
    inbox: Arc<Inbox<R>>,
    key: u64,
}

pub trait Ring: Send + Sync + 'static {
    fn ring(&self);
}

impl<R: Ring> Wake for Letter<R> {
    fn wake(self: Arc<Self>) {
        let mut fired = self.inbox.fired();
        fired.push_back(self.key);
        self.inbox.has_mail.store(true, Release);
        drop(fired);
        self.inbox.ring.ring();
    }
}

impl<R: Ring> Inbox<R> {
    pub fn new(ring: R) -> Arc<Self> {
        Arc::new(Self {
            fired: Mutex::default(),
            has_mail: false.into(),
            ring,
        })
    }

    /// A waker that posts `key`.
    pub fn waker(self: &Arc<Self>, key: u64) -> Waker {
        let inbox = self.clone();
        Arc::new(Letter { inbox, key }).into()
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.has_mail.load(Acquire)
    }

    /// The key of the next timer that has fired.
    #[inline]
    pub fn take(&self) -> Option<u64> {
        let mut fired = self.has_mail().then(|| self.fired())?;
        self.has_mail.store(fired.len() > 1, Release);
        fired.pop_front()
    }

    fn fired(&self) -> MutexGuard<'_, VecDeque<u64>> {
        self.fired.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Ring for Readiness {
    fn ring(&self) {
        self.raise();
    }
}

/// For any loop: a descriptor that is readable while there are keys to take.
#[pyclass(frozen, module = "tickline._native")]
pub struct Mailbox(Arc<Inbox<Readiness>>);

#[pymethods]
impl Mailbox {
    #[new]
    fn new() -> PyResult<Self> {
        Ok(Self(Inbox::new(Readiness::new()?)))
    }

    fn fileno(&self) -> i32 {
        self.0.ring.as_fd().as_raw_fd()
    }

    fn arm(&self, py: Python<'_>, clock: &Scheduler, deadline_ns: i128, key: u64) -> PyResult<u64> {
        let deadline_ns = checked_time(deadline_ns).or_raise(py)?;
        let id = clock.0.arm_waker(deadline_ns, self.0.waker(key));
        id.map(|id| id.0).or_raise(py)
    }

    fn arm_for_date(&self, py: Python<'_>, wall: &Wall, wall_ns: i128, key: u64) -> PyResult<u64> {
        let id = wall.wall.arm_waker(wall_ns, self.0.waker(key));
        id.map(|id| id.0).or_raise(py)
    }

    fn take(&self) -> Vec<u64> {
        self.0.ring.clear();
        std::iter::from_fn(|| self.0.take()).collect()
    }
}
