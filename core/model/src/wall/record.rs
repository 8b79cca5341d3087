//! All of one target's faults, reduced to a fixed size.

use super::jitter::{Choice, Draws};
use super::ratio::Ratio;
use super::search::first_at_or_past;
use super::word::{Word, elapsed_ns, join, split};
use crate::time::SECOND_NS;

const DAY_NS: i128 = 86_400 * SECOND_NS as i128;

const UNDO_NOTHING: i64 = 0;
const UNDO_SHIFT: i64 = 1;
const UNDO_DRIFT: i64 = 2;
const UNDO_JITTER: i64 = 3;

/// A fault on one target, already checked and worked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change<'a> {
    /// A jump or a set.
    Shift {
        /// What is added to the offset.
        by_ns: i128,
        /// 0 for a step, or else at least twice the size of `by_ns`.
        over_ns: i64,
    },
    /// A new drift, in parts per billion.
    Drift(i64),
    /// A new jitter.
    Jitter {
        /// Between one and four.
        choices: &'a [Choice],
        /// Positive.
        period_ns: i64,
        /// The seed of the draws.
        seed: u64,
    },
    /// No more jitter.
    JitterOff,
    /// The step to take at the next UTC midnight: minus one second, plus one, or 0 for none.
    Leap(i64),
    /// No fault at all.
    Reset,
}

/// A slew that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slew {
    /// The whole change.
    pub by_ns: i128,
    /// The part of it that is still to come.
    pub left_ns: i128,
    /// How long the whole change takes.
    pub over_ns: i64,
    /// When it is complete.
    pub ends_ns: i64,
}

/// What a pending undo will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undo {
    /// Add `by_ns` to the offset, in a step if `over_ns` is 0.
    #[allow(missing_docs)]
    Shift { by_ns: i128, over_ns: i64 },
    /// Return to this drift, in parts per billion.
    Drift(i64),
    /// End the jitter.
    Jitter,
}

/// One target's offset as a function of now. All zeroes is no fault.
///
/// It holds nothing but words, so that it can be copied to and from the page as an array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Record<W = i64> {
    /// What finished faults have left behind.
    base_ns: [W; 2],
    undo: W,
    undo_ns: W,
    drift_since_ns: W,
    drift: Ratio<W>,
    earlier_drift: Ratio<W>,
    shift_since_ns: W,
    shift_over_ns: W,
    shift_by_ns: [W; 2],
    shift_rate: Ratio<W>,
    leap_by_ns: W,
    /// The last instant before the leap, so that the end of time can stand for never.
    leap_after_ns: W,
    jitter: Draws<W>,
    drift_ppb: W,
    earlier_drift_ppb: W,
    /// Steps up to the last change, less the draws of the current jitter.
    steps: W,
}

impl<W: Word> Record<W> {
    /// The offset at `now_ns`.
    #[inline(always)]
    pub fn offset_ns(&self, now_ns: i64) -> i128 {
        let undone = self.undone(now_ns);
        let offset_ns = self.steady_ns(now_ns, undone);
        if self.jitter.is_on() && undone != UNDO_JITTER {
            return offset_ns.wrapping_add(self.jitter.offset_ns(now_ns).into());
        }
        offset_ns
    }

    /// The offset less its jitter.
    pub fn steady_offset_ns(&self, now_ns: i64) -> i128 {
        self.steady_ns(now_ns, self.undone(now_ns))
    }

    #[inline(always)]
    fn undone(&self, now_ns: i64) -> i64 {
        if now_ns >= self.undo_ns.get() {
            self.undo.get()
        } else {
            UNDO_NOTHING
        }
    }

    #[inline(always)]
    fn steady_ns(&self, now_ns: i64, undone: i64) -> i128 {
        join(&self.base_ns)
            .wrapping_add(self.drifted_ns(now_ns, undone))
            .wrapping_add(self.shifted_ns(now_ns, undone))
            .wrapping_add(self.leapt_ns(now_ns).into())
    }

    #[inline(always)]
    fn drifted_ns(&self, now_ns: i64, undone: i64) -> i128 {
        let since_ns = self.drift_since_ns.get();
        if undone != UNDO_DRIFT {
            return self.drift.of(elapsed_ns(since_ns, now_ns));
        }
        let undo_ns = self.undo_ns.get();
        let before_ns = self.drift.of(elapsed_ns(since_ns, undo_ns));
        before_ns.wrapping_add(self.earlier_drift.of(elapsed_ns(undo_ns, now_ns)))
    }

    #[inline(always)]
    fn shifted_ns(&self, now_ns: i64, undone: i64) -> i128 {
        let over_ns = self.shift_over_ns.get() as u64;
        if undone == UNDO_SHIFT {
            let back_ns = elapsed_ns(self.undo_ns.get(), now_ns);
            return self.shift_rate.of(over_ns.saturating_sub(back_ns));
        }
        match elapsed_ns(self.shift_since_ns.get(), now_ns) {
            into_ns if into_ns < over_ns => self.shift_rate.of(into_ns),
            _ => join(&self.shift_by_ns),
        }
    }

