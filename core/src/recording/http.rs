//! How much of an HTTP body a binding holds back from the program, and for how long.
//!
//! A body is recorded whole, so that no secret in it is split between two events. Only one that is
//! meant to be read as it comes is recorded line by line.

use std::time::Duration;

use super::MAX_EVENT_BYTES;

/// The most of a response's body to gather. It is more than an event can hold, so the recorder
/// stops there and says why, and the program gets the rest as it comes.
pub const MOST_HELD_RESPONSE_BYTES: usize = MAX_EVENT_BYTES + (1 << 20);
/// How long a response's head may be kept from the program while its body comes.
pub const RESPONSE_PATIENCE: Duration = Duration::from_millis(50);
/// The most of a served request's body to gather. A server may have many such requests at once.
pub const MOST_HELD_REQUEST_BYTES: usize = 8 << 20;
/// How long a served request's body that has no stated length may take.
pub const REQUEST_PATIENCE: Duration = Duration::from_secs(1);

const STREAM_TYPES: [&str; 5] = [
    "event-stream",
    "ndjson",
    "jsonl",
    "json-seq",
    "x-mixed-replace",
];
const DOCUMENT_TYPES: [&str; 3] = ["json", "xml", "urlencoded"];

/// How a response's body is meant to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// As it comes: record it line by line, and do not wait for it.
    Stream,
    /// At once: record it in one event, however long it takes.
    Whole,
    /// The head does not say: record it whole if it comes promptly.
    Unknown,
}

impl Framing {
    /// From a `Content-Type`, and whether there is a `Content-Length`.
    pub fn of(content_type: &str, has_length: bool) -> Self {
        let content_type = content_type.to_ascii_lowercase();
        let is_any = |types: &[&str]| types.iter().any(|part| content_type.contains(part));
        if is_any(&STREAM_TYPES) {
            Self::Stream
        } else if has_length || is_any(&DOCUMENT_TYPES) {
            Self::Whole
        } else {
            Self::Unknown
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Framing;

    #[test]
    fn a_stream_is_one_whatever_its_length_and_a_document_is_whole_without_one() {
        for (content_type, has_length, expected) in [
            ("Text/Event-Stream; charset=utf-8", false, Framing::Stream),
            ("application/x-ndjson", true, Framing::Stream),
            ("application/problem+json", false, Framing::Whole),
            ("text/plain", true, Framing::Whole),
            ("text/plain", false, Framing::Unknown),
        ] {
            assert_eq!(Framing::of(content_type, has_length), expected);
        }
    }
}
