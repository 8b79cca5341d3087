//! Gathers entries into chunks, and writes each chunk whole.

use std::io;

use super::cbor::Unfit;
use super::file::Output;
use super::mcap::{self, EVENTS_CHANNEL, FRAME_CHANNEL, Message};
use super::payload::{Frame, Start, encode_entry};
use super::{CHUNK_BYTES, MAX_EVENT_BYTES, MAX_RECORD_BYTES};
use crate::recording::event::Entry;
use crate::recording::ledger::Ledger;

/// The least that is written, before packing, between two marks.
const MARK_SPACING_BYTES: usize = 1 << 20;
/// With many timers pending, marks are large. They are spaced out to this many times their size.
const MARK_SPACING_FACTOR: usize = 32;

#[derive(Debug)]
pub struct Writer {
    output: Output,
    /// The records of the open chunk, and its first and last times.
    records: Vec<u8>,
    times_ns: [i64; 2],
    /// What goes out in the next write.
    packed: Vec<u8>,
    ledger: Ledger,
    bytes_until_mark: usize,
}

impl Writer {
    /// Nothing is written until the first flush.
    pub fn new(output: Output, start: Start) -> io::Result<Self> {
        let mut writer = Self::resume(output, Ledger::default(), start.time_ns);
        mcap::put_opening(&mut writer.packed);
        writer.put(FRAME_CHANNEL, 0, start.time_ns, |out| {
            Frame::Start(start).encode(out)
        })?;
        Ok(writer)
    }

    /// Goes on from where `ledger` stops.
    pub fn resume(output: Output, ledger: Ledger, time_ns: i64) -> Self {
        Self {
            output,
            records: Vec::new(),
            times_ns: [time_ns; 2],
            packed: Vec::new(),
            ledger,
            bytes_until_mark: MARK_SPACING_BYTES,
        }
    }

    pub fn last_sequence(&self) -> u64 {
        self.ledger.sequence
    }

    pub fn last_time_ns(&self) -> i64 {
        self.times_ns[1]
    }

    /// Whether `id` is a pending timer or an open call.
    pub fn is_open(&self, id: u64) -> bool {
        self.ledger.open.contains_key(&id)
    }

    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        self.put(EVENTS_CHANNEL, entry.sequence, entry.time_ns, |out| {
            encode_entry(entry, out)
        })?;
        self.ledger.count_in(entry);
        if self.records.len() >= CHUNK_BYTES {
            self.flush()
        } else {
            Ok(())
        }
    }

    /// A message that is refused leaves the chunk as it was.
    #[inline]
    fn put(
        &mut self,
        channel: u16,
        sequence: u64,
        time_ns: i64,
        payload: impl FnOnce(&mut Vec<u8>) -> Result<(), Unfit>,
    ) -> io::Result<()> {
        let before = self.records.len();
        let message = Message {
            channel,
            sequence: sequence as u32,
            time_ns,
        };
        let mut result = message.put(&mut self.records, payload);
        if self.records.len() - before > MAX_EVENT_BYTES {
            result = Err(Unfit(format!(
                "an event takes more than {} MiB",
                MAX_EVENT_BYTES >> 20
            )));
        }
        if let Err(Unfit(why)) = result {
            self.records.truncate(before);
            return Err(io::Error::new(io::ErrorKind::InvalidData, why));
        }
        self.times_ns = [
            if before == 0 {
                time_ns
            } else {
                self.times_ns[0]
            },
            time_ns,
        ];
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if !self.records.is_empty() {
            mcap::put_chunk(&mut self.packed, self.times_ns, &self.records)?;
            self.bytes_until_mark = self.bytes_until_mark.saturating_sub(self.records.len());
        }
        if self.bytes_until_mark == 0 {
            self.put_mark();
        }
        let written = self.output.write(&self.packed);
        for buffer in [&mut self.records, &mut self.packed] {
            buffer.clear();
            buffer.shrink_to(4 * CHUNK_BYTES);
        }
        written
    }

    /// A mark only saves readers time, so one that does not fit is left out.
    fn put_mark(&mut self) {
        let before = self.packed.len();
        let result = mcap::put_mark(&mut self.packed, &self.ledger);
        let size = self.packed.len() - before;
        if result.is_err() || size > MAX_RECORD_BYTES {
            self.packed.truncate(before);
        }
        self.bytes_until_mark = MARK_SPACING_BYTES.max(size * MARK_SPACING_FACTOR);
    }

    /// Writes the end, which says that nothing is missing unless the recording `is_recovered`.
    pub fn end(&mut self, is_recovered: bool) -> io::Result<()> {
        let end = Frame::End {
            events: self.last_sequence(),
            is_recovered,
        };
        self.put(FRAME_CHANNEL, 1, self.last_time_ns(), |out| end.encode(out))?;
        self.flush()?;
        mcap::put_closing(&mut self.packed);
        self.flush()
    }

    /// Gives the bytes of a recording in memory.
    pub fn close(self) -> Vec<u8> {
        self.output.close()
    }
}
