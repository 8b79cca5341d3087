//! Keys in ascending order, with cheap inserts at any distance.
//!
//! Keys up to `horizon` are near: a sorted run, and a small heap for those that came too late for
//! it. The rest wait unsorted in a radix wheel, and are sorted a bucket at a time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// A deadline in the high half, mapped so that unsigned order is time order; the tie-break below.
pub type Key = u128;

const DIGIT_BITS: u32 = 6;
const BUCKETS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;
/// A bucket of up to this many keys is sorted; a larger one is spread over lower levels.
const SORT_LIMIT: usize = 64;
/// Small buckets of one level are sorted together, up to this many keys.
const GATHER_LIMIT: usize = 32;
/// The heap may always hold this many, so that a small queue never builds a wheel.
const HEAP_LIMIT: usize = 16;
/// A bucket starts with room for this many keys, which spares most of them from growing.
const FIRST_CAPACITY: usize = 32;
/// An emptied bucket keeps its memory only up to this many keys.
const KEPT_CAPACITY: usize = 512;

fn time_of(key: Key) -> u64 {
    (key >> 64) as u64
}

struct Level {
    occupied: u64,
    buckets: [Vec<Key>; BUCKETS],
}

pub struct Order {
    run: VecDeque<Key>,
    heap: BinaryHeap<Reverse<Key>>,
    horizon: u64,
    /// A key sits at the level of the highest digit in which it differs from `horizon`.
    levels: Vec<Level>,
    occupied_levels: u32,
    len: usize,
}

