//! A record that other threads or processes read while it may be written.

use core::sync::atomic::AtomicI64;
use core::sync::atomic::Ordering::Relaxed;

use super::Record;

const WORDS: usize = size_of::<Record>() / size_of::<i64>();

/// A record in atomic words. Its user tells a torn read from a whole one, by a version.
pub type RecordCell = Record<AtomicI64>;

impl RecordCell {
    fn words(&self) -> &[AtomicI64; WORDS] {
        // SAFETY: a record is `repr(C)` and holds nothing but `WORDS` words, with no padding.
        unsafe { &*(&raw const *self).cast() }
    }

    /// Copies the record out.
    pub fn load(&self) -> Record {
        let words: [i64; WORDS] = core::array::from_fn(|index| self.words()[index].load(Relaxed));
        // SAFETY: as in `words`, and any bits are a valid word.
        unsafe { core::mem::transmute(words) }
    }

    /// Copies `record` in.
    pub fn store(&self, record: &Record) {
        // SAFETY: as in `words`.
        let words: [i64; WORDS] = unsafe { core::mem::transmute(*record) };
        for (cell, word) in self.words().iter().zip(words) {
            cell.store(word, Relaxed);
        }
    }
}
