//! Looking inside a recording, for the command line and for the bindings.

mod changes;
mod diff;
mod export;
mod history;
mod state;
mod view;

pub(super) use changes::Step;
pub use changes::{Change, Changes, changes};
pub use diff::{Difference, first_difference};
pub use export::{write_json_lines, write_perfetto};
pub use history::{History, Moment};
pub use state::State;
pub use view::{MAX_VIEWED, write_view};