    #[inline(always)]
    fn leapt_ns(&self, now_ns: i64) -> i64 {
        if now_ns > self.leap_after_ns.get() {
            self.leap_by_ns.get()
        } else {
            0
        }
    }
}

impl Record {
    /// Applies `change` at `now_ns`, to be undone at `undo_ns` if that is given. A slew under way
    /// ends where it is, and a pending undo is cancelled.
    pub fn change(&mut self, now_ns: i64, change: Change<'_>, undo_ns: Option<i64>) {
        let (before_ns, steps) = (self.offset_ns(now_ns), self.steps(now_ns));
        self.settle(now_ns);
        let mut undo = UNDO_NOTHING;
        match change {
            Change::Shift { by_ns, over_ns } => {
                (self.shift_since_ns, self.shift_over_ns) = (now_ns, over_ns);
                self.shift_by_ns = split(by_ns);
                if over_ns != 0 {
                    self.shift_rate = Ratio::new(by_ns as i64, over_ns);
                }
                undo = UNDO_SHIFT;
            }
            Change::Drift(ppb) => {
                self.keep(self.drifted_ns(now_ns, UNDO_NOTHING));
                (self.earlier_drift, self.earlier_drift_ppb) = (self.drift, self.drift_ppb);
                (self.drift, self.drift_ppb) = (Ratio::new(ppb, SECOND_NS), ppb);
                self.drift_since_ns = now_ns;
                undo = UNDO_DRIFT;
            }
            Change::Jitter {
                choices,
                period_ns,
                seed,
            } => {
                self.jitter = Draws::new(now_ns, period_ns, seed, choices);
                undo = UNDO_JITTER;
            }
            Change::JitterOff => self.jitter = Draws::default(),
            Change::Leap(by_ns) => self.leap_by_ns = by_ns,
            Change::Reset => *self = Self::default(),
        }
        if let Some(undo_ns) = undo_ns {
            (self.undo, self.undo_ns) = (undo, undo_ns);
        }
        self.schedule_leap(now_ns);
        let steps = steps.wrapping_add(u64::from(self.offset_ns(now_ns) != before_ns));
        self.steps = (self.steps).wrapping_add(steps.wrapping_sub(self.steps(now_ns)) as i64);
    }

    /// Folds what has happened by `now_ns` into the base, and drops the slew and the undo.
    fn settle(&mut self, now_ns: i64) {
        let undone = self.undone(now_ns);
        self.keep(self.shifted_ns(now_ns, undone));
        (self.shift_over_ns, self.shift_by_ns) = (0, [0; 2]);
        self.shift_rate = Ratio::default();
        if self.leapt_ns(now_ns) != 0 {
            self.keep(self.leap_by_ns.into());
            self.leap_by_ns = 0;
        }
        if undone == UNDO_DRIFT {
            self.keep(self.drifted_ns(self.undo_ns, UNDO_NOTHING));
            (self.drift, self.drift_ppb) = (self.earlier_drift, self.earlier_drift_ppb);
            self.drift_since_ns = self.undo_ns;
        }
        if undone == UNDO_JITTER {
            self.jitter = Draws::default();
        }
        self.undo = UNDO_NOTHING;
    }

    fn keep(&mut self, offset_ns: i128) {
        self.base_ns = split(join(&self.base_ns) + offset_ns);
    }

    /// Finds when the wall, less its jitter, runs into the pending leap. Stepping over a midnight
    /// is not running into it.
    fn schedule_leap(&mut self, now_ns: i64) {
        self.leap_after_ns = i64::MAX;
        if self.leap_by_ns == 0 {
            return;
        }
        let early_ns = i128::from(self.leap_by_ns.max(0));
        let runs_into = |record: &Self, from_ns: i64, to_ns: i64| {
            let wall_ns = |t_ns: i64| i128::from(t_ns) + record.steady_offset_ns(t_ns);
            let day = (wall_ns(from_ns) + early_ns).div_euclid(DAY_NS);
            first_at_or_past((day + 1) * DAY_NS - early_ns, from_ns, to_ns, wall_ns)
        };
        let leap_ns = match self.undo_step_ns() {
            None => runs_into(self, now_ns, i64::MAX),
            Some(undo_ns) => {
                let mut lasting = *self;
                lasting.undo = UNDO_NOTHING;
                runs_into(&lasting, now_ns, undo_ns).or_else(|| runs_into(self, undo_ns, i64::MAX))
            }
        };
        self.leap_after_ns = leap_ns.map_or(i64::MAX, |leap_ns| leap_ns - 1);
    }

