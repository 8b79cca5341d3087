//! The page's version, which is a hash of the code that gives its bytes a meaning. So no change to
//! the layout or the protocol can leave it as it was.

macro_rules! hash_of_sources {
    ($($path:literal),* $(,)?) => {
        0_u32 $(.rotate_left(5).wrapping_add(const { hash(include_bytes!(concat!("../", $path))) }))*
    };
}

/// Two builds can share a timeline if they agree on this.
pub const VERSION: u32 = hash_of_sources![
    "page/atomics.rs",
    "page/copies.rs",
    "page/identity.rs",
    "page/member.rs",
    "page/mod.rs",
    "page/role.rs",
    "page/slot.rs",
    "page/wakes.rs",
    "page/walls.rs",
    "rng.rs",
    "time.rs",
    "wall/cell.rs",
    "wall/jitter.rs",
    "wall/mod.rs",
    "wall/ratio.rs",
    "wall/record.rs",
    "wall/search.rs",
    "wall/word.rs",
];

/// FNV-1a, over all but comments and white space.
const fn hash(mut source: &[u8]) -> u32 {
    let (mut hash, mut is_comment) = (0x811c_9dc5_u32, false);
    while let [byte, rest @ ..] = source {
        match source {
            [b'\n', ..] => is_comment = false,
            [b'/', b'/', ..] => is_comment = true,
            [b'!'..=u8::MAX, ..] if !is_comment => {
                hash = (hash ^ *byte as u32).wrapping_mul(0x0100_0193)
            }
            _ => {}
        }
        source = rest;
    }
    hash
}

#[cfg(test)]
mod tests {
    use super::hash;

    #[test]
    fn the_order_of_fields_counts_but_comments_and_line_ends_do_not() {
        let layout = hash(b"a: u32,\nb: u32,\n");
        assert_eq!(hash(b"/// One.\r\n  a: u32, // Two.\r\nb: u32,"), layout);
        assert_ne!(hash(b"b: u32,\na: u32,\n"), layout);
    }

    #[test]
    fn every_file_of_the_page_and_the_wall_is_hashed() {
        let listing = include_str!("version.rs");
        for folder in ["page", "wall"] {
            let path = std::format!("{}/src/{folder}", env!("CARGO_MANIFEST_DIR"));
            for entry in std::fs::read_dir(path).unwrap() {
                let name = entry.unwrap().file_name().into_string().unwrap();
                let is_exempt = ["tests.rs", "version.rs"].contains(&name.as_str());
                let line = std::format!("\"{folder}/{name}\",");
                assert!(is_exempt || listing.contains(&line), "add {line}");
            }
        }
    }
}
