//! Looking inside a recording, for the command line and for the bindings.

mod changes;
mod diff;
mod history;
mod state;

pub(super) use changes::Step;
pub use changes::{Change, Changes, changes};
pub use diff::{Difference, first_difference};
pub use history::{History, Moment};
pub use state::State;
