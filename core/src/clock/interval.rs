//! Ticks at a fixed period, without drift.

use std::sync::Arc;
use std::time::Duration;

use tickline_model::time::next_tick_ns;

use super::kinds::Clock;
use super::timer::checked_period;

/// Ticks that are due at its start plus each whole period.
#[derive(Debug)]
pub struct ClockInterval {
    clock: Arc<dyn Clock>,
    period_ns: i64,
    /// `None` once the next tick would be past the end of time.
    next_ns: Option<i64>,
}

/// An interval that starts now, so that its first tick is one period away.
///
/// ```
/// # use std::time::Duration;
/// let ticks = tickline::run(0, |clock| async move {
///     let mut ticks = tickline::interval(clock, Duration::from_nanos(10));
///     [ticks.tick().await, ticks.tick().await]
/// });
/// assert_eq!(ticks, [10, 20]);
/// ```
///
/// # Panics
///
/// If `period` is zero, or over 292 years.
pub fn interval(clock: Arc<dyn Clock>, period: Duration) -> ClockInterval {
    let period_ns =
        checked_period(period.as_nanos() as i128).unwrap_or_else(|error| panic!("{error}"));
    ClockInterval {
        next_ns: clock.now_ns().checked_add(period_ns),
        clock,
        period_ns,
    }
}

impl ClockInterval {
    /// Waits for the next tick, and gives its planned time. A caller that has fallen behind gets
    /// the first tick that it missed, then the next one still in the future.
    ///
    /// Dropping the future loses no tick.
    pub async fn tick(&mut self) -> i64 {
        let Some(planned_ns) = self.next_ns else {
            return std::future::pending().await;
        };
        self.clock.sleep_until(planned_ns).await;
        self.next_ns = next_tick_ns(planned_ns, self.period_ns, self.clock.now_ns());
        planned_ns
    }
}
