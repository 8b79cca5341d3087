//! Advancing from a task, inside an executor that is not ours.
//!
//! Yielding does not let an executor run dry, and none says when it has. So a second thread watches
//! for the executor's thread to go to sleep, and only then wakes the advancing task.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock, mpsc};
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;

use super::advance::{Advance, Step};
use super::observe::Own;
use super::scheduler::Scheduler;
use crate::census::OwnSockets;
use crate::driver::{Goal, Manner};
use crate::error::{Error, Result};
use crate::os;
use crate::timeline::time_after;

/// How long the watcher waits for the executor to sleep before it reports that it has not.
const WATCH_NS: i64 = 5_000_000;
const WATCHING: u8 = 0;
const SLEPT: u8 = 1;
const STAYED_BUSY: u8 = 2;
const AWAITS_BLOCKING_TASK: u8 = 3;

/// Tells another thread which time a runtime is out of tasks. `None` while it has some.
pub(crate) type Parking = Arc<dyn Fn() -> Option<u64> + Send + Sync>;

struct Watch {
    pause: Duration,
    parking: Option<Parking>,
    waker: Mutex<Waker>,
    outcome: AtomicU8,
    /// For the watcher to fill with the epoll descriptor that the executor sleeps on.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    epoll: Option<Arc<OnceLock<i32>>>,
}

thread_local! {
    /// This thread's watcher, which ends with it, and the fork count at which it was started.
    static WATCHER: RefCell<Option<(mpsc::Sender<Arc<Watch>>, u32)>> = const { RefCell::new(None) };
}

fn watch(_tid: i32, requests: &mpsc::Receiver<Arc<Watch>>) {
    #[cfg(target_os = "linux")]
    let mut executor = crate::census::Sleeper::new(_tid);
    #[cfg(all(target_os = "linux", feature = "tokio"))]
    let mut pool = crate::tokio::BlockingPool::new(_tid);
    #[cfg(all(target_os = "linux", feature = "tokio"))]
    let mut has_blocking_task = || pool.is_running();
    #[cfg(not(all(target_os = "linux", feature = "tokio")))]
    let has_blocking_task = || false;
    for watch in requests {
        // A parked runtime may have I/O to collect, unless the kernel has let it sleep.
        #[cfg(target_os = "linux")]
        let mut is_asleep = || executor.is_asleep();
        #[cfg(not(target_os = "linux"))]
        let is_asleep = || true;
        if !watch.pause.is_zero() {
            os::sleep(watch.pause);
        }
        let start_ns = os::real_ns();
        let parking = || watch.parking.as_ref().map_or(Some(0), |parking| parking());
        let outcome = loop {
            let parked = parking();
            // A blocking task wakes the executor as it ends, so the executor is looked at last.
            let is_blocked = parked.is_some() && watch.parking.is_some() && has_blocking_task();
            if parked.is_some() && !is_blocked && is_asleep() && parking() == parked {
                break SLEPT;
            }
            match os::real_ns() - start_ns {
                WATCH_NS.. if is_blocked => break AWAITS_BLOCKING_TASK,
                WATCH_NS.. => break STAYED_BUSY,
                waited_ns => os::sleep(crate::driver::pause(waited_ns)),
            }
        };
        #[cfg(target_os = "linux")]
        if let Some(epoll) = watch.epoll.as_ref().filter(|_| outcome == SLEPT) {
            executor.epoll().map(|fd| epoll.set(fd));
        }
        watch.outcome.store(outcome, SeqCst);
        let waker = watch.waker.lock().clone();
        waker.wake();
    }
}

fn hand_to_watcher(request: Arc<Watch>) -> Result<()> {
    WATCHER.with_borrow_mut(|watcher| {
        if watcher
            .as_ref()
            .is_none_or(|(_, forks)| *forks != os::fork_count())
        {
            let ((sender, requests), tid) = (mpsc::channel(), os::thread_id());
            os::spawn("tickline-settle", move || watch(tid, &requests))?;
            *watcher = Some((sender, os::fork_count()));
        }
        watcher
            .iter()
            .try_for_each(|(sender, _)| sender.send(request.clone()))
            .map_err(Error::os("watch the executor"))
    })
}

/// Lets the executor run for `pause`, and then until it has nothing to do.
async fn settle(
    parking: Option<Parking>,
    pause: Duration,
    goal: Goal,
    epoll: Option<Arc<OnceLock<i32>>>,
) -> Result<Own<'static>> {
    let waker =
        Mutex::new(std::future::poll_fn(|context| Poll::Ready(context.waker().clone())).await);
    let request = Arc::new(Watch {
        pause,
        parking,
        waker,
        outcome: WATCHING.into(),
        epoll,
    });
    hand_to_watcher(request.clone())?;
    std::future::poll_fn(|context| {
        request.waker.lock().clone_from(context.waker());
        match request.outcome.load(SeqCst) {
            WATCHING => Poll::Pending,
            SLEPT => Poll::Ready(Ok(Own::Idle)),
            // The task may be another test's, so neither kind of advance fails for it.
            AWAITS_BLOCKING_TASK => Poll::Ready(Ok(match goal {
                Goal::Until { .. } | Goal::Skip => Own::Running("a tokio blocking task"),
                _ => Own::Awaiting("a tokio blocking task"),
            })),
            _ => Poll::Ready(Ok(Own::Running("a task beside the advancing one"))),
        }
    })
    .await
}

