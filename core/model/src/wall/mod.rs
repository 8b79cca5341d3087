//! The date that a host reads: now, plus an offset common to all hosts, plus its own.

mod cell;
mod jitter;
mod ratio;
mod record;
mod search;
mod word;

use core::ops::Range;

pub use cell::RecordCell;
pub use jitter::{Choice, Draws, MAX_CHOICES};
pub use record::{Change, Record, Slew, Undo};
pub use word::Word;

use crate::time::SECOND_NS;
use record::earliest_after;
use search::{ROUNDING_NS, first_at_or_past};

/// The dates that Linux can be set to: from 1970 until 2232-04-18T23:47:16Z.
pub const SETTABLE_NS: Range<i128> = 0..8_277_292_036 * SECOND_NS as i128;

/// What one host reads, until the next fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wall {
    /// The faults on every host.
    pub common: Record,
    /// The faults on this host alone.
    pub own: Record,
}

/// The date at `now_ns` under a common record and a host's own.
#[inline(always)]
pub fn date_ns<W: Word>(common: &Record<W>, own: Option<&Record<W>>, now_ns: i64) -> i128 {
    let common_ns = common.offset_ns(now_ns).wrapping_add(now_ns.into());
    match own {
        Some(own) => common_ns.wrapping_add(own.offset_ns(now_ns)),
        None => common_ns,
    }
}

impl Wall {
    /// The date at `now_ns`.
    #[inline]
    pub fn at(&self, now_ns: i64) -> i128 {
        date_ns(&self.common, Some(&self.own), now_ns)
    }

    /// The date at `now_ns`, less its jitter.
    pub fn steady_at(&self, now_ns: i64) -> i128 {
        let offset_ns = self.common.steady_offset_ns(now_ns) + self.own.steady_offset_ns(now_ns);
        i128::from(now_ns) + offset_ns
    }

    /// The least and the most that jitter can add at `now_ns`.
    pub fn jitter_bounds_ns(&self, now_ns: i64) -> (i128, i128) {
        let [common, own] = self.both(|r| r.jitter(now_ns).map_or((0, 0), Draws::bounds_ns));
        (common.0 + own.0, common.1 + own.1)
    }

    /// A count that changes whenever the date steps: by a fault, an undo, a leap or a draw.
    /// Compare it with the count of an earlier snapshot at an earlier now.
    pub fn steps(&self, now_ns: i64) -> u64 {
        (self.common.steps(now_ns)).wrapping_add(self.own.steps(now_ns))
    }

    /// When the date next steps by itself, after `now_ns`.
    pub fn next_step_ns(&self, now_ns: i64) -> Option<i64> {
        earliest_after(now_ns, self.both(|record| record.next_step_ns(now_ns)))
    }

    /// Whether the date neither steps nor changes its rate from `from_ns` to `to_ns`, which must
    /// both be later than the last fault.
    pub fn is_straight(&self, from_ns: i64, to_ns: i64) -> bool {
        let turn_ns = earliest_after(from_ns, self.both(|record| record.next_turn_ns(from_ns)));
        let mut changes = [turn_ns, self.next_step_ns(from_ns)].into_iter().flatten();
        changes.all(|change_ns| change_ns > to_ns)
    }

    /// The first now, from `from_ns` on, at which the date is at or past `wall_ns`. `None` if
    /// time ends first.
    pub fn reaches(&self, wall_ns: i128, from_ns: i64) -> Option<i64> {
        if self.common.is_plain() && self.own.is_plain() {
            return wall_ns.max(from_ns.into()).try_into().ok();
        }
        self.stretches(from_ns)
            .find_map(|(from_ns, to_ns)| self.reaches_within(wall_ns, from_ns, to_ns))
    }

    fn reaches_within(&self, wall_ns: i128, from_ns: i64, to_ns: i64) -> Option<i64> {
        let steady_ns = |t_ns| self.steady_at(t_ns);
        // No draw matters until the greatest possible one would be enough.
        let earliest_ns = wall_ns.saturating_sub(self.jitter_bounds_ns(from_ns).1);
        let mut from_ns = first_at_or_past(earliest_ns, from_ns, to_ns, steady_ns)?;
        loop {
            let step_ns = self.next_step_ns(from_ns);
            let last_ns = step_ns.map_or(to_ns, |step_ns| to_ns.min(step_ns - 1));
            if self.at(last_ns) + ROUNDING_NS > wall_ns
                && let Some(t_ns) = first_at_or_past(wall_ns, from_ns, last_ns, |t| self.at(t))
            {
                return Some(t_ns);
            }
            if last_ns == to_ns {
                return None;
            }
            from_ns = last_ns + 1;
        }
    }

    /// Whether drift and slew leave the date moving forward at every moment from `from_ns` on.
    pub fn moves_forward(&self, from_ns: i64) -> bool {
        self.stretches(from_ns).all(|(t_ns, _)| {
            // In parts per billion, with each slew rounded against the wall.
            let [common, own] = self.both(|record| {
                let slew = record.slew(t_ns).map_or(0, |slew| {
                    (slew.by_ns * i128::from(SECOND_NS)).div_euclid(slew.over_ns.into())
                });
                slew + i128::from(record.drift_ppb(t_ns))
            });
            i128::from(SECOND_NS) + common + own > 0
        })
    }

    /// Cuts the time from `from_ns` on into stretches, ends included, of one rate and no step
    /// other than draws.
    fn stretches(&self, from_ns: i64) -> impl Iterator<Item = (i64, i64)> {
        let mut next_ns = Some(from_ns);
        core::iter::from_fn(move || {
            let from_ns = next_ns?;
            next_ns = earliest_after(from_ns, self.both(|record| record.next_turn_ns(from_ns)));
            Some((from_ns, next_ns.map_or(i64::MAX, |next_ns| next_ns - 1)))
        })
    }

    fn both<T>(&self, read: impl Fn(&Record) -> T) -> [T; 2] {
        [read(&self.common), read(&self.own)]
    }
}
