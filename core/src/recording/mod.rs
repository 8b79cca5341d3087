//! Records all that a run takes from outside, replays it, and looks inside it.
//!
//! A [`Recorder`] and a [`Replayer`] have the same verbs. The program acts (`read`, `draw`, `arm`,
//! `call`, `cancel`, `checkpoint`) and the world answers (`fire`, `complete`, `input`, `fault`). A
//! replay checks each act against the recording, and gives out the answers in recorded order.
//!
//! ```
//! use tickline::recording::{RecordOptions, Recorder, Recording, Replayer, Turn, Value};
//!
//! let recorder = Recorder::in_memory(RecordOptions::default());
//! recorder.read("Date.now", 1_700_000_000_000_i64);
//! let call = recorder.call("effect", "price", "ACME");
//! recorder.complete(call, Ok(42.into()));
//! let bytes = recorder.finish()?.bytes;
//!
//! let replayer = Replayer::new(&Recording::from_bytes(bytes)?);
//! assert_eq!(replayer.read("Date.now")?, Value::Int(1_700_000_000_000));
//! let call = replayer.call("effect", "price", "ACME")?;
//! assert_eq!(replayer.turn()?, Turn::Complete { call, outcome: Ok(42.into()) });
//! replayer.finish()?;
//! # Ok::<(), tickline::Error>(())
//! ```

mod cursor;
mod event;
mod flusher;
mod format;
pub mod http;
mod inspect;
mod json;
mod ledger;
mod matching;
mod recorder;
mod redact;
mod replayer;
mod value;

use std::io::Write;
use std::sync::Arc;

pub use event::{Due, Entry, Event, Outcome};
#[cfg(all(target_os = "linux", feature = "shared"))]
pub(crate) use format::joint;
pub use format::{
    Entries, FORMAT_VERSION, MAX_DEPTH, MAX_EVENT_BYTES, Recording, Recovered, Start, recover, save,
};
pub use inspect::*;
pub use recorder::{RecordOptions, Recorded, Recorder};
pub use redact::{REDACTED, Redaction};
pub use replayer::{Divergence, Replayed, Replayer, Turn};
pub use value::Value;

use crate::error::{Notice, NoticeKind};

/// Takes a recorder's or a replayer's notices, on any thread, in place of standard error.
pub type NoticeHandler = Arc<dyn Fn(&Notice) + Send + Sync>;

fn notify(handler: Option<&NoticeHandler>, kind: NoticeKind, message: String) {
    match handler {
        Some(handler) => handler(&Notice { kind, message }),
        None => drop(writeln!(std::io::stderr(), "tickline: {message}")),
    }
}
