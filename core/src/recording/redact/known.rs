//! Secrets known by value: those that the user gave, and those seen under a telling name.
//!
//! A token that came in a `token` field may go out again in a path. Taking it out there too keeps
//! it off the disk, and makes the call match a replay, in which the program has the stand-in.

use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};

use memchr::memmem::Finder;

use super::REDACTED;

/// Each costs a search of all later data, so only the most recently seen are remembered.
const MOST_LEARNED: usize = 64;
/// A shorter secret would be found where it is not meant.
const LEARNED_BYTES: RangeInclusive<usize> = 8..=4096;
/// So would a plain word, such as the password `postgres`.
const LONGEST_WORD: usize = 11;

pub struct Known {
    /// With the stand-in itself, so that data which holds one is treated alike in a replay.
    given: Vec<Finder<'static>>,
    recent: VecDeque<Finder<'static>>,
    learned: u64,
}

impl Known {
    pub fn new(values: &[String]) -> Self {
        let given = values.iter().map(String::as_str).chain([REDACTED]);
        Self {
            given: given.map(|value| Finder::new(value).into_owned()).collect(),
            recent: VecDeque::new(),
            learned: 0,
        }
    }

    /// How many secrets have ever been learned.
    pub fn learned(&self) -> u64 {
        self.learned
    }

    pub fn learn_all(&mut self, bytes: &[u8], spans: &[Range<usize>]) {
        for secret in spans.iter().map(|span| &bytes[span.clone()]) {
            let has_scheme = [b"bearer ", &b"basic "[..], b"token "]
                .into_iter()
                .find(|scheme| {
                    secret
                        .get(..scheme.len())
                        .is_some_and(|start| start.eq_ignore_ascii_case(scheme))
                });
            self.learn(&secret[has_scheme.map_or(0, <[u8]>::len)..]);
        }
    }

    fn learn(&mut self, secret: &[u8]) {
        let is_word = secret.len() <= LONGEST_WORD && secret.iter().all(u8::is_ascii_lowercase);
        if is_word || !LEARNED_BYTES.contains(&secret.len()) || secret == REDACTED.as_bytes() {
            return;
        }
        let index = self
            .recent
            .iter()
            .position(|finder| finder.needle() == secret);
        let finder = index
            .and_then(|index| self.recent.remove(index))
            .unwrap_or_else(|| {
                self.learned += 1;
                Finder::new(secret).into_owned()
            });
        self.recent.push_front(finder);
        self.recent.truncate(MOST_LEARNED);
    }

    pub fn find(&self, bytes: &[u8], spans: &mut Vec<Range<usize>>) {
        for finder in self.given.iter().chain(&self.recent) {
            let length = finder.needle().len();
            if length <= bytes.len() {
                spans.extend(finder.find_iter(bytes).map(|start| start..start + length));
            }
        }
    }
}
