//! Sleeps and effects that a task awaits.
//!
//! A sleep is recorded only when it ends. Whether one is begun and dropped depends on the order in
//! which `select!` polls, which is random, and changes nothing that the engine can see.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::task::{Poll, Waker};

use super::{EFFECT, Mode, SLEEP, Session};
use crate::clock::Clock;
use crate::error::Result;
use crate::recording::{Due, Outcome, Replayer, Value};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Awaited {
    Sleep { deadline_ns: i64, order: u64 },
    Effect { call: u64 },
}

#[derive(Default)]
pub struct Waiters {
    sleeps_begun: u64,
    waiting: BTreeMap<Awaited, Waker>,
    ended: BTreeMap<Awaited, Outcome>,
}

/// Runs when a future is dropped, whether or not it has ended.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl Session {
    /// [`Self::effect`] for a task. Dropping the future records that the call was given up.
    pub async fn effect_async(
        &self,
        name: &str,
        arguments: impl Into<Value>,
        perform: impl IntoFuture<Output = Outcome>,
    ) -> Result<Outcome> {
        let call = match &self.0.mode {
            Mode::Record(recorder) => recorder.call(EFFECT, name, arguments),
            Mode::Replay(replayer) => replayer.call(EFFECT, name, arguments)?,
        };
        let _unless_complete = OnDrop(|| self.abandon(call));
        let Mode::Record(recorder) = &self.0.mode else {
            return Ok(self.wait_for(Awaited::Effect { call }).await);
        };
        let outcome = perform.await;
        recorder.complete(call, outcome.clone());
        Ok(outcome)
    }

    pub(super) async fn sleep_in_task(self, deadline_ns: i64) {
        if let Mode::Record(recorder) = &self.0.mode {
            self.scheduler().sleep_until(deadline_ns).await;
            return recorder.fire(recorder.arm(SLEEP, Due::At(deadline_ns)));
        }
        let order = {
            let waiters = &mut self.0.pending.lock().waiters;
            waiters.sleeps_begun += 1;
            waiters.sleeps_begun
        };
        let _ = self.wait_for(Awaited::Sleep { deadline_ns, order }).await;
    }

    async fn wait_for(&self, awaited: Awaited) -> Outcome {
        let _leave = OnDrop(|| {
            let waiters = &mut self.0.pending.lock().waiters;
            waiters.waiting.remove(&awaited);
            waiters.ended.remove(&awaited);
        });
        poll_fn(|context| {
            let waiters = &mut self.0.pending.lock().waiters;
            waiters
                .ended
                .remove(&awaited)
                .map(Poll::Ready)
                .unwrap_or_else(|| {
                    waiters.waiting.insert(awaited, context.waker().clone());
                    Poll::Pending
                })
        })
        .await
    }

    /// Ends the longest-waiting sleep that has this deadline.
    pub(super) fn end_sleep(&self, replayer: &Replayer, deadline_ns: i64) -> Result<()> {
        let [first, last] = [0, u64::MAX].map(|order| Awaited::Sleep { deadline_ns, order });
        let sleep = self
            .0
            .pending
            .lock()
            .waiters
            .waiting
            .range(first..last)
            .next()
            .map(|(sleep, _)| *sleep);
        let sleep = sleep.ok_or_else(|| replayer.diverge("nothing: no task sleeps until then"))?;
        replayer.arm(SLEEP, Due::At(deadline_ns))?;
        replayer.turn()?;
        self.end(sleep, Ok(Value::Null));
        Ok(())
    }

    pub(super) fn end_effect(&self, call: u64, outcome: Outcome) {
        self.end(Awaited::Effect { call }, outcome);
    }

    fn end(&self, awaited: Awaited, outcome: Outcome) {
        let mut pending = self.0.pending.lock();
        if let Some(waker) = pending.waiters.waiting.remove(&awaited) {
            pending.waiters.ended.insert(awaited, outcome);
            drop(pending);
            waker.wake();
        }
    }
}
