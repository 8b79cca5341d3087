//! The rules that one file could break, going only by which words it has.
//!
//! However a name is imported or renamed, its last two parts are spelled out somewhere in the file.
//! Most files have no such pair, and need not be read any further.

use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};

use super::language::Language;
use super::rules::{self, GLOBAL_OBJECTS, Rule};

pub struct Suspects {
    /// Each name as the table has it, and its rule.
    pub names: Vec<(&'static str, &'static Rule)>,
    /// The words that one of those names could start with, if it is not renamed.
    pub words: FxHashSet<&'static str>,
}

fn parts(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    let parts = name.split(['.', ':', '/', '#', '(', ')']);
    parts.filter(|part| !matches!(*part, "" | "_"))
}

fn has_word(source: &str, word: &str) -> bool {
    let bytes = source.as_bytes();
    let is_in_word = |at: usize| {
        bytes
            .get(at)
            .is_some_and(|&byte| byte.is_ascii_alphabetic() || byte == b'_')
    };
    memmem::find_iter(bytes, word)
        .any(|at| !is_in_word(at.wrapping_sub(1)) && !is_in_word(at + word.len()))
}

impl Suspects {
    pub fn in_source(source: &str, language: Language) -> Self {
        let mut known = FxHashMap::default();
        let mut has = |word| *known.entry(word).or_insert_with(|| has_word(source, word));
        let names = rules::names(language).filter(|(name, rule)| {
            let mut parts = parts(name).rev();
            parts.next().is_some_and(&mut has)
                && (parts.next().is_none_or(&mut has) || rule.cues.iter().any(|cue| has(cue)))
        });
        let names: Vec<_> = names.collect();
        let words = names.iter().flat_map(|(name, _)| parts(name));
        let loaders = ["require", "import"];
        Self {
            words: words.chain(GLOBAL_OBJECTS).chain(loaders).collect(),
            names,
        }
    }
}
