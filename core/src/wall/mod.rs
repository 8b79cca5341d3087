//! Wall-clock faults: what can be done to the date that a host reads, while now stays true.
//!
//! Nothing here locks or does I/O. The arithmetic is in `tickline_model::wall`.

mod fault;
mod grammar;
mod jitter;
mod walls;

pub use fault::{Fault, Leap};
pub use jitter::Jitter;
pub use tickline_model::page::{MAX_HOST_BYTES, MAX_HOSTS};
pub use tickline_model::wall::{Choice, Draws, Record, SETTABLE_NS, Slew, Undo, Wall};
pub use walls::{Context, Walls};
