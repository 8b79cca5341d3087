//! Tells, from a program's file, whether the preload can reach it.

use core::ffi::CStr;
use core::fmt;

const PT_DYNAMIC: u64 = 2;
const PT_INTERP: u64 = 3;
const DT_SONAME: u64 = 14;
/// `EM_AARCH64` or `EM_X86_64`.
const MACHINE: u64 = if cfg!(target_arch = "aarch64") {
    183
} else {
    62
};
/// How much of a script's first line the kernel reads.
const HEAD_BYTES: usize = 256;
/// How many interpreters deep the kernel goes.
const MAX_INTERPRETERS: usize = 5;
/// No real program has more sections or dynamic entries, and a damaged one must not take long.
const MAX_ENTRIES: u64 = 512;
/// It is on the stack, which may be a signal handler's.
const WINDOW_BYTES: usize = 1024;

/// Why a program would stay on real time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// Go's runtime makes its own system calls, even when it links libc.
    Go,
    /// No loader runs, so nothing is preloaded.
    Static,
    /// Its loader cannot load the preload.
    Foreign,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Go => "is a Go program, which reads the clock and waits without libc",
            Self::Static => "is statically linked, so no library can be preloaded into it",
            Self::Foreign => "is built for another processor or C library than the preload",
        })
    }
}

/// A program that cannot be put on a timeline. It displays as the reason.
#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    /// What is in the way.
    pub obstacle: Obstacle,
    /// For a script, the path of the interpreter at fault, padded with zeroes.
    interpreter: [u8; HEAD_BYTES],
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match CStr::from_bytes_until_nul(&self.interpreter).unwrap_or_default() {
            path if path.is_empty() => write!(f, "it {}", self.obstacle),
            path => write!(f, "its interpreter {path:?} {}", self.obstacle),
        }
    }
}

/// An open file, read without allocating.
pub trait Image: Sized {
    /// Opens `path`, unless it is no readable regular file.
    fn open(path: &CStr) -> Option<Self>;

    /// Fills as much of `bytes` as the file has from `offset` on, and leaves the rest alone.
    fn read_at(&self, bytes: &mut [u8], offset: u64);
}

/// Why the program in `image`, or its interpreter, would stay on real time. A file that is no
/// program is not refused: running it gives the better error.
pub fn refusal<I: Image>(mut image: I) -> Option<Refusal> {
    let mut interpreter = [0; HEAD_BYTES];
    for _ in 0..=MAX_INTERPRETERS {
        let head: [u8; HEAD_BYTES] = bytes(&image, 0);
        let Some(line) = head.strip_prefix(b"#!") else {
            return obstacle(&image, &head).map(|obstacle| Refusal {
                obstacle,
                interpreter,
            });
        };
        // As for the kernel, a carriage return is part of the name.
        let mut words = line
            .split(|&byte| byte == b'\n')
            .next()?
            .split(|byte| b" \t".contains(byte));
        let path = words.find(|word| !word.is_empty())?;
        interpreter = [0; HEAD_BYTES];
        interpreter[..path.len()].copy_from_slice(path);
        image = I::open(CStr::from_bytes_until_nul(&interpreter).ok()?)?;
    }
    None
}

fn obstacle(image: &impl Image, head: &[u8]) -> Option<Obstacle> {
    if !head.starts_with(b"\x7fELF") {
        return None;
    }
    let is_64_bit_little_endian = head[4..6] == [2, 1];
    if !is_64_bit_little_endian || number(&head[18..20]) != MACHINE {
        return Some(Obstacle::Foreign);
    }
    if has_go_section(image, head) {
        return Some(Obstacle::Go);
    }
    let segment = |kind| {
        let mut segments = table::<56>(image, number(&head[32..40]), number(&head[56..58]));
        let found = segments.find(|segment| number(&segment[..4]) == kind)?;
        Some((number(&found[8..16]), number(&found[32..40])))
    };
    if let Some((offset, len)) = segment(PT_INTERP) {
        let loader: [u8; HEAD_BYTES] = bytes(image, offset);
        let mut parts = loader[..HEAD_BYTES.min(len as usize)].windows(8);
        return parts
            .any(|part| part == b"ld-musl-")
            .then_some(Obstacle::Foreign);
    }
    // The loader has no loader either, but it preloads. It is the one such file with a name.
    let is_loader = segment(PT_DYNAMIC).is_some_and(|(offset, len)| {
        table::<16>(image, offset, len / 16).any(|entry| number(&entry[..8]) == DT_SONAME)
    });
    (!is_loader).then_some(Obstacle::Static)
}

fn has_go_section(image: &impl Image, head: &[u8]) -> bool {
    let (offset, count) = (number(&head[40..48]), number(&head[60..62]));
    let header: [u8; 64] = bytes(image, offset.saturating_add(64 * number(&head[62..64])));
    let mut names = Window::new(image);
    table::<64>(image, offset, count).any(|section| {
        let name: [u8; 17] =
            names.at(number(&header[24..32]).saturating_add(number(&section[..4])));
        name.starts_with(b".go.buildinfo\0") || name == *b".note.go.buildid\0"
    })
}

fn table<const N: usize>(
    image: &impl Image,
    offset: u64,
    count: u64,
) -> impl Iterator<Item = [u8; N]> {
    let mut window = Window::new(image);
    (0..count.min(MAX_ENTRIES)).map(move |index| window.at(offset.saturating_add(index * N as u64)))
}

/// The part of a file that was read last. Every `exec` is judged, so neighbours share one read.
struct Window<'a, I> {
    image: &'a I,
    start: Option<u64>,
    bytes: [u8; WINDOW_BYTES],
}

impl<'a, I: Image> Window<'a, I> {
    fn new(image: &'a I) -> Self {
        Self {
            image,
            start: None,
            bytes: [0; WINDOW_BYTES],
        }
    }

    fn at<const N: usize>(&mut self, offset: u64) -> [u8; N] {
        let skipped = self.start.and_then(|start| offset.checked_sub(start));
        let skipped = skipped.filter(|&skipped| skipped <= (WINDOW_BYTES - N) as u64);
        let skipped = skipped.unwrap_or_else(|| {
            (self.start, self.bytes) = (Some(offset), bytes(self.image, offset));
            0
        });
        core::array::from_fn(|index| self.bytes[skipped as usize + index])
    }
}

fn bytes<const N: usize>(image: &impl Image, offset: u64) -> [u8; N] {
    let mut bytes = [0; N];
    image.read_at(&mut bytes, offset);
    bytes
}

fn number(little_endian: &[u8]) -> u64 {
    let from_highest = little_endian.iter().rev();
    from_highest.fold(0, |number, &byte| number << 8 | u64::from(byte))
}
