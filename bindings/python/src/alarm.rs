//! Carries an installed clock's notices to the thread that installed it, where Python can add who
//! waits, and raise them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::ThreadId;

use pyo3::prelude::*;
use tickline::{Notice, NoticeKind, Scheduler, Thread};

pub struct Alarm {
    owner: ThreadId,
    /// How many waits the owner is inside.
    owner_waits: AtomicUsize,
    is_raised: AtomicBool,
    notice: Mutex<Option<Notice>>,
}

/// Says that the owner waits, until it is dropped.
pub struct Listening<'a>(&'a Alarm);

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        self.0
            .owner_waits
            .store(self.0.owner_waits.load(Relaxed) - 1, Relaxed);
    }
}

thread_local! {
    static THIS_THREAD: ThreadId = std::thread::current().id();
}

fn print(notice: &Notice) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "tickline: {notice}");
}

impl Alarm {
    /// Makes the calling thread the one that hears of `scheduler`'s notices.
    pub fn listen(scheduler: &Scheduler) -> Arc<Self> {
        let alarm = Arc::new(Self {
            owner: THIS_THREAD.with(|id| *id),
            owner_waits: 0.into(),
            is_raised: false.into(),
            notice: Mutex::new(None),
        });
        let (shared, clock, owner) = (alarm.clone(), scheduler.clone(), Thread::current());
        scheduler.on_notice(move |notice| {
            let owner_waits = shared.owner_waits.load(Relaxed) > 0;
            let is_posted = match notice.kind {
                NoticeKind::PastLimit => true,
                NoticeKind::Unattended | NoticeKind::MainTaskWaits => owner_waits,
                _ => false,
            };
            if is_posted {
                *shared.notice.lock().unwrap_or_else(PoisonError::into_inner) =
                    Some(notice.clone());
                shared.is_raised.store(true, Relaxed);
                clock.wake_thread(&owner);
            }
            if !(is_posted && owner_waits) {
                print(notice);
            }
        });
        alarm
    }

    /// The handler holds its clock, so it must be replaced for the clock to be freed.
    pub fn stop_listening(scheduler: &Scheduler) {
        scheduler.on_notice(print);
    }

    fn is_for_this_thread(&self) -> bool {
        THIS_THREAD.with(|id| *id == self.owner)
    }

    /// `None` unless the calling thread is the owner.
    #[inline]
    pub fn begin_wait(&self) -> Option<Listening<'_>> {
        self.is_for_this_thread().then(|| {
            self.owner_waits
                .store(self.owner_waits.load(Relaxed) + 1, Relaxed);
            Listening(self)
        })
    }

    #[inline(always)]
    pub fn is_raised(&self) -> bool {
        self.is_raised.load(Relaxed)
    }

    /// Raises or prints a notice that waits for the calling thread.
    #[inline(always)]
    pub fn answer(&self, py: Python<'_>, has_deadline: bool) -> PyResult<()> {
        match self.is_raised() {
            true => self.report(py, has_deadline),
            false => Ok(()),
        }
    }

    #[cold]
    fn report(&self, py: Python<'_>, has_deadline: bool) -> PyResult<()> {
        if !self.is_for_this_thread() {
            return Ok(());
        }
        self.is_raised.store(false, Relaxed);
        let Some(notice) = self
            .notice
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
        else {
            return Ok(());
        };
        let function = match notice.kind {
            NoticeKind::PastLimit => "past_limit",
            NoticeKind::Unattended => "unattended",
            _ => "main_task_waits",
        };
        let report = py.import("tickline._report")?;
        report
            .call_method1(function, (notice.message, has_deadline))
            .map(drop)
    }
}
