//! One deterministic virtual timeline for a whole system.
//!
//! Code reads time and sleeps through a [`Clock`]. In production that is a [`SystemClock`]; in a
//! test it is a [`VirtualClock`], which processes in any language can share.
//!
//! ```
//! use std::time::Duration;
//! use tickline::Clock;
//!
//! let woke_at_ns = tickline::run(0, |clock| async move {
//!     clock.sleep(Duration::from_secs(3600)).await;
//!     clock.now_ns()
//! });
//! assert_eq!(woke_at_ns, 3_600_000_000_000);
//! ```
//!
//! Language bindings, and programs that want callback timers, use the [`Scheduler`] underneath.

pub mod abi;
mod census;
mod clock;
mod driver;
mod error;
mod event;
pub mod event_loop;
pub mod os;
mod queue;
#[cfg(feature = "recording")]
pub mod recording;
#[cfg(feature = "recording")]
mod session;
pub mod shared;
pub mod text;
mod timeline;
#[cfg(feature = "tokio")]
mod tokio;
pub mod wall;

pub use tickline_model::rng::Rng;
pub use tickline_model::time::{Class, INVALID_NS};

pub use crate::census::OwnSockets;
pub use crate::clock::*;
pub use crate::driver::{
    DEFAULT_STALL_LIMIT, Goal, LONGEST_POLL, MOST_TURNS_TO_SETTLE, Manner, stall_limit_under,
};
pub use crate::error::{Error, Notice, NoticeKind, Result};
pub use crate::event::{Event, Sink, TimerId};
#[cfg(feature = "recording")]
pub use crate::recording::{Recorder, Replayer};
#[cfg(feature = "recording")]
pub use crate::session::Session;
pub use crate::timeline::{checked_time, time_after};
#[cfg(feature = "tokio")]
pub use crate::tokio::{Runner, run};

/// Whether this build can share a timeline between processes.
pub const fn can_share() -> bool {
    shared::CAN_SHARE
}
