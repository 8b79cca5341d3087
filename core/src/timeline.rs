//! Now and the timers armed on it. Every change is reported to the sink.

use tickline_model::time::{Class, INVALID_NS};

use crate::error::{Error, Result};
use crate::event::{Event, Sink, TimerId};
use crate::queue::{Due, MAX_TIMERS, Queue};
use crate::text::{format_date, format_duration};

/// Checks that a date can be a value of now: from 1677-09-21 to 2262-04-11.
#[inline]
pub fn checked_time(time_ns: i128) -> Result<i64> {
    let time = i64::try_from(time_ns)
        .ok()
        .filter(|&time| time != INVALID_NS);
    time.ok_or_else(|| outside_the_timeline(time_ns))
}

#[cold]
fn outside_the_timeline(time_ns: i128) -> Error {
    Error::OutOfRange(format!(
        "{} is outside the timeline, which runs from 1677-09-21 to 2262-04-11",
        format_date(time_ns)
    ))
}

/// The time that an advance by `duration_ns` from `now_ns` ends at. Negative is an error.
pub fn time_after(now_ns: i64, duration_ns: i128) -> Result<i64> {
    if duration_ns < 0 {
        return Err(Error::InvalidInput(format!(
            "cannot advance by {}: now never goes back\nhelp: to set the date back, jump the wall",
            format_duration(duration_ns)
        )));
    }
    checked_time(duration_ns.saturating_add(now_ns.into()))
}

pub(crate) struct Timeline<T> {
    now_ns: i64,
    queue: Queue<T>,
    pub sink: Option<Box<dyn Sink>>,
}

impl<T> Timeline<T> {
    pub const fn new(now_ns: i64) -> Self {
        Self {
            now_ns,
            queue: Queue::new(),
            sink: None,
        }
    }

    pub fn now_ns(&self) -> i64 {
        self.now_ns
    }

    pub fn queue(&self) -> &Queue<T> {
        &self.queue
    }

    #[inline(always)]
    fn emit(&mut self, event: Event) {
        if let Some(sink) = &mut self.sink {
            sink.event(self.now_ns, event);
        }
    }

    /// Follows a now that is kept elsewhere: by real time, or by another process.
    pub fn catch_up(&mut self, now_ns: i64) {
        self.now_ns = self.now_ns.max(now_ns);
    }

    /// Moves now forward without firing anything.
    pub fn move_to(&mut self, time_ns: i64) {
        if time_ns > self.now_ns {
            self.now_ns = time_ns;
            self.emit(Event::Moved);
        }
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.queue.len() < MAX_TIMERS
    }

    /// Holds a timer that has no deadline yet.
    #[inline]
    pub fn insert(&mut self, class: Class, payload: T) -> TimerId {
        self.queue.insert(class, payload)
    }

    /// `insert` and `arm` in one.
    #[inline(always)]
    pub fn push(&mut self, deadline_ns: i64, class: Class, payload: impl FnOnce() -> T) -> TimerId {
        let id = self.queue.push(deadline_ns, class, payload);
        self.emit(Event::Armed {
            id,
            deadline_ns,
            class,
        });
        id
    }

    /// Gives a held timer a deadline. False if it is gone.
    #[inline]
    pub fn arm(&mut self, id: TimerId, deadline_ns: i64) -> bool {
        let class = self.queue.enqueue(id, deadline_ns);
        class
            .inspect(|&class| {
                self.emit(Event::Armed {
                    id,
                    deadline_ns,
                    class,
                })
            })
            .is_some()
    }

    /// Takes a held timer's deadline away.
    pub fn disarm(&mut self, id: TimerId) {
        if self.queue.dequeue(id) == Some(true) {
            self.emit(Event::Cancelled { id });
        }
    }

    /// Lets go of a timer, whether or not it has fired.
    #[inline]
    pub fn remove(&mut self, id: TimerId) -> Option<T> {
        let (payload, was_queued) = self.queue.remove(id)?;
        if was_queued {
            self.emit(Event::Cancelled { id });
        }
        Some(payload)
    }

    #[inline]
    pub fn get_mut(&mut self, id: TimerId) -> Option<&mut T> {
        self.queue.get_mut(id)
    }

    #[inline]
    pub fn peek(&mut self) -> Option<Due> {
        self.queue.peek()
    }

    /// Fires the earliest timer due by `limit_ns`, and moves now to its deadline.
    ///
    /// The timer stays held, so that it can be cancelled until its code runs, or armed again.
    #[inline]
    pub fn pop_due(&mut self, limit_ns: i64) -> Option<Due> {
        let due = self.queue.pop(limit_ns)?;
        self.reach(due);
        Some(due)
    }

    /// `pop_due` and `remove` in one, for a timer that `wanted` accepts.
    #[inline(always)]
    pub fn take_due(&mut self, limit_ns: i64, wanted: impl Fn(&T) -> bool) -> Option<(Due, T)> {
        let (due, payload) = self.queue.take(limit_ns, wanted)?;
        self.reach(due);
        Some((due, payload))
    }

    #[inline(always)]
    fn reach(
        &mut self,
        Due {
            id, deadline_ns, ..
        }: Due,
    ) {
        self.catch_up(deadline_ns);
        self.emit(Event::Fired { id, deadline_ns });
    }
}
