//! Damage that a checksum does not catch, as in a file that another program wrote.

use std::io::{Read, Write};

use lz4_flex::frame::{FrameDecoder, FrameEncoder};
use tickline::Session;
use tickline::recording::{self, Recording, Replayer};

use crate::mutation::fuzz;

/// From a chunk's opcode to its packed records.
const CHUNK_HEAD: usize = 52;

fn number(bytes: &[u8]) -> usize {
    u64::from_le_bytes(*bytes.first_chunk().unwrap()) as usize
}

/// What comes before a file's first chunk, its records, and what comes after it.
fn unpack(file: &[u8]) -> (&[u8], Vec<u8>, &[u8]) {
    let next = |&at: &usize| Some(at + 9 + number(&file[at + 1..]));
    let mut starts = std::iter::successors(Some(8), next);
    let (start, end) = (
        starts.find(|&at| file[at] == 6).unwrap(),
        starts.next().unwrap(),
    );
    let mut records = Vec::new();
    FrameDecoder::new(&file[start + CHUNK_HEAD..end])
        .read_to_end(&mut records)
        .unwrap();
    (&file[..start], records, &file[end..])
}

fn pack(records: &[u8]) -> Vec<u8> {
    let mut packer = FrameEncoder::new(Vec::new());
    packer.write_all(records).unwrap();
    let packed = packer.finish().unwrap();
    let length = |count: usize| (count as u64).to_le_bytes();
    [
        &[6][..],
        &length(CHUNK_HEAD - 9 + packed.len()),
        &[0; 16],
        &length(records.len()),
        &crc32fast::hash(records).to_le_bytes(),
        b"\x03\0\0\0lz4",
        &length(packed.len()),
        &packed,
    ]
    .concat()
}

/// Puts the file through every reader, and says whether all of it could be read.
fn read_every_way(file: Vec<u8>) -> bool {
    let Ok(recording) = Recording::from_bytes(file) else {
        return false;
    };
    let (mut lines, mut slices) = (Vec::new(), Vec::new());
    let is_whole = recording::write_json_lines(recording.entries(), &mut lines).is_ok();
    for line in lines.split_inclusive(|&byte| byte == b'\n') {
        serde_json::from_slice::<serde_json::Value>(line).unwrap();
    }
    let start_ns = recording.start().time_ns;
    if recording::write_perfetto(recording.entries(), start_ns, &mut slices).is_ok() {
        serde_json::from_slice::<serde_json::Value>(&slices).unwrap();
    }
    let page = recording::write_view("", recording.entries(), &mut std::io::sink());
    assert_eq!(page.is_ok(), is_whole);
    for entry in recording.entries().map_while(Result::ok) {
        assert!(!entry.to_string().contains('\x1b'));
    }
    let difference = recording::first_difference(recording.entries(), recording.entries(), 1, true);
    assert!(difference.ok().flatten().is_none());
    let _ = recording.state(None).map(|state| state.to_string());
    let _ = recording
        .history(None)
        .map(|history| history.timeline().len());
    let replayer = Replayer::new(&recording);
    replayer.on_notice(std::sync::Arc::new(|_| {}));
    let _ = Session::try_from(replayer).map(|session| session.feed(|_, _| Ok(())));
    is_whole
}

const STORED: &[u8] = include_bytes!("../../../tests/recording/stored/v1/events.mcap");

#[test]
fn any_records_in_a_sound_chunk_are_read_or_refused() {
    let (before, records, after) = unpack(STORED);
    let read = |records: &[u8]| read_every_way([before, &pack(records), after].concat());
    assert!(read(&records));
    fuzz(&[&records], 500, read);
}

#[test]
fn any_file_is_read_or_refused() {
    fuzz(&[STORED], 200, |file| read_every_way(file.into()));
}
