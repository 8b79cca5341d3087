//! An open recording, and finding a place in it.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::cbor::Unfit;
use super::entries::Entries;
use super::mcap::{self, Fields, HEADER, MAGIC, MARK, PREFIX_BYTES, PROFILE};
use super::payload::Start;
use super::{FORMAT_VERSION, MAX_RECORD_BYTES};
use crate::error::{Error, Result};
use crate::recording::ledger::Ledger;

trait Seekable: Read + Seek + Send {}
impl<T: Read + Seek + Send> Seekable for T {}

/// A recording's bytes, which any number of readers share.
pub(super) struct Source {
    pub name: String,
    bytes: Mutex<Box<dyn Seekable>>,
}

/// Where a record is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    pub opcode: u8,
    pub offset: u64,
    length: u64,
}

impl Record {
    pub fn end(self) -> u64 {
        self.offset + PREFIX_BYTES as u64 + self.length
    }
}

impl Source {
    /// False if the bytes end first.
    fn read(&self, from: SeekFrom, length: u64, out: &mut Vec<u8>) -> Result<bool> {
        let mut bytes = self.bytes.lock();
        out.clear();
        out.reserve(length.min(1 << 20) as usize);
        let read = bytes
            .seek(from)
            .and_then(|_| bytes.by_ref().take(length).read_to_end(out));
        read.map_err(Error::os(format_args!("read {}", self.name)))?;
        Ok(out.len() as u64 == length)
    }

    /// `None` if the bytes end inside the record's prefix.
    pub fn record_at(&self, offset: u64) -> Result<Option<Record>> {
        let mut prefix = Vec::new();
        self.read(SeekFrom::Start(offset), PREFIX_BYTES as u64, &mut prefix)?;
        let mut fields = Fields(&prefix);
        let (Ok([opcode]), Ok(length)) = (fields.array(), fields.number()) else {
            return Ok(None);
        };
        match length {
            _ if opcode == 0 => Err(self.damage(offset, Unfit("there is no record there".into()))),
            _ if length > MAX_RECORD_BYTES as u64 => {
                Err(self.damage(offset, mcap::oversized(length)))
            }
            _ => Ok(Some(Record {
                opcode,
                offset,
                length,
            })),
        }
    }

    /// False if the bytes end inside the record.
    pub fn content(&self, record: Record, out: &mut Vec<u8>) -> Result<bool> {
        self.read(
            SeekFrom::Start(record.end() - record.length),
            record.length,
            out,
        )
    }

    /// Whether the bytes end as a finished file's do.
    pub fn is_closed(&self) -> bool {
        let mut tail = Vec::new();
        self.read(SeekFrom::End(-8), 8, &mut tail).is_ok() && tail == MAGIC
    }

    pub fn damage(&self, offset: u64, Unfit(why): Unfit) -> Error {
        Error::Damaged(format!(
            "{} is damaged at byte {offset}: {why}\nhelp: `tickline trace recover` keeps what comes before that",
            self.name
        ))
    }

    /// Checks the magic and the version, and gives the offset of the first record after them.
    fn check_opening(&self) -> Result<u64> {
        let refuse =
            |why: &str| Error::Damaged(format!("{} is not a tickline recording: {why}", self.name));
        let mut bytes = Vec::new();
        self.read(SeekFrom::Start(0), MAGIC.len() as u64, &mut bytes)?;
        if bytes != MAGIC {
            return Err(refuse(if bytes.is_empty() {
                "it is empty"
            } else {
                "it is not an MCAP file"
            }));
        }
        let header = match self.record_at(MAGIC.len() as u64) {
            Ok(Some(header)) if header.opcode == HEADER && self.content(header, &mut bytes)? => {
                header
            }
            _ => return Err(refuse("it has no header")),
        };
        let profile = Fields(&bytes)
            .text()
            .ok()
            .and_then(|text| str::from_utf8(text).ok());
        match profile.and_then(|profile| profile.strip_prefix(PROFILE)?.parse::<u32>().ok()) {
            Some(1..=FORMAT_VERSION) => Ok(header.end()),
            Some(version) => Err(Error::Unsupported(format!(
                "{} is in format {version}, and this release of tickline reads up to {FORMAT_VERSION}\nhelp: upgrade tickline",
                self.name
            ))),
            None => Err(refuse("another program wrote it")),
        }
    }
}

