//! The file: MCAP records that hold CBOR. `docs/recording.md` has its specification.
//!
//! The framing is done here because a recorder must write in flat memory for as long as a service
//! runs, and a reader must follow a growing file and distrust every length in it.

mod cbor;
mod entries;
mod file;
#[cfg(all(target_os = "linux", feature = "shared"))]
pub(crate) mod joint;
mod mcap;
mod payload;
mod recording;
mod recover;
mod writer;

pub use entries::Entries;
pub(super) use file::Output;
pub use file::save;
pub use payload::Start;
pub(super) use recording::Marks;
pub use recording::Recording;
pub use recover::{Recovered, recover};
pub(super) use writer::Writer;

/// The version that this release writes. It reads this one and every earlier one.
pub const FORMAT_VERSION: u32 = 1;
/// The most that one event may take, encoded.
pub const MAX_EVENT_BYTES: usize = 64 << 20;
/// How deep a value may nest.
pub const MAX_DEPTH: usize = 128;
/// The most values in one event. It bounds the memory that a small encoding can ask for.
const MAX_ITEMS: usize = 4 << 20;
/// A chunk is closed once it holds this much.
const CHUNK_BYTES: usize = 256 << 10;
/// The most that a record may take, packed or unpacked: an open chunk, an event, and framing.
const MAX_RECORD_BYTES: usize = MAX_EVENT_BYTES + (1 << 20);
