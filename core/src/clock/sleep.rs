//! The future that waits on a clock. It needs no particular runtime.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use tickline_model::time::Class;

use super::now::forget_reads;
use super::scheduler::{Kind, Scheduler};
use super::timer::{Entry, When};
use crate::error::Result;
use crate::event::TimerId;

/// Ends at its deadline. Its timer is armed when it is first polled, and cancelled when it is dropped.
///
/// # Panics
///
/// If its shared timeline is closed, or that timeline's owner dies. [`Sleep::checked`] gives the error instead.
#[must_use = "a sleep does nothing until it is awaited"]
pub struct Sleep(Stage);

enum Stage {
    Unarmed(Scheduler, Deadline),
    Armed(Scheduler, TimerId),
    Custom(Pin<Box<dyn Future<Output = ()> + Send>>),
    Done,
}

/// Keeps the rare and large kind of deadline out of every sleep.
enum Deadline {
    At(i64),
    Other(Box<When>),
}

impl Sleep {
    pub(super) fn on(scheduler: Scheduler, when: When) -> Self {
        Self(Stage::Unarmed(
            scheduler,
            match when {
                When::At(deadline_ns) => Deadline::At(deadline_ns),
                when => Deadline::Other(Box::new(when)),
            },
        ))
    }

    /// A sleep that is `future`, for a [`Clock`](super::Clock) of your own.
    pub fn from_future(future: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(Stage::Custom(Box::pin(future)))
    }

    /// Sleeps, and gives an error if the timeline is lost.
    pub async fn checked(mut self) -> Result<()> {
        std::future::poll_fn(|context| self.poll_checked(context)).await
    }

    #[inline]
    fn poll_checked(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        match std::mem::replace(&mut self.0, Stage::Done) {
            Stage::Unarmed(scheduler, deadline) => {
                let when = match deadline {
                    Deadline::At(deadline_ns) => When::At(deadline_ns),
                    Deadline::Other(when) => *when,
                };
                let Some(id) = arm(&scheduler, when, context)? else {
                    return Poll::Ready(Ok(()));
                };
                self.0 = Stage::Armed(scheduler, id);
            }
            Stage::Armed(scheduler, id) => {
                if has_fired(&scheduler, id, context)? {
                    return Poll::Ready(Ok(()));
                }
                self.0 = Stage::Armed(scheduler, id);
            }
            Stage::Custom(mut future) => {
                if future.as_mut().poll(context).is_ready() {
                    return Poll::Ready(Ok(()));
                }
                self.0 = Stage::Custom(future);
            }
            Stage::Done => return Poll::Ready(Ok(())),
        }
        Poll::Pending
    }
}

/// `None` if the deadline has come already.
#[inline]
fn arm(scheduler: &Scheduler, when: When, context: &Context<'_>) -> Result<Option<TimerId>> {
    let entry = Entry::Task(context.waker().clone());
    let mut state = scheduler.lock();
    state.check_can_arm()?;
    if scheduler.has_come(&state, when) {
        return Ok(None);
    }
    if scheduler.kind() != Kind::System && state.enter_current_thread() {
        #[cfg(all(feature = "tokio", target_os = "linux"))]
        {
            drop(state);
            crate::tokio::enter_workers(scheduler);
            return arm(scheduler, when, context);
        }
    }
    let id = scheduler.insert(&mut state, when, Class::Ordinary, entry);
    scheduler.unlock(state);
    Ok(Some(id))
}

/// Reaching the deadline is not enough: of two tied sleeps, the second must wait its turn.
#[inline]
fn has_fired(scheduler: &Scheduler, id: TimerId, context: &Context<'_>) -> Result<bool> {
    let mut state = scheduler.lock();
    let Some(Entry::Task(waker)) = state.timeline.get_mut(id) else {
        forget_reads();
        return Ok(true);
    };
    let replaced = (!waker.will_wake(context.waker()))
        .then(|| std::mem::replace(waker, context.waker().clone()));
    let result = state.check_not_lost();
    drop(state);
    drop(replaced);
    if result.is_err() {
        scheduler.cancel(id);
    }
    result.map(|()| false)
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.poll_checked(context)
            .map(|result| result.unwrap_or_else(|error| panic!("{error}")))
    }
}

impl Drop for Sleep {
    #[inline]
    fn drop(&mut self) {
        if let Stage::Armed(scheduler, id) = &self.0 {
            scheduler.cancel(*id);
        }
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Sleep").finish_non_exhaustive()
    }
}