/// A recording to read. Clones share the open file, and nothing is read until it is asked for.
#[derive(Clone)]
pub struct Recording {
    source: Arc<Source>,
    first_offset: u64,
    start: Arc<Start>,
}

impl Recording {
    /// Opens a file, which may be cut short or still growing.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        // Opening a pipe would wait for a writer, and it could not be searched.
        let file = std::fs::metadata(&path).and_then(|about| match about.is_file() {
            true => File::open(&path),
            false => Err(io::Error::other("it is not a file")),
        });
        let file = file.map_err(Error::os(format_args!("read {name}")))?;
        Self::new(name, Box::new(file))
    }

    /// Reads a recording that is in memory.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        Self::new("the recording".into(), Box::new(Cursor::new(bytes.into())))
    }

    fn new(name: String, bytes: Box<dyn Seekable>) -> Result<Self> {
        let source = Arc::new(Source {
            name,
            bytes: Mutex::new(bytes),
        });
        let first_offset = source.check_opening()?;
        let start = Arc::new(Entries::new(source.clone(), first_offset, 0).read_start()?);
        Ok(Self {
            source,
            first_offset,
            start,
        })
    }

    /// What the recording says of itself.
    pub fn start(&self) -> &Start {
        &self.start
    }

    /// Its entries from the first, in flat memory.
    pub fn entries(&self) -> Entries {
        Entries::new(self.source.clone(), self.first_offset, 0)
    }

    /// Its entries from `sequence` on. Little of what comes before is read.
    pub fn entries_from(&self, sequence: u64) -> Entries {
        let (_, entries) = self.resume(&self.marks(), sequence.saturating_sub(1));
        entries.starting_at(sequence)
    }

    /// Whether it ends as a finished file does.
    pub fn is_closed(&self) -> bool {
        self.source.is_closed()
    }

    /// Finds the marks by stepping over the chunks. Damage is left for whoever reads that far.
    pub(in crate::recording) fn marks(&self) -> Marks {
        let (mut marks, mut offset, mut bytes) = (Vec::new(), self.first_offset, Vec::new());
        while let Ok(Some(record)) = self.source.record_at(offset) {
            let content = SeekFrom::Start(offset + PREFIX_BYTES as u64);
            if record.opcode == MARK && self.source.read(content, 8, &mut bytes).is_ok() {
                // Real marks are far apart, which keeps this list small whatever the file holds.
                let is_apart = marks
                    .last()
                    .is_none_or(|(_, last): &(u64, Record)| offset - last.offset > 1024);
                marks.extend(
                    Fields(&bytes)
                        .number()
                        .ok()
                        .filter(|_| is_apart)
                        .map(|sequence| (sequence, record)),
                );
            }
            offset = record.end();
        }
        Marks(marks)
    }

    /// The latest sound ledger that stops at or before `sequence`, and the entries after it.
    pub(in crate::recording) fn resume(&self, marks: &Marks, sequence: u64) -> (Ledger, Entries) {
        let mut bytes = Vec::new();
        let mut earlier = marks.0.iter().rev().filter(|(at, _)| *at <= sequence);
        let found = earlier.find_map(|&(_, record)| {
            self.source.content(record, &mut bytes).ok()?;
            Some((mcap::parse_mark(&bytes)?, record.end()))
        });
        let (ledger, offset) = found.unwrap_or_else(|| (Ledger::default(), self.first_offset));
        let entries = Entries::new(self.source.clone(), offset, ledger.sequence);
        (ledger, entries)
    }
}

/// The places from which reading can start, each with the last sequence number before it.
pub(in crate::recording) struct Marks(Vec<(u64, Record)>);

impl Marks {
    /// Whether a reader that has read `from` gets to `to` sooner by resuming at a mark.
    pub fn lie_between(&self, from: u64, to: u64) -> bool {
        let next = self.0.partition_point(|(at, _)| *at <= from);
        self.0.get(next).is_some_and(|(at, _)| *at < to)
    }
}

/// Its path, or "the recording".
impl Display for Recording {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.source.name)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Recording")
            .field(&self.source.name)
            .finish()
    }
}
