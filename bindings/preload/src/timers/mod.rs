//! Timers that the kernel would hold: `alarm`, `setitimer`, POSIX timers and timerfd.
//!
//! The kernel's object is real, but left disarmed. Its deadline is in a slot, and when that comes
//! a thread of ours makes the object expire, so signals and descriptors behave as they always do.

pub mod carried;
pub mod fd;
pub mod itimer;
mod keeper;
pub mod posix;
mod table;
mod tag;

use core::ffi::c_int;

use libc::{clockid_t, itimerspec};

use crate::alarm::{Alarm, Due};
use crate::clock::{from_timespec, to_timespec};
use crate::timeline::Timeline;
pub use table::inherit;
use table::with_table;

/// What a timer does when it expires.
#[derive(Clone, Copy)]
enum Target {
    Itimer,
    Posix(posix::Posix),
    Fd(fd::Descriptor),
}

/// When a timer next expires, if at all, and its period, or 0.
#[derive(Clone, Copy, Default)]
struct Setting {
    due: Option<Due>,
    period_ns: i128,
}

impl Setting {
    /// `None` if `new` is for the kernel to keep, or to refuse.
    fn parse(
        timeline: &Timeline,
        clock: clockid_t,
        flags: c_int,
        new: &itimerspec,
    ) -> Option<Self> {
        let due = timeline.due(clock, flags & libc::TIMER_ABSTIME != 0, &new.it_value)?;
        Some(Self {
            due: (from_timespec(&new.it_value)? != 0).then_some(due),
            period_ns: from_timespec(&new.it_interval)?,
        })
    }

    /// As in the kernel, a timer that is due and has not expired shows 1 ns, since 0 is disarmed.
    fn left_ns(self, timeline: &Timeline) -> i128 {
        self.due.map_or(0, |due| timeline.left_ns(due).max(1))
    }

    fn to_itimerspec(self, timeline: &Timeline) -> itimerspec {
        itimerspec {
            it_value: to_timespec(self.left_ns(timeline)),
            it_interval: to_timespec(self.period_ns),
        }
    }
}

#[derive(Clone, Copy)]
struct Timer {
    target: Target,
    alarm: Option<Alarm>,
    period_ns: i128,
}

impl Timer {
    fn setting(&self) -> Setting {
        Setting {
            due: self.alarm.map(|alarm| alarm.due),
            period_ns: self.period_ns,
        }
    }

    fn disarm(&mut self) {
        if let Some(alarm) = self.alarm.take() {
            alarm.release();
        }
        if let Target::Fd(descriptor) = &mut self.target {
            descriptor.stop_watching();
        }
    }

    /// Expires the timer if its time has come, and arms it for its next period.
    fn serve(&mut self, timeline: &Timeline, keeper: i32) {
        if let Target::Posix(posix) = &mut self.target {
            posix.settle();
        }
        if let Target::Fd(descriptor) = &mut self.target
            && !descriptor.notice_step(timeline, keeper)
        {
            return self.disarm();
        }
        if self
            .alarm
            .as_mut()
            .is_some_and(|alarm| alarm.has_come(timeline))
        {
            self.expire(timeline, keeper);
        }
    }

    fn expire(&mut self, timeline: &Timeline, keeper: i32) {
        let Some(alarm) = self.alarm.take() else {
            return;
        };
        alarm.release();
        let mut count = 1;
        if self.period_ns != 0 {
            count += (-timeline.left_ns(alarm.due)).max(0) / self.period_ns;
            let next = alarm.due.later(count * self.period_ns);
            self.alarm = Some(Alarm::set(timeline, next, keeper));
        }
        let count = count.try_into().unwrap_or(u64::MAX);
        match &mut self.target {
            Target::Itimer => itimer::expire(),
            Target::Posix(posix) => posix.expire(count),
            Target::Fd(descriptor) => {
                if !descriptor.expire(count, false) {
                    self.disarm();
                }
            }
        }
    }

    fn alarms(&self) -> impl Iterator<Item = Alarm> {
        let step = match self.target {
            Target::Fd(descriptor) => descriptor.next_step(),
            _ => None,
        };
        self.alarm.into_iter().chain(step)
    }
}
