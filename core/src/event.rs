//! What happens on a timeline, for whoever records it.

use tickline_model::time::Class;

/// Names a timer for as long as it is pending. An id is never 0 and never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TimerId(pub u64);

impl TimerId {
    pub(crate) fn new(generation: u32, index: u32) -> Self {
        Self(u64::from(generation) << 32 | u64::from(index))
    }

    /// A small number that no other pending timer has, fit to index an array.
    pub fn index(self) -> u32 {
        self.0 as u32
    }

    pub(crate) fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

/// One change to a timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say all there is")]
pub enum Event {
    /// A timer was armed, or given a new deadline.
    Armed {
        id: TimerId,
        deadline_ns: i64,
        class: Class,
    },
    /// A timer came due.
    Fired { id: TimerId, deadline_ns: i64 },
    /// A timer was removed before it came due.
    Cancelled { id: TimerId },
    /// An advance moved now to a time at which no timer fired.
    Moved,
}

/// Takes a timeline's events, in order. It runs with the clock locked, so it must not use the clock.
pub trait Sink: Send {
    /// `event` happened, leaving now at `now_ns`.
    fn event(&mut self, now_ns: i64, event: Event);
}