/// The current runtime's own word on whether it is idle, where there is one.
fn current_runtime() -> Result<Option<Parking>> {
    #[cfg(feature = "tokio")]
    let parking = crate::tokio::watch_current_runtime()?;
    #[cfg(not(feature = "tokio"))]
    let parking = None;
    if parking.is_none() && !cfg!(target_os = "linux") {
        return Err(Error::Unsupported(
            "on this platform, an async advance needs a tokio runtime".into(),
        ));
    }
    Ok(parking)
}

impl Advance {
    /// Steps to the end from a task. Gives `condition`'s value, if that is what ended it.
    ///
    /// `condition` only looks, so there is nothing to settle after it.
    pub(super) async fn finish<T>(
        mut self,
        scheduler: &Scheduler,
        mut condition: impl FnMut() -> Option<T>,
    ) -> Result<Option<T>> {
        let parking = current_runtime()?;
        let (mut own, mut epoll) = (Own::Idle, Some(Arc::new(OnceLock::new())));
        #[cfg(all(target_os = "linux", feature = "tokio"))]
        let mut children = parking.as_ref().map(|_| crate::tokio::Children::new());
        loop {
            #[cfg(all(target_os = "linux", feature = "tokio"))]
            if let Some(children) = children.as_mut().filter(|_| own == Own::Idle) {
                own = children.observe(scheduler);
            }
            let pause = match self.step_with(own)? {
                Step::Fire { token, deadline_ns } => {
                    scheduler.run_token((token, deadline_ns));
                    Duration::ZERO
                }
                Step::Settle => Duration::ZERO,
                Step::Wait(pause) => pause,
                Step::Check => match condition() {
                    None => continue,
                    value => return Ok(value),
                },
                Step::Done => return Ok(None),
            };
            own = settle(parking.clone(), pause, self.goal(), epoll.clone()).await?;
            // The process's other sockets may be those of other tests, each with its own clock.
            let found = epoll.take_if(|epoll| epoll.get().is_some() || own == Own::Idle);
            if let Some(&fd) = found.as_deref().and_then(OnceLock::get) {
                self.watch_sockets(OwnSockets::AwaitedIn(fd));
            }
        }
    }
}

impl Scheduler {
    pub(super) async fn drive<T>(
        &self,
        goal: Goal,
        condition: impl FnMut() -> Option<T>,
    ) -> Result<Option<T>> {
        let mut advance = self.begin(goal, Manner::Async)?;
        advance.watch_sockets(OwnSockets::All);
        advance.finish(self, condition).await
    }

    /// Moves now to `time_ns`, firing timers one at a time. All that each makes runnable has run
    /// before the next fires. A time in the past leaves now alone.
    ///
    /// Fails on a multi-thread runtime, if another thread or process is advancing, or if something
    /// keeps running for the stall limit.
    pub async fn try_advance_to(&self, time_ns: i64) -> Result<()> {
        self.drive(Goal::To(time_ns), || None::<()>).await.map(drop)
    }

    /// [`Self::try_advance_to`], which panics on an error.
    pub async fn advance_to(&self, time_ns: i64) {
        self.try_advance_to(time_ns)
            .await
            .unwrap_or_else(|error| panic!("{error}"));
    }

    /// [`Self::advance_to`] now plus `duration`.
    pub async fn advance(&self, duration: Duration) {
        self.advance_to(
            self.after(duration)
                .unwrap_or_else(|error| panic!("{error}")),
        )
        .await;
    }

    /// Moves now by `duration` in one leap. Overdue timers then fire once, late.
    pub async fn try_suspend(&self, duration: Duration) -> Result<()> {
        self.drive(Goal::Suspend(self.after(duration)?), || None::<()>)
            .await
            .map(drop)
    }

    /// [`Self::try_suspend`], which panics on an error.
    pub async fn suspend(&self, duration: Duration) {
        self.try_suspend(duration)
            .await
            .unwrap_or_else(|error| panic!("{error}"));
    }

    /// Skips until `future` is ready, and gives its value. Fails if `within` passes first, or if a
    /// spawned program fails.
    pub async fn advance_until<F: IntoFuture>(
        &self,
        future: F,
        within: Duration,
    ) -> Result<F::Output> {
        let goal = Goal::Until {
            limit_ns: self.after(within).ok(),
        };
        let output = Mutex::new(None);
        let mut future = pin!(Some(future.into_future()));
        let mut advance = pin!(self.drive(goal, || output.lock().take()));
        let ended = std::future::poll_fn(|context| {
            if let Some(Poll::Ready(value)) = future
                .as_mut()
                .as_pin_mut()
                .map(|future| future.poll(context))
            {
                *output.lock() = Some(value);
                future.set(None);
            }
            advance.as_mut().poll(context)
        });
        Ok(ended
            .await?
            .expect("only the condition ends an advance-until"))
    }

    fn after(&self, duration: Duration) -> Result<i64> {
        time_after(self.now_ns(), duration.as_nanos() as i128)
    }
}
