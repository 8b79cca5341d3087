//! One recording that many processes append to, each in turn under the file's lock.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::Output;
use super::recording::Recording;
use super::writer::Writer;
use crate::driver::DEFAULT_STALL_LIMIT;
use crate::os::FileLock;
use crate::recording::event::{Entry, Event};

/// One process's handle to such a recording.
#[derive(Debug)]
pub struct Joint {
    path: PathBuf,
    file: Arc<File>,
    /// The file's length after this process's last turn, and all that it knew then.
    last_turn: Option<(u64, Turn)>,
}

/// The right to append.
#[derive(Debug)]
pub struct Turn {
    writer: Writer,
    has_ended: bool,
    /// The pending timers, whoever wrote them.
    pub timers: BTreeMap<u64, Entry>,
}

impl Joint {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            path: path.into(),
            file: File::options().append(true).open(path)?.into(),
            last_turn: None,
        })
    }

    /// Does nothing once the recording has been ended.
    pub fn take_turn(&mut self, body: impl FnOnce(&mut Turn) -> io::Result<()>) -> io::Result<()> {
        let file = self.file.clone();
        let written = || file.metadata().map_or(0, |found| found.len());
        let _lock = FileLock::take(&file, DEFAULT_STALL_LIMIT, written)?;
        let length = fs::metadata(&self.path)?.len();
        let turn = match self.last_turn.take() {
            Some((left_at, turn)) if left_at == length => Some(turn),
            _ => self.catch_up().map_err(io::Error::other)?,
        };
        if let Some(mut turn) = turn {
            body(&mut turn)?;
            turn.writer.flush()?;
            self.last_turn = (!turn.has_ended).then_some((self.file.metadata()?.len(), turn));
        }
        Ok(())
    }

    fn catch_up(&self) -> Result<Option<Turn>, Box<dyn std::error::Error + Send + Sync>> {
        let recording = Recording::open(&self.path)?;
        let marks = recording.marks();
        let (ledger, entries) = recording.ledger_at(&marks, u64::MAX)?;
        if entries.is_complete() {
            return Ok(None);
        }
        // A writer that was killed may have left half a chunk.
        self.file.set_len(entries.sound_length())?;
        let state = recording.resolve(&marks, &ledger)?;
        let time_ns = state
            .last
            .map_or(recording.start().time_ns, |last| last.time_ns);
        Ok(Some(Turn {
            writer: Writer::resume(Output::File(self.file.try_clone()?), ledger, time_ns),
            has_ended: false,
            timers: state
                .timers
                .into_iter()
                .map(|entry| (entry.sequence, entry))
                .collect(),
        }))
    }
}

impl Turn {
    pub fn append(&mut self, time_ns: i64, host: &str, event: Event) -> io::Result<()> {
        let entry = Entry {
            sequence: self.writer.last_sequence() + 1,
            time_ns: time_ns.max(self.writer.last_time_ns()),
            host: host.into(),
            is_redacted: false,
            event,
        };
        self.writer.append(&entry)?;
        match entry.event.subject() {
            Some(timer) => self.timers.remove(&timer),
            None if matches!(entry.event, Event::Arm { .. }) => {
                self.timers.insert(entry.sequence, entry)
            }
            None => None,
        };
        Ok(())
    }

    pub fn end(&mut self) -> io::Result<()> {
        self.has_ended = true;
        self.writer.end(false)
    }
}

/// Starts such a recording at `path`.
pub fn begin(path: &Path, start: super::Start) -> crate::Result<()> {
    let written = Writer::new(Output::create(path)?, start).and_then(|mut writer| {
        writer.flush()?;
        Ok(writer.close())
    });
    written.map_err(crate::Error::os(format_args!(
        "record to {}",
        path.display()
    )))?;
    // Every writer has to be able to read it back.
    Recording::open(path).map(drop)
}