    /// When a step is stepped back.
    fn undo_step_ns(&self) -> Option<i64> {
        let is_step = self.shift_over_ns == 0 && self.shift_by_ns != [0; 2];
        (self.undo == UNDO_SHIFT && is_step).then_some(self.undo_ns)
    }

    /// Whether the offset is 0 from now on, for any now.
    pub fn is_plain(&self) -> bool {
        let is_still = self.drift_ppb == 0 && self.shift_over_ns == 0 && !self.jitter.is_on();
        let nothing_pending = self.undo == UNDO_NOTHING && self.leap_by_ns == 0;
        is_still && nothing_pending && join(&self.base_ns) + join(&self.shift_by_ns) == 0
    }

    /// The drift at `now_ns`, in parts per billion.
    pub fn drift_ppb(&self, now_ns: i64) -> i64 {
        match self.undone(now_ns) {
            UNDO_DRIFT => self.earlier_drift_ppb,
            _ => self.drift_ppb,
        }
    }

    /// The slew under way at `now_ns`, forth or back.
    pub fn slew(&self, now_ns: i64) -> Option<Slew> {
        let undone = self.undone(now_ns);
        let whole_ns = join(&self.shift_by_ns);
        let (since_ns, by_ns, goal_ns) = match undone {
            UNDO_SHIFT => (self.undo_ns, -whole_ns, 0),
            _ => (self.shift_since_ns, whole_ns, whole_ns),
        };
        let ends_ns = since_ns.saturating_add(self.shift_over_ns);
        (self.shift_over_ns != 0 && now_ns < ends_ns).then(|| Slew {
            by_ns,
            left_ns: goal_ns - self.shifted_ns(now_ns, undone),
            over_ns: self.shift_over_ns,
            ends_ns,
        })
    }

    /// The jitter in force at `now_ns`.
    pub fn jitter(&self, now_ns: i64) -> Option<&Draws> {
        (self.jitter.is_on() && self.undone(now_ns) != UNDO_JITTER).then_some(&self.jitter)
    }

    /// The leap still to come after `now_ns`: its step, and when, unless time ends first.
    pub fn leap(&self, now_ns: i64) -> Option<(i64, Option<i64>)> {
        let is_pending = self.leap_by_ns != 0 && now_ns <= self.leap_after_ns;
        is_pending.then(|| (self.leap_by_ns, self.leap_after_ns.checked_add(1)))
    }

    /// The undo still to come after `now_ns`, and when.
    pub fn undo(&self, now_ns: i64) -> Option<(Undo, i64)> {
        let undo = match self.undo {
            UNDO_SHIFT => Undo::Shift {
                by_ns: -join(&self.shift_by_ns),
                over_ns: self.shift_over_ns,
            },
            UNDO_DRIFT => Undo::Drift(self.earlier_drift_ppb),
            UNDO_JITTER => Undo::Jitter,
            _ => return None,
        };
        (now_ns < self.undo_ns).then_some((undo, self.undo_ns))
    }

    /// A count of the steps taken by `now_ns`.
    pub(super) fn steps(&self, now_ns: i64) -> u64 {
        let draws = match self.undone(now_ns) {
            UNDO_JITTER => self.jitter.count(self.undo_ns - 1).wrapping_add(1),
            _ => self.jitter(now_ns).map_or(0, |jitter| jitter.count(now_ns)),
        };
        let stepped_back = self.undo_step_ns().is_some_and(|at_ns| now_ns >= at_ns);
        let others = u64::from(stepped_back) + u64::from(self.leapt_ns(now_ns) != 0);
        (self.steps as u64).wrapping_add(draws).wrapping_add(others)
    }

    /// The first step after `now_ns`.
    pub(super) fn next_step_ns(&self, now_ns: i64) -> Option<i64> {
        let jitter_ends_ns = (self.undo == UNDO_JITTER).then_some(self.undo_ns);
        let undo_ns = self.undo_step_ns().or(jitter_ends_ns);
        let draw_ns = self.jitter(now_ns).and_then(|draws| draws.next_ns(now_ns));
        earliest_after(now_ns, [undo_ns, draw_ns, self.leap_ns(now_ns)])
    }

    /// The first change after `now_ns`, other than a draw. Until then the rate is constant.
    pub(super) fn next_turn_ns(&self, now_ns: i64) -> Option<i64> {
        let undo_ns = self.undo(now_ns).map(|(_, at_ns)| at_ns);
        let slew_ends_ns = self.slew(now_ns).map(|slew| slew.ends_ns);
        earliest_after(now_ns, [undo_ns, slew_ends_ns, self.leap_ns(now_ns)])
    }

    fn leap_ns(&self, now_ns: i64) -> Option<i64> {
        self.leap(now_ns).and_then(|(_, at_ns)| at_ns)
    }
}

pub(super) fn earliest_after<const N: usize>(now_ns: i64, times: [Option<i64>; N]) -> Option<i64> {
    times.into_iter().flatten().filter(|&t| t > now_ns).min()
}
