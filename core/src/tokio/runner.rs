//! A runtime of our own, which takes one step of skipping each time that it runs out of tasks.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};

use super::reactor::Reactor;
use crate::clock::{Advance, Claim, Own, Step, VirtualClock};
use crate::driver::{Goal, Manner};
use crate::error::{Error, Result};
use crate::os;

/// Runs `main` on a new current-thread runtime with a virtual clock, skipping to the next timer
/// whenever every task waits.
///
/// tokio's own timers would stay real, so they are off and using one panics.
///
/// # Panics
///
/// If it is called inside another runtime, or the runtime cannot be built.
pub fn run<F: Future>(start_ns: i64, main: impl FnOnce(Arc<VirtualClock>) -> F) -> F::Output {
    Runner::new(VirtualClock::new(start_ns))
        .run(main)
        .unwrap_or_else(|error| panic!("{error}"))
}

/// [`run`], with choices.
#[derive(Debug)]
pub struct Runner {
    clock: VirtualClock,
    has_io: bool,
}

impl Runner {
    /// A runner on `clock`, which may be set up or shared beforehand.
    pub fn new(clock: VirtualClock) -> Self {
        Self {
            clock,
            has_io: true,
        }
    }

    /// Turns tokio's I/O driver off, which makes each step cheaper. Using a socket then panics.
    pub fn without_io(self) -> Self {
        Self {
            has_io: false,
            ..self
        }
    }

    /// Runs `main` to its end.
    pub fn run<F: Future>(self, main: impl FnOnce(Arc<VirtualClock>) -> F) -> Result<F::Output> {
        let mut builder = Builder::new_current_thread();
        if self.has_io {
            builder.enable_io();
        }
        count_blocking_tasks(&mut builder, &self.clock);
        builder.on_thread_park(|| {
            // A callback that this step runs may drive another runtime.
            if let Some(mut skipper) = SKIPPER.take() {
                skipper.step();
                SKIPPER.set(Some(skipper));
            }
        });
        let runtime = builder
            .build()
            .map_err(Error::os("build a tokio runtime"))?;
        let result = catch_unwind(AssertUnwindSafe(|| {
            runtime.block_on(self.skip_around(main))
        }));
        // Waiting for a blocking task that sleeps on the clock would be waiting for ever.
        let has_blocking_tasks = self.clock.has_claims();
        let skipped = self.clock.set_skip(has_blocking_tasks);
        drop(runtime);
        let stopped = self.clock.set_skip(false);
        let output = result.unwrap_or_else(|panic| resume_unwind(panic))?;
        skipped.and(stopped).map(|()| output)
    }

    async fn skip_around<F: Future>(
        &self,
        main: impl FnOnce(Arc<VirtualClock>) -> F,
    ) -> Result<F::Output> {
        let runtime = std::future::poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        let root = Arc::new(Root {
            is_woken: true.into(),
            has_failed: false.into(),
            error: Mutex::new(None),
            runtime,
        });
        let reactor = self.has_io.then(Reactor::find).transpose()?;
        let advance = self.clock.begin(Goal::Skip, Manner::Async)?;
        let skipper = Skipper {
            advance,
            reactor,
            root: root.clone(),
            clock: self.clock.clone(),
            runtime: Handle::current(),
        };
        let _installed = Installed(SKIPPER.replace(Some(Box::new(skipper))));
        let waker = Waker::from(root.clone());
        let mut main = pin!(main(Arc::new(self.clock.clone())));
        std::future::poll_fn(|_| {
            if root.has_failed.load(Acquire)
                && let Some(error) = root.error.lock().take()
            {
                return Poll::Ready(Err(error));
            }
            if !(root.is_woken.load(Acquire) && root.is_woken.swap(false, AcqRel)) {
                return Poll::Pending;
            }
            SKIPPER.with_borrow_mut(|skipper| {
                skipper
                    .iter_mut()
                    .for_each(|skipper| skipper.advance.main_task_woke())
            });
            main.as_mut().poll(&mut Context::from_waker(&waker)).map(Ok)
        })
        .await
    }
}

thread_local! {
    static SKIPPER: RefCell<Option<Box<Skipper>>> = const { RefCell::new(None) };
    static BLOCKING_TASK: RefCell<Option<Claim>> = const { RefCell::new(None) };
}

/// Puts back the skipper that was there before.
struct Installed(Option<Box<Skipper>>);

impl Drop for Installed {
    fn drop(&mut self) {
        drop(SKIPPER.replace(self.0.take()));
    }
}

/// The main task's waker. The runtime can be turned without polling the main task.
struct Root {
    is_woken: AtomicBool,
    has_failed: AtomicBool,
    error: Mutex<Option<Error>>,
    runtime: Waker,
}

impl Wake for Root {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_woken.store(true, Release);
        self.runtime.wake_by_ref();
    }
}

struct Skipper {
    advance: Advance,
    reactor: Option<Reactor>,
    root: Arc<Root>,
    clock: VirtualClock,
    runtime: Handle,
}

impl Skipper {
    fn step(&mut self) {
        let has_work = self.root.is_woken.load(Acquire)
            || self.reactor.as_mut().is_some_and(Reactor::has_events);
        if !has_work {
            // An outside answer does not hold back a timer that is due already.
            let is_due = |next_ns| next_ns <= self.clock.now_ns();
            let mut own = Own::Idle;
            if let Some(reactor) = &mut self.reactor
                && !self.clock.next_deadline_ns().is_some_and(is_due)
            {
                self.advance.watch_sockets(reactor.sockets());
                own = reactor.observe_children(&self.clock);
            }
            match self.advance.step_with(own) {
                // A task is advancing the clock, and needs to see the runtime really park.
                Ok(Step::Wait(_)) if !self.advance.is_driving() => {
                    if self.advance.wake_when_free(self.root.runtime.clone()) {
                        return;
                    }
                }
                Ok(Step::Wait(pause)) => self.wait(pause),
                Ok(Step::Fire { token, deadline_ns }) => self.clock.run_token((token, deadline_ns)),
                Ok(_) => {}
                Err(error) => {
                    *self.root.error.lock() = Some(error);
                    self.root.has_failed.store(true, Release);
                }
            }
        }
        // Left alone, the runtime would park for good unless a task happened to be woken.
        if !self.root.is_woken.load(Acquire) {
            self.root.runtime.wake_by_ref();
        }
    }

    fn wait(&mut self, pause: Duration) {
        let has_work =
            self.root.is_woken.load(Acquire) || self.runtime.metrics().global_queue_depth() > 0;
        match &mut self.reactor {
            _ if has_work => {}
            Some(reactor) if !pause.is_zero() => drop(reactor.wait(pause)),
            _ => os::sleep(pause),
        }
    }
}

/// A blocking task holds time from the moment that its thread is asked for. With no keep-alive,
/// that thread lives only as long as it has tasks.
fn count_blocking_tasks(builder: &mut Builder, clock: &VirtualClock) {
    let starting = Arc::new(Mutex::new(Vec::new()));
    let (clock, started) = (clock.clone(), starting.clone());
    builder
        .thread_keep_alive(Duration::ZERO)
        .thread_name_fn(move || {
            starting
                .lock()
                .push(clock.count_as_running("a blocking task"));
            "tokio-blocking".into()
        })
        .on_thread_start(move || {
            let claim = started.lock().pop();
            BLOCKING_TASK.set(claim.inspect(Claim::tie_to_this_thread));
        })
        .on_thread_stop(|| drop(BLOCKING_TASK.take()));
}
