//! Exact multiplication by a fraction, with no division when it is read.

use super::word::Word;

/// A whole part, and the rest rounded up to 128 binary places.
///
/// Times any `u64`, the excess stays under 2^-64, which is less than the gap between a multiple
/// of the true fraction and the next integer. So rounding down gives the exact answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(super) struct Ratio<W = i64> {
    whole: W,
    high: W,
    low: W,
}

impl Ratio {
    /// `denominator` must be positive.
    pub(super) fn new(numerator: i64, denominator: i64) -> Self {
        let divisor = denominator as u128;
        let rest = (numerator.rem_euclid(denominator) as u128) << 64;
        let fraction = ((rest / divisor) << 64) + ((rest % divisor) << 64).div_ceil(divisor);
        Self {
            whole: numerator.div_euclid(denominator),
            high: (fraction >> 64) as i64,
            low: fraction as i64,
        }
    }
}

impl<W: Word> Ratio<W> {
    /// This much of `amount`, rounded down.
    #[inline(always)]
    pub(super) fn of(&self, amount: u64) -> i128 {
        let times = |word: &W| u128::from(word.get() as u64) * u128::from(amount);
        let fraction = (times(&self.high) + (times(&self.low) >> 64)) >> 64;
        (i128::from(self.whole.get()) * i128::from(amount)).wrapping_add(fraction as i128)
    }
}

#[cfg(test)]
mod tests {
    use super::Ratio;
    use crate::rng::split_mix;

    #[test]
    fn equals_division_rounded_down_at_every_scale() {
        for case in 0..50_000 {
            let scaled = |index| split_mix(case, index) >> (split_mix(case, index + 3) % 64);
            let numerator = scaled(0) as i64 * if case % 2 == 0 { 1 } else { -1 };
            let denominator = (scaled(1) >> 1).max(1) as i64;
            let multiple = scaled(2) / denominator as u64 * denominator as u64;
            for amount in [scaled(2), multiple, multiple.wrapping_sub(1), u64::MAX] {
                let product = i128::from(numerator) * i128::from(amount);
                let ratio = Ratio::new(numerator, denominator);
                assert_eq!(ratio.of(amount), product.div_euclid(denominator.into()));
            }
        }
    }
}
