//! The seeded generator, which gives the same stream in every language.

const GOLDEN_GAMMA: u64 = 0x9E37_79B9_7F4A_7C15;

/// Output number `index` (from 0) of the SplitMix64 stream that starts at `seed`.
pub const fn split_mix(seed: u64, index: u64) -> u64 {
    let mut mixed = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(GOLDEN_GAMMA));
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    mixed ^ (mixed >> 31)
}

/// xorshift32 (13, 17, 5). Not for secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Rng {
    state: u32,
}

impl Rng {
    /// Starts from the low half of the seed's first SplitMix64 output, so that 0 and neighbouring
    /// seeds give unrelated streams.
    pub const fn new(seed: u64) -> Self {
        let mut index = 0;
        // xorshift never leaves the state 0.
        while split_mix(seed, index) as u32 == 0 {
            index += 1;
        }
        Self {
            state: split_mix(seed, index) as u32,
        }
    }

    /// The next value, which is never 0.
    pub const fn next_u32(&mut self) -> u32 {
        self.state ^= self.state << 13;
        self.state ^= self.state >> 17;
        self.state ^= self.state << 5;
        self.state
    }

    /// The next value divided by 2^32.
    pub const fn next_f64(&mut self) -> f64 {
        self.next_u32() as f64 / (1u64 << 32) as f64
    }
}
