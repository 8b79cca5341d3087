//! Clocks: the timeline and the driver behind a lock, joined to threads, tasks and processes.
//!
//! One mutex guards a clock's [`state`]. Nothing of the user's runs under it: callbacks, wakers and
//! destructors are carried out of it first. The census has a lock of its own, never held with it.

mod advance;
mod advance_async;
mod claim;
mod closing;
mod date_timers;
mod delivery;
mod fork;
mod guests;
mod interval;
mod kinds;
mod lock;
mod now;
mod observe;
mod progress;
mod pump;
mod report;
mod role;
mod roster;
mod scheduler;
mod share;
mod sleep;
mod startup;
mod state;
mod status;
mod threads;
mod timeout;
mod timer;
mod tokens;
mod turns;
mod wait;
mod wall;
mod wall_mirror;
mod watchdog;

pub use advance::{Advance, Step};
#[cfg(feature = "tokio")]
pub(crate) use advance_async::Parking;
pub use claim::Claim;
pub use interval::{ClockInterval, interval};
pub use kinds::{Clock, SystemClock, VirtualClock, attach};
pub use observe::{InterpreterLock, Own};
pub use scheduler::{Kind, Scheduler};
pub use share::{ShareOptions, SharedTimeline, SpawnOptions};
pub use sleep::Sleep;
pub use status::{Participant, Status};
pub use threads::Thread;
pub use timeout::{Elapsed, Timeout, timeout};
pub use timer::{Callback, Timer, checked_period};
pub use tokens::{PendingToken, Tokens};
pub use turns::KeptTurn;
pub use wait::{Blocker, Waited};
pub use wall::HostWall;
