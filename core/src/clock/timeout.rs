//! A time limit on a future.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use super::kinds::Clock;
use super::sleep::Sleep;

/// The time limit came first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the deadline has passed")]
pub struct Elapsed;

pin_project_lite::pin_project! {
    /// The future from [`timeout`].
    #[derive(Debug)]
    #[must_use = "a timeout does nothing until it is awaited"]
    pub struct Timeout<F> {
        #[pin]
        future: F,
        limit: Sleep,
    }
}

/// Gives `future` until `duration` from now. A future that is ready at the deadline wins.
///
/// ```
/// # use std::time::Duration;
/// let outcome = tickline::run(0, |clock| async move {
///     tickline::timeout(&clock, Duration::from_secs(5), std::future::pending::<()>()).await
/// });
/// assert_eq!(outcome, Err(tickline::Elapsed));
/// ```
pub fn timeout<F: IntoFuture>(
    clock: impl Clock,
    duration: Duration,
    future: F,
) -> Timeout<F::IntoFuture> {
    Timeout {
        future: future.into_future(),
        limit: clock.sleep(duration),
    }
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, Elapsed>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        match this.future.poll(context) {
            Poll::Ready(value) => Poll::Ready(Ok(value)),
            Poll::Pending => Pin::new(this.limit).poll(context).map(|()| Err(Elapsed)),
        }
    }
}
