//! Reads entries in order, one chunk in memory at a time.

use std::sync::Arc;

use super::cbor::Unfit;
use super::mcap::{self, CHUNK, EVENTS_CHANNEL, FOOTER, FRAME_CHANNEL, Fields, MESSAGE, Message};
use super::payload::{Frame, Start, decode_entry};
use super::recording::Source;
use crate::error::{Error, Result};
use crate::recording::event::Entry;

enum Item {
    Start(Start),
    Entry(Entry),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Reading,
    Ended { is_recovered: bool },
    Failed,
}

/// A recording's entries. Damage is an error, which is the last item.
///
/// A file that was cut short or is still growing just runs out, with [`Self::is_complete`] false.
/// Asking again then gives whatever has been written since.
pub struct Entries {
    source: Arc<Source>,
    chunk_offset: u64,
    next_offset: u64,
    packed: Vec<u8>,
    records: Vec<u8>,
    position: usize,
    sequence: u64,
    first_wanted: u64,
    stage: Stage,
}

impl Entries {
    pub(super) fn new(source: Arc<Source>, offset: u64, sequence: u64) -> Self {
        Self {
            source,
            chunk_offset: offset,
            next_offset: offset,
            packed: Vec::new(),
            records: Vec::new(),
            position: 0,
            sequence,
            first_wanted: 0,
            stage: Stage::Reading,
        }
    }

    /// Passes over the entries before `sequence` without decoding them.
    pub(in crate::recording) fn starting_at(mut self, sequence: u64) -> Self {
        self.first_wanted = sequence;
        self
    }

    /// Whether the recording's end has been read.
    pub fn is_complete(&self) -> bool {
        matches!(self.stage, Stage::Ended { .. })
    }

    /// Whether that end was put there by a recovery, so that the run went on past it.
    pub fn is_recovered(&self) -> bool {
        self.stage == Stage::Ended { is_recovered: true }
    }

    /// The sequence number of the last entry read or passed over.
    pub fn last_sequence(&self) -> u64 {
        self.sequence
    }

    /// For a reader that has run out: fails if the recording has no end.
    pub fn check_complete(&self) -> Result<()> {
        if self.is_complete() {
            return Ok(());
        }
        Err(Error::Damaged(format!(
            "{} stops after #{} with no end: its recorder was killed, has failed or is still running\nhelp: `tickline trace recover` mends it",
            self.source.name, self.sequence
        )))
    }

    /// For a reader that has run out: where the last whole record ends.
    #[cfg(all(target_os = "linux", feature = "shared"))]
    pub(super) fn sound_length(&self) -> u64 {
        self.next_offset
    }

    pub(super) fn read_start(mut self) -> Result<Start> {
        match self.next_item()? {
            Some(Item::Start(start)) => Ok(start),
            _ => Err(Error::Damaged(format!(
                "{} is damaged: it has no start",
                self.source.name
            ))),
        }
    }

    fn next_item(&mut self) -> Result<Option<Item>> {
        while self.stage == Stage::Reading
            && (self.position < self.records.len() || self.load_chunk()?)
        {
            match self.take_record() {
                Ok(None) => {}
                Ok(item) => return Ok(item),
                Err(why) => return Err(self.source.damage(self.chunk_offset, why)),
            }
        }
        Ok(None)
    }

    /// False if no whole chunk is there yet.
    fn load_chunk(&mut self) -> Result<bool> {
        if self.try_load_chunk()? {
            return Ok(true);
        }
        // A finished file cannot run out. It may have been finished just now, so look once more.
        if !self.source.is_closed() {
            return Ok(false);
        }
        let why = Unfit("a record runs past the end of the file".into());
        self.try_load_chunk()?
            .then_some(true)
            .ok_or_else(|| self.source.damage(self.next_offset, why))
    }

    fn try_load_chunk(&mut self) -> Result<bool> {
        while let Some(record) = self.source.record_at(self.next_offset)? {
            let damage = |why| self.source.damage(record.offset, why);
            if record.opcode == FOOTER {
                return Err(damage(Unfit("its last events are missing".into())));
            }
            if !self.source.content(record, &mut self.packed)? {
                break;
            }
            self.next_offset = record.end();
            if record.opcode == CHUNK {
                mcap::unpack_chunk(&self.packed, &mut self.records).map_err(damage)?;
                (self.chunk_offset, self.position) = (record.offset, 0);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `None` for a record that is passed over.
    #[inline]
    fn take_record(&mut self) -> Result<Option<Item>, Unfit> {
        let mut fields = Fields(&self.records[self.position..]);
        let ([opcode], length) = (fields.array()?, fields.number()?);
        let content = fields.take(length)?;
        self.position = self.records.len() - fields.0.len();
        if opcode != MESSAGE {
            return Ok(None);
        }
        let (message, payload) = Message::parse(content)?;
        let next = self.sequence.wrapping_add(1);
        let missing = || Unfit(format!("event #{next} is missing"));
        match message.channel {
            EVENTS_CHANNEL if message.sequence != next as u32 => Err(missing()),
            EVENTS_CHANNEL if next < self.first_wanted => {
                self.sequence = next;
                Ok(None)
            }
            EVENTS_CHANNEL => {
                let entry = decode_entry(next, message.time_ns, payload)?;
                self.sequence = next;
                Ok(Some(Item::Entry(entry)))
            }
            FRAME_CHANNEL => match Frame::decode(message.time_ns, payload)? {
                Frame::Start(start) => Ok(Some(Item::Start(start))),
                Frame::End { events, .. } if events != self.sequence => Err(missing()),
                Frame::End { is_recovered, .. } => {
                    self.stage = Stage::Ended { is_recovered };
                    Ok(None)
                }
            },
            _ => Ok(None),
        }
    }
}

impl Iterator for Entries {
    type Item = Result<Entry>;

    fn next(&mut self) -> Option<Result<Entry>> {
        loop {
            match self.next_item().transpose()? {
                Ok(Item::Start(_)) => {}
                Ok(Item::Entry(entry)) => return Some(Ok(entry)),
                Err(error) => {
                    self.stage = Stage::Failed;
                    return Some(Err(error));
                }
            }
        }
    }
}
