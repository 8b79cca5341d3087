//! An extra offset that is drawn again each period.

use super::ratio::Ratio;
use super::word::{Word, elapsed_ns};
use crate::rng::split_mix;

/// The most choices in one jitter.
pub const MAX_CHOICES: usize = 4;

/// A range that a draw may fall in, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    /// The least offset.
    pub low_us: i64,
    /// The greatest offset.
    pub high_us: i64,
    /// How likely this choice is, beside the others.
    pub weight: u32,
}

/// A target's jitter. All zeroes is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Draws<W = i64> {
    period_ns: W,
    since_ns: W,
    per_ns: Ratio<W>,
    seed: W,
    /// Running totals, so the last is the whole weight.
    weights: [W; MAX_CHOICES],
    low_us: [W; MAX_CHOICES],
    values: [W; MAX_CHOICES],
}

impl Draws {
    /// The period must be positive, and there must be at least one choice.
    pub(super) fn new(since_ns: i64, period_ns: i64, seed: u64, choices: &[Choice]) -> Self {
        let mut draws = Self {
            period_ns,
            since_ns,
            per_ns: Ratio::new(1, period_ns),
            seed: seed as i64,
            ..Self::default()
        };
        let mut total = 0;
        for index in 0..MAX_CHOICES {
            if let Some(choice) = choices.get(index) {
                total += i64::from(choice.weight);
                draws.low_us[index] = choice.low_us;
                draws.values[index] = choice.high_us - choice.low_us + 1;
            }
            draws.weights[index] = total;
        }
        draws
    }

    /// The time between draws.
    pub fn period_ns(&self) -> i64 {
        self.period_ns
    }

    /// The seed of the draws.
    pub fn seed(&self) -> u64 {
        self.seed as u64
    }

    /// What it draws from.
    pub fn choices(&self) -> impl Iterator<Item = Choice> {
        let used = (0..MAX_CHOICES).filter(|&index| self.values[index] != 0);
        used.map(|index| Choice {
            low_us: self.low_us[index],
            high_us: self.low_us[index] + (self.values[index] - 1),
            weight: (self.weights[index] - index.checked_sub(1).map_or(0, |i| self.weights[i]))
                as u32,
        })
    }

    /// The least and the greatest possible draw.
    pub fn bounds_ns(&self) -> (i128, i128) {
        let low_us = self.choices().map(|choice| choice.low_us).min();
        let high_us = self.choices().map(|choice| choice.high_us).max();
        let ns = |us: Option<i64>| i128::from(us.unwrap_or(0)) * 1_000;
        (ns(low_us), ns(high_us))
    }

    /// How many draws there have been, the current one included.
    pub fn count(&self, now_ns: i64) -> u64 {
        self.index(now_ns).saturating_add(1)
    }

    /// When the next draw is.
    pub fn next_ns(&self, now_ns: i64) -> Option<i64> {
        let after_ns = i128::from(self.count(now_ns)) * i128::from(self.period_ns);
        (i128::from(self.since_ns) + after_ns).try_into().ok()
    }
}

impl<W: Word> Draws<W> {
    #[inline(always)]
    pub(super) fn is_on(&self) -> bool {
        self.period_ns.get() != 0
    }

    #[inline(always)]
    fn index(&self, now_ns: i64) -> u64 {
        self.per_ns.of(elapsed_ns(self.since_ns.get(), now_ns)) as u64
    }

    /// The draw that stands at `now_ns`.
    #[inline(always)]
    pub fn offset_ns(&self, now_ns: i64) -> i64 {
        let bits = split_mix(self.seed.get() as u64, self.index(now_ns));
        // The whole part of this product picks the choice, and its fraction the value.
        let scaled = u128::from(bits) * u128::from(self.weights[MAX_CHOICES - 1].get() as u64);
        let passed = |index: usize| usize::from((scaled >> 64) as i64 >= self.weights[index].get());
        let choice = passed(0) + passed(1) + passed(2);
        let into = (u128::from(scaled as u64) * u128::from(self.values[choice].get() as u64)) >> 64;
        let draw_us = self.low_us[choice].get().wrapping_add(into as i64);
        draw_us.wrapping_mul(1_000)
    }
}
