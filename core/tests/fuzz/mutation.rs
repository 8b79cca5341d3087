//! Makes near misses of good input, which reach further into a parser than noise does.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use tickline::Rng;

const PIECES: [&[u8]; 24] = [
    b"0",
    b"9",
    b"-",
    b"+",
    b".",
    b" ",
    b":",
    b",",
    b"\"",
    b"'",
    b"\\",
    b"=",
    b"\0",
    b"\x1b",
    b"\x7f",
    b"\x9b",
    b"\xbb",
    b"\xff\xff\xff\xff\xff\xff\xff\xff",
    b"\xc3\xa9",
    b"\xe2\x88\x92",
    b"\xc4\xb0",
    b"999999999",
    b"9223372036854775808",
    b"e308",
];

fn below(rng: &mut Rng, limit: usize) -> usize {
    rng.next_u32() as usize % limit.max(1)
}

fn mutate(rng: &mut Rng, samples: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut bytes = samples[below(rng, samples.len())].as_ref().to_vec();
    for _ in 0..=below(rng, 3) {
        let start = below(rng, bytes.len() + 1);
        let end = bytes.len().min(start + below(rng, 4));
        let other = samples[below(rng, samples.len())].as_ref();
        let other = &other[below(rng, other.len())..];
        match below(rng, 8) {
            0 => bytes.truncate(start),
            1 => drop(bytes.drain(start..end)),
            2 => drop(bytes.splice(start..end, other.iter().copied().take(below(rng, 24)))),
            3 => drop(bytes.splice(start..end, PIECES[below(rng, PIECES.len())].to_vec())),
            // These keep the length, which a binary format checks first.
            4 => bytes[start..end].fill(rng.next_u32() as u8),
            5 => {
                let piece = PIECES[below(rng, PIECES.len())];
                let places = bytes[start..].iter_mut().zip(piece);
                places.for_each(|(byte, new)| *byte = *new);
            }
            _ => bytes[start..]
                .iter_mut()
                .take(1)
                .for_each(|byte| *byte ^= 1 << below(rng, 8)),
        }
    }
    bytes
}

/// `check` says whether the input was accepted. Some must be, or the rounds have shown little.
pub fn fuzz(samples: &[impl AsRef<[u8]>], rounds: u64, check: impl Fn(&[u8]) -> bool) {
    let scale: u64 = std::env::var("FUZZ_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let accepts = |&seed: &u64| {
        let input = mutate(&mut Rng::new(seed), samples);
        catch_unwind(AssertUnwindSafe(|| check(&input))).unwrap_or_else(|panic| {
            eprintln!("seed {seed}: \"{}\"", input.escape_ascii());
            resume_unwind(panic)
        })
    };
    let accepted = (0..rounds * scale).filter(accepts).count() as u64;
    assert!(accepted * 100 >= rounds * scale, "{accepted} accepted");
}