impl Order {
    pub const fn new() -> Self {
        Self {
            run: VecDeque::new(),
            heap: BinaryHeap::new(),
            horizon: u64::MAX,
            levels: Vec::new(),
            occupied_levels: 0,
            len: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn push(&mut self, key: Key) {
        self.len += 1;
        if time_of(key) > self.horizon {
            self.push_far(key);
        } else if self.run.back().is_none_or(|&greatest| key > greatest) {
            self.run.push_back(key);
        } else if key < self.run[0] {
            self.run.push_front(key);
        } else {
            self.push_late(key);
        }
    }

    /// The least key. `keep` may be asked about any key, and those it refuses are dropped.
    #[inline(always)]
    pub fn first(&mut self, keep: impl Fn(Key) -> bool) -> Option<Key> {
        match self.run.front() {
            Some(&key) if self.heap.is_empty() && keep(key) => Some(key),
            _ => self.search_first(keep),
        }
    }

    #[inline(never)]
    fn search_first(&mut self, keep: impl Fn(Key) -> bool) -> Option<Key> {
        loop {
            let key = match (self.run.front(), self.heap.peek()) {
                (Some(&run), Some(&Reverse(heap))) => run.min(heap),
                (Some(&key), None) | (None, Some(&Reverse(key))) => key,
                (None, None) if self.occupied_levels == 0 => return None,
                (None, None) => {
                    self.refill(&keep);
                    continue;
                }
            };
            if keep(key) {
                return Some(key);
            }
            self.remove_first(key);
        }
    }

    /// Removes `key`, which [`Self::first`] has just given.
    #[inline(always)]
    pub fn remove_first(&mut self, key: Key) {
        self.len -= 1;
        if self.run.front() == Some(&key) {
            self.run.pop_front();
        } else {
            self.heap.pop();
        }
    }

    /// Every key, in no order.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        let far = self
            .levels
            .iter()
            .flat_map(|level| level.buckets.iter().flatten());
        let late = self.heap.iter().map(|key| &key.0);
        self.run.iter().chain(late).chain(far).copied()
    }

    /// Drops the keys that `keep` refuses.
    pub fn retain(&mut self, keep: impl Fn(Key) -> bool) {
        self.run.retain(|&key| keep(key));
        self.heap.retain(|key| keep(key.0));
        self.len = self.run.len() + self.heap.len();
        for level in &mut self.levels {
            for digit in set_bits(level.occupied) {
                level.buckets[digit].retain(|&key| keep(key));
                self.len += level.buckets[digit].len();
            }
        }
    }

    #[inline(always)]
    fn push_far(&mut self, key: Key) {
        let time = time_of(key);
        let height = (time ^ self.horizon).ilog2() / DIGIT_BITS;
        let digit = (time >> (height * DIGIT_BITS)) as usize % BUCKETS;
        let level = &mut self.levels[height as usize];
        let bucket = &mut level.buckets[digit];
        if bucket.len() == bucket.capacity() {
            bucket.reserve(FIRST_CAPACITY);
        }
        bucket.push(key);
        level.occupied |= 1 << digit;
        self.occupied_levels |= 1 << height;
    }

    #[inline(never)]
    fn push_late(&mut self, key: Key) {
        self.heap.push(Reverse(key));
        // Once the heap is most of the queue, the horizon is too far. Rebuilding costs no more
        // than the pushes that led here.
        if self.heap.len() > HEAP_LIMIT.max(self.len / 2) {
            let mut keys = Vec::from(std::mem::take(&mut self.run));
            keys.extend(self.heap.drain().map(|key| key.0));
            while self.occupied_levels != 0 {
                keys.append(&mut self.take_first_bucket().0);
            }
            self.spread(&keys);
        }
    }

    /// Takes the earliest bucket out of the wheel, and says where it was.
    fn take_first_bucket(&mut self) -> (Vec<Key>, usize, usize) {
        let height = self.occupied_levels.trailing_zeros() as usize;
        let level = &mut self.levels[height];
        let digit = level.occupied.trailing_zeros() as usize;
        level.occupied &= level.occupied - 1;
        if level.occupied == 0 {
            self.occupied_levels &= self.occupied_levels - 1;
        }
        (std::mem::take(&mut level.buckets[digit]), height, digit)
    }

    /// Brings the earliest bucket near. Any time inside that bucket can be the new horizon,
    /// because every other key differs from it in the same digit as before.
    fn refill(&mut self, keep: &impl Fn(Key) -> bool) {
        let (mut keys, height, digit) = self.take_first_bucket();
        if keys.len() > SORT_LIMIT {
            self.spread(&keys);
        } else {
            self.gather(&mut keys, height);
            // Asking about them together also lets the owner's cache misses overlap.
            let count = keys.len();
            keys.retain(|&key| keep(key));
            self.len -= count - keys.len();
            self.run.clear();
            self.run.extend(&keys);
            sort_few(&keys, self.run.make_contiguous());
            if self.occupied_levels == 0 {
                self.horizon = u64::MAX;
            } else if let Some(&last) = self.run.back() {
                self.horizon = time_of(last);
            }
        }
        if keys.capacity() <= KEPT_CAPACITY {
            keys.clear();
            self.levels[height].buckets[digit] = keys;
        }
    }

    /// Adds the buckets that come next on the same level, while they are small.
    fn gather(&mut self, keys: &mut Vec<Key>, height: usize) {
        let level = &mut self.levels[height];
        while let Some(bucket) = level
            .buckets
            .get_mut(level.occupied.trailing_zeros() as usize)
        {
            if keys.len() + bucket.len() > GATHER_LIMIT {
                return;
            }
            keys.append(bucket);
            level.occupied &= level.occupied - 1;
        }
        self.occupied_levels &= !(1 << height);
    }

    /// Makes the earliest time among `keys` the horizon. Nothing is near on entry.
    fn spread(&mut self, keys: &[Key]) {
        self.levels.resize_with(LEVELS, || Level {
            occupied: 0,
            buckets: [const { Vec::new() }; BUCKETS],
        });
        self.horizon = keys
            .iter()
            .map(|&key| time_of(key))
            .fold(u64::MAX, u64::min);
        for &key in keys {
            if time_of(key) == self.horizon {
                self.run.push_back(key);
            } else {
                self.push_far(key);
            }
        }
        self.run.make_contiguous().sort_unstable();
    }
}

/// Sorts up to `SORT_LIMIT` keys into `sorted`, which starts as a copy of them.
///
/// Comparing random keys costs a mispredicted branch each time. So each key is placed by counting
/// the lesser ones, which has no branch and vectorises, using only the leading bits in which the
/// times differ. The sort after that finds next to nothing to do.
fn sort_few(keys: &[Key], sorted: &mut [Key]) {
    const PLACE_BITS: u32 = SORT_LIMIT.ilog2();
    const TIME_BITS: u32 = i16::BITS - 1 - PLACE_BITS;
    const LANES: usize = 16;
    let [first, _, ..] = keys else {
        return;
    };
    let differing = keys
        .iter()
        .fold(0, |bits, &key| bits | time_of(key ^ first));
    let shift = (u64::BITS - differing.leading_zeros()).saturating_sub(TIME_BITS);
    let mut sketches = [i16::MIN; SORT_LIMIT];
    for (place, (sketch, &key)) in sketches.iter_mut().zip(keys).enumerate() {
        let time = (time_of(key) >> shift) % (1 << TIME_BITS);
        *sketch = (time << PLACE_BITS | place as u64) as i16;
    }
    let groups = sketches.as_chunks::<LANES>().0;
    for (group, group_keys) in groups.iter().zip(keys.chunks(LANES)) {
        let mut ranks = [0u16; LANES];
        for &other in &sketches[..keys.len()] {
            for (rank, &sketch) in ranks.iter_mut().zip(group) {
                *rank += u16::from(other < sketch);
            }
        }
        for (&rank, &key) in ranks.iter().zip(group_keys) {
            sorted[usize::from(rank)] = key;
        }
    }
    for next in 1..sorted.len() {
        let mut place = next;
        while place > 0 && sorted[place - 1] > sorted[place] {
            sorted.swap(place - 1, place);
            place -= 1;
        }
    }
}

fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}
