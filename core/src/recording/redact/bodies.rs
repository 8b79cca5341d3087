//! Compressed bodies: opening them to be searched, and packing them again as they were.

use std::io::Read;

use flate2::Compression;
use flate2::read::{
    DeflateDecoder, DeflateEncoder, GzEncoder, MultiGzDecoder, ZlibDecoder, ZlibEncoder,
};
use ruzstd::decoding::StreamingDecoder;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use crate::recording::format::MAX_EVENT_BYTES;
use crate::recording::value::Value;

const BUFFER_BYTES: usize = 4096;
const BROTLI_QUALITY: u32 = 4;
const BROTLI_WINDOW_BITS: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Gzip,
    Zlib,
    Deflate,
    Brotli,
    Zstd,
}

impl Encoding {
    /// Brotli and bare deflate have no signature.
    fn shown_by(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => Some(Self::Zlib),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Appends all that can be unpacked, up to just past the limit, and says whether that was all.
    fn unpack(self, mut bytes: &[u8], plain: &mut Vec<u8>) -> bool {
        let mut drain = |reader: &mut dyn Read| {
            let room = (MAX_EVENT_BYTES + 1).saturating_sub(plain.len());
            room > 0 && reader.take(room as u64).read_to_end(plain).is_ok()
        };
        match self {
            Self::Gzip => drain(&mut MultiGzDecoder::new(bytes)),
            Self::Zlib => drain(&mut ZlibDecoder::new(bytes)),
            Self::Deflate => drain(&mut DeflateDecoder::new(bytes)),
            Self::Brotli => drain(&mut brotli::Decompressor::new(bytes, BUFFER_BYTES)),
            Self::Zstd => {
                while !bytes.is_empty() {
                    if !StreamingDecoder::new(&mut bytes).is_ok_and(|mut frame| drain(&mut frame)) {
                        return false;
                    }
                }
                true
            }
        }
    }

    pub fn pack(self, plain: &[u8]) -> Vec<u8> {
        let mut packer: Box<dyn Read> = match self {
            Self::Gzip => Box::new(GzEncoder::new(plain, Compression::fast())),
            Self::Zlib => Box::new(ZlibEncoder::new(plain, Compression::fast())),
            Self::Deflate => Box::new(DeflateEncoder::new(plain, Compression::fast())),
            Self::Brotli => Box::new(brotli::CompressorReader::new(
                plain,
                BUFFER_BYTES,
                BROTLI_QUALITY,
                BROTLI_WINDOW_BITS,
            )),
            Self::Zstd => return compress_to_vec(plain, CompressionLevel::Fastest),
        };
        let mut packed = Vec::new();
        packer
            .read_to_end(&mut packed)
            .expect("packing from memory to memory cannot fail");
        packed
    }
}

/// `None` if `bytes` are not compressed. Otherwise their encoding, and what they hold unless that
/// is too large. A stream that is cut short gives what it has.
pub fn unpack(bytes: &[u8], declared: Option<Encoding>) -> Option<(Encoding, Option<Vec<u8>>)> {
    let encoding = Encoding::shown_by(bytes).or(declared)?;
    let mut plain = Vec::new();
    let is_whole = encoding.unpack(bytes, &mut plain);
    if plain.len() > MAX_EVENT_BYTES {
        return Some((encoding, None));
    }
    // A client may have unpacked the body and kept the header.
    let is_packed = !plain.is_empty() && (is_whole || str::from_utf8(bytes).is_err());
    is_packed.then_some((encoding, Some(plain)))
}

/// What `bytes` hold, if they are one whole stream that shows its encoding.
pub fn inflated(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    (Encoding::shown_by(bytes)?.unpack(bytes, &mut plain) && plain.len() <= MAX_EVENT_BYTES)
        .then_some(plain)
}

/// The values of the header `name`, in a map or a list of pairs.
fn header<'a>(headers: &'a mut Value, name: &str) -> Vec<&'a mut Value> {
    let is_it = |key: &Value| {
        key.as_bytes()
            .is_some_and(|key| key.eq_ignore_ascii_case(name.as_bytes()))
    };
    match headers {
        Value::Map(fields) => fields
            .iter_mut()
            .filter(|(key, _)| is_it(key))
            .map(|(_, value)| value)
            .collect(),
        Value::List(pairs) => {
            let named = pairs.iter_mut().filter_map(|pair| match pair {
                Value::List(pair) if pair.len() == 2 && is_it(&pair[0]) => pair.last_mut(),
                _ => None,
            });
            named.collect()
        }
        _ => Vec::new(),
    }
}

pub fn declared_encodings(headers: &mut Value) -> Vec<Encoding> {
    let values = header(headers, "content-encoding");
    let words = values
        .iter()
        .filter_map(|value| value.as_bytes())
        .flat_map(|text| text.split(|&byte| byte == b','));
    let encodings = words.filter_map(|word| match &word.trim_ascii().to_ascii_lowercase()[..] {
        b"gzip" | b"x-gzip" => Some(Encoding::Gzip),
        b"deflate" => Some(Encoding::Deflate),
        b"br" => Some(Encoding::Brotli),
        b"zstd" => Some(Encoding::Zstd),
        _ => None,
    });
    encodings.collect()
}

/// The old length would give away the secret's, and would not match a replay's.
pub fn set_content_length(headers: &mut Value, length: usize) {
    for value in header(headers, "content-length") {
        *value = match value {
            Value::Bytes(_) => length.to_string().into_bytes().into(),
            Value::Int(_) => (length as u64).into(),
            _ => length.to_string().into(),
        };
    }
}
