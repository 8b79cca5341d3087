//! The reader of programs' files, which runs inside every `exec` under the preload.

use std::cell::Cell;
use std::ffi::CStr;

use tickline_model::program::{Image, Obstacle, refusal};

use crate::mutation::fuzz;

const PT_DYNAMIC: u64 = 2;
const PT_INTERP: u64 = 3;
const DT_SONAME: u8 = 14;

thread_local!(static READS: Cell<usize> = const { Cell::new(0) });

struct Bytes(Vec<u8>);

impl Image for Bytes {
    fn open(path: &CStr) -> Option<Self> {
        match path.to_bytes() {
            b"/static" => Some(Self(program(b".text", 0, b""))),
            b"/itself" => Some(Self(b"#!/itself".into())),
            _ => None,
        }
    }

    fn read_at(&self, bytes: &mut [u8], offset: u64) {
        READS.set(READS.get() + 1);
        let rest = self.0.iter().skip(offset.try_into().unwrap_or(usize::MAX));
        bytes
            .iter_mut()
            .zip(rest)
            .for_each(|(to, from)| *to = *from);
    }
}

/// The least ELF file that has one section, and one segment.
fn program(section: &[u8], segment_kind: u64, segment: &[u8]) -> Vec<u8> {
    let machine = if cfg!(target_arch = "aarch64") {
        183
    } else {
        62
    };
    let (segments, sections, contents) = (64, 120, 184);
    let mut file = vec![0; contents];
    file[..6].copy_from_slice(b"\x7fELF\x02\x01");
    for (offset, value) in [
        (18, machine),
        (32, segments),
        (40, sections),
        (56, 1),
        (60, 1),
        (segments, segment_kind as usize),
        (segments + 8, contents),
        (segments + 32, segment.len()),
        (sections + 24, contents + segment.len()),
    ] {
        file[offset] = value as u8;
    }
    [&file, segment, section].concat()
}

fn obstacle(file: &[u8]) -> Option<Obstacle> {
    READS.set(0);
    let found = refusal(Bytes(file.into()));
    assert!(READS.get() < 1000, "{} reads", READS.get());
    found
        .inspect(|found| assert!(found.to_string().starts_with("it")))
        .map(|found| found.obstacle)
}

#[test]
fn a_damaged_program_is_judged_in_a_few_reads() {
    let named = [[DT_SONAME].as_slice(), &[0; 15]].concat();
    let samples = [
        (program(b".text", PT_INTERP, b"/lib/ld-linux.so"), None),
        (program(b".text", PT_DYNAMIC, &named), None),
        (
            program(b".text", PT_DYNAMIC, &[0; 16]),
            Some(Obstacle::Static),
        ),
        (
            program(b".text", PT_INTERP, b"/lib/ld-musl-x.so"),
            Some(Obstacle::Foreign),
        ),
        (
            program(b".go.buildinfo", PT_INTERP, b"/lib/ld-linux.so"),
            Some(Obstacle::Go),
        ),
        (b"#! \t/static -x\n".into(), Some(Obstacle::Static)),
        (b"#!\n/static\n".into(), None),
        (b"#!/static\r\n".into(), None),
        (b"#!/itself\n".into(), None),
        ([b"#!".as_slice(), &[b'/'; 300]].concat(), None),
    ];
    for (file, expected) in &samples {
        assert_eq!(obstacle(file), *expected, "{}", file.escape_ascii());
    }
    fuzz(&samples.map(|(file, _)| file), 5_000, |file| {
        obstacle(file).is_some()
    });
}
