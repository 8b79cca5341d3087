//! Lets a thread that has just been woken run, for as short a time as the scheduler allows.
//!
//! Yielding is quickest, but on a busy machine it hands a whole time slice to whatever else is
//! queued. A brief sleep keeps the caller's claim to the processor, so after such a loss that is
//! used for a while.

use std::cell::Cell;
use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::time::Duration;

use rustix::thread::{current_timer_slack, set_current_timer_slack};

use super::real_ns;
use super::time::platform;

/// Less than any time slice.
const LOSS_NS: i64 = 500_000;
/// Trying a yield again may lose as much again, so it is put off for twice as long each time that it
/// does. A loss may also be only a participant's own work, so each good yield earns some back.
const RESPITE_NS: RangeInclusive<i64> = 1_000_000..=250_000_000;
const BRIEF_SLEEP: Duration = Duration::from_micros(20);

thread_local! {
    static SLEEPS_UNTIL_NS: Cell<i64> = const { Cell::new(0) };
    static LAST_RESPITE_NS: Cell<i64> = const { Cell::new(0) };
}

pub fn give_way() {
    let start_ns = real_ns();
    if start_ns < SLEEPS_UNTIL_NS.get() {
        // The usual slack is longer than the sleep.
        let slack_ns = current_timer_slack().ok().and_then(NonZeroU64::new);
        let _ = set_current_timer_slack(Some(NonZeroU64::MIN));
        platform::sleep(BRIEF_SLEEP);
        let _ = set_current_timer_slack(slack_ns);
        return;
    }
    std::thread::yield_now();
    let (end_ns, last_ns) = (real_ns(), LAST_RESPITE_NS.get());
    if end_ns - start_ns < LOSS_NS {
        return LAST_RESPITE_NS.set(last_ns - last_ns / 16);
    }
    let respite_ns = (2 * last_ns).clamp(*RESPITE_NS.start(), *RESPITE_NS.end());
    LAST_RESPITE_NS.set(respite_ns);
    SLEEPS_UNTIL_NS.set(end_ns + respite_ns);
}
