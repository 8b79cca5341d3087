//! Recording, replaying and looking inside, through the public API.
#![cfg(feature = "recording")]

mod bindings;
mod damage;
mod inspect;
mod redaction;
mod replay;
#[cfg(feature = "tokio")]
mod session;
mod stored;

use std::sync::{Arc, Mutex};

use tickline::Notice;
use tickline::recording::{Entry, NoticeHandler, RecordOptions, Recorder, Recording};

fn record_with(options: RecordOptions, run: impl FnOnce(&Recorder)) -> Vec<u8> {
    let recorder = Recorder::in_memory(options);
    run(&recorder);
    recorder.finish().unwrap().bytes
}

fn record(run: impl FnOnce(&Recorder)) -> Recording {
    Recording::from_bytes(record_with(RecordOptions::default(), run)).unwrap()
}

fn entries(recording: &Recording) -> Vec<Entry> {
    recording.entries().map(Result::unwrap).collect()
}

/// A handler, and what it has been told.
fn notices() -> (NoticeHandler, Arc<Mutex<Vec<Notice>>>) {
    let told = Arc::<Mutex<Vec<Notice>>>::default();
    let kept = told.clone();
    (
        Arc::new(move |notice| kept.lock().unwrap().push(notice.clone())),
        told,
    )
}
