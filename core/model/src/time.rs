//! Units, the valid range of now, and the order of timers that share a deadline.

/// Nanoseconds in a second.
pub const SECOND_NS: i64 = 1_000_000_000;

/// The one `i64` that is not a time.
pub const INVALID_NS: i64 = i64::MIN;

/// Which of two timers with one deadline fires first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Class {
    /// A microtask or an immediate.
    Immediate = 0,
    /// Every sleep, timeout and interval.
    #[default]
    Ordinary = 1,
    /// An idle callback.
    Idle = 2,
}

impl Class {
    /// The inverse of `class as u8`. Unknown values sort last.
    pub const fn from_bits(bits: u8) -> Self {
        match bits {
            0 => Self::Immediate,
            1 => Self::Ordinary,
            _ => Self::Idle,
        }
    }
}

/// The first time after `after_ns` that is `planned_ns` plus one or more whole periods.
///
/// `None` if that is past the end of time. `period_ns` must be positive.
pub fn next_tick_ns(planned_ns: i64, period_ns: i64, after_ns: i64) -> Option<i64> {
    let next_ns = planned_ns.checked_add(period_ns)?;
    if next_ns > after_ns {
        return Some(next_ns);
    }
    let into_period_ns = after_ns.abs_diff(planned_ns) % period_ns.unsigned_abs();
    after_ns.checked_add(period_ns - into_period_ns as i64)
}
