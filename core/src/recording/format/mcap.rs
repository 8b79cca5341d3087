//! The few MCAP records that a recording uses. Numbers are little-endian.

use std::io::{Read, Write};

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use minicbor::{Decoder, Encoder};

use super::cbor::{self, Unfit};
use super::{FORMAT_VERSION, MAX_RECORD_BYTES};
use crate::recording::ledger::Ledger;

pub const MAGIC: &[u8; 8] = b"\x89MCAP0\r\n";
/// The header's profile is this and the format's version.
pub const PROFILE: &str = "tickline/";
/// A record's opcode and length.
pub const PREFIX_BYTES: usize = 9;

pub const HEADER: u8 = 0x01;
pub const FOOTER: u8 = 0x02;
const CHANNEL: u8 = 0x04;
pub const MESSAGE: u8 = 0x05;
pub const CHUNK: u8 = 0x06;
const DATA_END: u8 = 0x0f;
/// In the range that MCAP leaves to applications, which other readers pass over.
pub const MARK: u8 = 0x80;

pub const EVENTS_CHANNEL: u16 = 1;
pub const FRAME_CHANNEL: u16 = 2;

/// Appends a record whose content `fill` appends.
#[inline]
fn put_record<T>(out: &mut Vec<u8>, opcode: u8, fill: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    out.extend_from_slice(&[opcode, 0, 0, 0, 0, 0, 0, 0, 0]);
    let start = out.len();
    let result = fill(out);
    let length = (out.len() - start) as u64;
    out[start - 8..start].copy_from_slice(&length.to_le_bytes());
    result
}

fn put_text(out: &mut Vec<u8>, text: &str) {
    out.extend((text.len() as u32).to_le_bytes());
    out.extend(text.as_bytes());
}

pub fn put_opening(out: &mut Vec<u8>) {
    out.extend(MAGIC);
    put_record(out, HEADER, |out| {
        put_text(out, &format!("{PROFILE}{FORMAT_VERSION}"));
        put_text(out, concat!("tickline ", env!("CARGO_PKG_VERSION")));
    });
    for (id, topic) in [(EVENTS_CHANNEL, "events"), (FRAME_CHANNEL, "recording")] {
        put_record(out, CHANNEL, |out| {
            let (no_schema, no_metadata) = ([0; 2], [0; 4]);
            out.extend(id.to_le_bytes().into_iter().chain(no_schema));
            put_text(out, topic);
            put_text(out, "cbor");
            out.extend(no_metadata);
        });
    }
}

/// There is no summary section, since gathering one takes memory that grows with the file.
pub fn put_closing(out: &mut Vec<u8>) {
    put_record(out, DATA_END, |out| out.extend([0; 4]));
    put_record(out, FOOTER, |out| out.extend([0; 20]));
    out.extend(MAGIC);
}

#[derive(Clone, Copy)]
pub struct Message {
    pub channel: u16,
    pub sequence: u32,
    pub time_ns: i64,
}

impl Message {
    #[inline]
    pub fn put<T>(self, out: &mut Vec<u8>, payload: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        put_record(out, MESSAGE, |out| {
            out.extend_from_slice(&self.channel.to_le_bytes());
            out.extend_from_slice(&self.sequence.to_le_bytes());
            out.extend_from_slice([self.time_ns.to_le_bytes(); 2].as_flattened());
            payload(out)
        })
    }

    pub fn parse(content: &[u8]) -> Result<(Self, &[u8]), Unfit> {
        let mut fields = Fields(content);
        let message = Self {
            channel: u16::from_le_bytes(fields.array()?),
            sequence: u32::from_le_bytes(fields.array()?),
            time_ns: i64::from_le_bytes(fields.array()?),
        };
        let _publish_time = fields.number()?;
        Ok((message, fields.0))
    }
}

pub fn put_chunk(out: &mut Vec<u8>, times_ns: [i64; 2], records: &[u8]) -> std::io::Result<()> {
    put_record(out, CHUNK, |out| {
        out.extend(times_ns.map(i64::to_le_bytes).as_flattened());
        out.extend((records.len() as u64).to_le_bytes());
        out.extend(crc32fast::hash(records).to_le_bytes());
        put_text(out, "lz4");
        out.extend([0; 8]);
        let start = out.len();
        let frame = FrameInfo::new().block_size(BlockSize::Max64KB);
        let mut packer = FrameEncoder::with_frame_info(frame, &mut *out);
        packer.write_all(records)?;
        packer.finish()?;
        let length = (out.len() - start) as u64;
        out[start - 8..start].copy_from_slice(&length.to_le_bytes());
        Ok(())
    })
}

/// Puts a chunk's records in `records`, once they have passed their checksum.
pub fn unpack_chunk(content: &[u8], records: &mut Vec<u8>) -> Result<(), Unfit> {
    let mut fields = Fields(content);
    let _times = fields.take(16)?;
    let (size, checksum) = (fields.number()?, u32::from_le_bytes(fields.array()?));
    let (compression, length) = (fields.text()?, fields.number()?);
    let packed = fields.take(length)?;
    if size > MAX_RECORD_BYTES as u64 {
        return Err(oversized(size));
    }
    if compression != b"lz4" || !fields.0.is_empty() {
        return Err(Unfit("a chunk is not one LZ4 frame".into()));
    }
    records.clear();
    let unpacked = FrameDecoder::new(packed)
        .take(size + 1)
        .read_to_end(records);
    if unpacked.is_err() || records.len() as u64 != size || crc32fast::hash(records) != checksum {
        records.clear();
        return Err(Unfit("a chunk fails its checksum".into()));
    }
    Ok(())
}

pub fn oversized(size: u64) -> Unfit {
    Unfit(format!(
        "a record claims {size} bytes, and the limit is {MAX_RECORD_BYTES}"
    ))
}

pub fn put_mark(out: &mut Vec<u8>, ledger: &Ledger) -> Result<(), Unfit> {
    put_record(out, MARK, |out| {
        let start = out.len();
        out.extend(ledger.sequence.to_le_bytes());
        cbor::encode(&mut Encoder::new(out), &ledger.to_value())?;
        out.extend(crc32fast::hash(&out[start..]).to_le_bytes());
        Ok(())
    })
}

pub fn parse_mark(content: &[u8]) -> Option<Ledger> {
    let (checked, checksum) = content.split_last_chunk()?;
    let (sequence, ledger) = checked.split_first_chunk()?;
    (crc32fast::hash(checked) == u32::from_le_bytes(*checksum)).then_some(())?;
    let value = cbor::decode(&mut Decoder::new(ledger)).ok()?;
    Ledger::from_value(u64::from_le_bytes(*sequence), &value)
}

/// Takes fields off the front of a record.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn take(&mut self, length: u64) -> Result<&'a [u8], Unfit> {
        let taken = usize::try_from(length)
            .ok()
            .and_then(|length| self.0.split_off(..length));
        taken.ok_or_else(|| Unfit("a record is shorter than its fields".into()))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Unfit> {
        self.take(N as u64)
            .map(|bytes| std::array::from_fn(|index| bytes[index]))
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64, Unfit> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn text(&mut self) -> Result<&'a [u8], Unfit> {
        let length = u32::from_le_bytes(self.array()?);
        self.take(length.into())
    }
}
