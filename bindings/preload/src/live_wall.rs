//! Reads a live wall for little more than the machine's own clock costs.
//!
//! Real time is cut into windows. In one with no step and no change of rate, the wall is the
//! straight line between its exact values at the two ends, to within a few nanoseconds. Each thread
//! keeps the line for the current window. All draw the same one, so they agree with each other.

use core::cell::Cell;
use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use libc::timespec;
use rustix::time::ClockId;
use tickline_model::time::SECOND_NS;

use crate::clock::to_timespec;
use crate::timeline::Timeline;
use crate::{kernel, processor};

/// A window is about 17 ms.
const WINDOW_BITS: u32 = 24;
const WINDOW_NS: i64 = 1 << WINDOW_BITS;
const NO_WINDOW: i64 = 0;

/// All zeroes is no line. A signal handler may read the clock at any point of its use.
#[repr(C)]
pub struct Line {
    /// The window that the line is for.
    window: Cell<i64>,
    start: Cell<timespec>,
    rise_ns: Cell<i64>,
    walls_version: Cell<u64>,
    /// The last window that has been given a line, or found to have none.
    tried_window: Cell<i64>,
    is_being_drawn: Cell<bool>,
}

#[inline(always)]
pub fn read(timeline: &Timeline) -> timespec {
    let line = &processor::local().line;
    let real_ns = kernel::real_ns(ClockId::Monotonic);
    let window = real_ns >> WINDOW_BITS;
    if line.window.get() == window && line.walls_version.get() == timeline.page.walls.version() {
        compiler_fence(SeqCst);
        let mut date = line.start.get();
        date.tv_nsec += ((real_ns & (WINDOW_NS - 1)) * line.rise_ns.get()) >> WINDOW_BITS;
        compiler_fence(SeqCst);
        if date.tv_nsec < SECOND_NS && line.window.get() == window {
            return date;
        }
    }
    read_exactly(timeline, line, real_ns)
}

#[cold]
#[inline(never)]
fn read_exactly(timeline: &Timeline, line: &Line, real_ns: i64) -> timespec {
    if !line.is_being_drawn.replace(true) {
        compiler_fence(SeqCst);
        line.draw(timeline, real_ns >> WINDOW_BITS);
        compiler_fence(SeqCst);
        line.is_being_drawn.set(false);
    }
    to_timespec(timeline.wall_ns(|| timeline.now_ns()))
}

impl Line {
    fn draw(&self, timeline: &Timeline, window: i64) {
        let walls = &timeline.page.walls;
        let version = walls.version();
        if self.walls_version.get() != version {
            self.window.set(NO_WINDOW);
            compiler_fence(SeqCst);
            self.walls_version.set(version);
            // The change may have come in the middle of the present window.
            self.tried_window
                .set(kernel::real_ns(ClockId::Monotonic) >> WINDOW_BITS);
        }
        if window <= self.tried_window.get() {
            return;
        }
        self.tried_window.set(window);
        self.window.set(NO_WINDOW);
        compiler_fence(SeqCst);
        let wall = walls.read(timeline.seat.host);
        let from_ns = (window << WINDOW_BITS).saturating_add(timeline.live_lead_ns);
        let to_ns = from_ns.saturating_add(WINDOW_NS);
        let rise_ns = wall.at(to_ns) - wall.at(from_ns);
        if wall.is_straight(from_ns, to_ns) && rise_ns < SECOND_NS.into() {
            self.start.set(to_timespec(wall.at(from_ns)));
            self.rise_ns.set(rise_ns as i64);
            compiler_fence(SeqCst);
            self.window.set(window);
        }
    }
}
