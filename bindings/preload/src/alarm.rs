//! One deadline of this process, published in a slot.

use libc::{clockid_t, timespec};
use rustix::time::ClockId;
use tickline_model::page::{Deadline, Slot, Wake};
use tickline_model::time::{Class, SECOND_NS};

use crate::clock::{Clock, from_timespec};
use crate::kernel;
use crate::timeline::Timeline;

/// How often, in real time, a waiter checks that its timeline is still there.
pub const LOOK_NS: i64 = SECOND_NS;
/// The same for a process that nobody can signal when its wall changes.
const LOOK_APART_NS: i64 = SECOND_NS / 50;

/// When something is due. A time that does not fit an `i64` never comes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Due {
    Now(i128),
    Wall(i128),
    /// On the machine's monotonic clock.
    Real(i128),
}

impl Due {
    pub const NEVER: Self = Self::Now(i128::MAX >> 1);

    pub fn later(self, by_ns: i128) -> Self {
        match self {
            Self::Now(ns) => Self::Now(ns + by_ns),
            Self::Wall(ns) => Self::Wall(ns + by_ns),
            Self::Real(ns) => Self::Real(ns + by_ns),
        }
    }
}

impl Timeline {
    /// `None` on a live timeline, where the kernel measures durations rightly.
    pub fn due_after(&self, duration_ns: i128) -> Option<Due> {
        (!self.is_live).then(|| Due::Now(i128::from(self.now_ns()) + duration_ns))
    }

    /// When clock `id` reads `time`, or that much later than it does now. `None` if it is for the
    /// kernel to keep, or to refuse.
    pub fn due(&self, id: clockid_t, is_absolute: bool, time: &timespec) -> Option<Due> {
        let (clock, ns) = (self.clock(id)?, from_timespec(time)?);
        match clock {
            _ if !is_absolute => self.due_after(ns),
            Clock::Monotonic => Some(Due::Now(ns - self.lead_ns(clock))),
            Clock::Wall | Clock::Tai => Some(Due::Wall(ns - self.lead_ns(clock))),
        }
    }

    /// How far its clock has to go until `due`. It is negative once that is past.
    pub fn left_ns(&self, due: Due) -> i128 {
        match due {
            Due::Now(ns) => ns - i128::from(self.now_ns()),
            Due::Wall(ns) => ns - self.wall_ns(|| self.now_ns()),
            Due::Real(ns) => ns - i128::from(kernel::real_ns(ClockId::Monotonic)),
        }
    }
}

/// It has no destructor: see [`Alarm::release`].
#[derive(Clone, Copy)]
pub struct Alarm {
    pub due: Due,
    slot: Option<&'static Slot>,
    /// The version of the walls under which a wall date was last seen to be in the future.
    walls_version: u64,
}

impl Alarm {
    /// Publishes `due`. Thread `tid` gets the reserved signal when there is reason to look.
    pub fn set(timeline: &Timeline, due: Due, tid: i32) -> Self {
        let page = timeline.page;
        let slot = (!timeline.is_apart()).then(|| {
            let (owner, wake) = (timeline.identity(), Wake::Signal(timeline.signal));
            let claim = || page.claim_slot(owner, tid, timeline.seat, wake);
            let index = timeline.claim("waits and timers", claim);
            &page.slots()[index]
        });
        let alarm = Self {
            due,
            slot,
            walls_version: u64::MAX,
        };
        let deadline = match due {
            Due::Now(ns) => ns.try_into().ok().map(Deadline::Now),
            Due::Wall(ns) => {
                alarm.watch_walls();
                ns.try_into().ok().map(Deadline::Wall)
            }
            Due::Real(_) => None,
        };
        if let (Some(slot), Some(deadline)) = (slot, deadline) {
            page.arm(slot, deadline, Class::Ordinary);
        }
        alarm
    }

    /// Asks for the signal after each change to the walls.
    pub fn watch_walls(&self) {
        if let Some(slot) = self.slot {
            slot.watch_walls();
        }
    }

    pub fn has_fired(&self) -> bool {
        self.slot.is_some_and(Slot::has_fired)
    }

    /// Whether the time has come. That now has reached a deadline is not enough, since the
    /// advancer releases those that tie one at a time.
    pub fn has_come(&mut self, timeline: &Timeline) -> bool {
        let version = timeline.page.walls.version();
        let have_walls_changed = core::mem::replace(&mut self.walls_version, version) != version;
        let is_ours_to_judge = match self.due {
            Due::Now(ns) => {
                timeline.is_live
                    || ns
                        .try_into()
                        .is_ok_and(|ns| timeline.page.is_left_overdue(ns))
            }
            Due::Wall(_) => timeline.is_live || have_walls_changed,
            Due::Real(_) => true,
        };
        self.has_fired() || (is_ours_to_judge && timeline.left_ns(self.due) <= 0)
    }

    /// In how much real time to look again, if no signal comes first.
    pub fn look_in_ns(&self, timeline: &Timeline) -> i64 {
        let left_ns = match self.due {
            Due::Now(_) | Due::Wall(_) if !timeline.is_live => i128::MAX,
            Due::Wall(date_ns) => {
                let now_ns = timeline.now_ns();
                let at_ns = timeline
                    .page
                    .walls
                    .read(timeline.seat.host)
                    .reaches(date_ns, now_ns);
                at_ns.map_or(i128::MAX, |at_ns| i128::from(at_ns) - i128::from(now_ns))
            }
            due => timeline.left_ns(due),
        };
        let longest_ns = if timeline.is_apart() {
            LOOK_APART_NS
        } else if timeline.is_live {
            LOOK_NS
        } else {
            // Each look spoils a census, so all waits together take at most 200 a second.
            LOOK_NS.max(timeline.page.slots().len() as i64 * (SECOND_NS / 200))
        };
        left_ns.clamp(1, longest_ns.into()) as i64
    }

    /// Withdraws the deadline, and says whether the advancer had fired it.
    pub fn withdraw(self) -> bool {
        self.slot.is_some_and(Slot::disarm)
    }

    /// Gives the slot back. Call it once.
    pub fn release(self) {
        self.slot.inspect(|slot| slot.free());
    }
}
