//! Timers that wait for a date, whose deadlines move whenever their wall does.

use super::scheduler::{Kind, Scheduler};
use super::state::State;
use super::timer::When;
use crate::event::TimerId;
use crate::os;

#[derive(Clone, Copy, Debug)]
struct DateTimer {
    id: TimerId,
    host: u32,
    wall_ns: i128,
    deadline_ns: Option<i64>,
}

#[derive(Debug, Default)]
pub(super) struct DateTimers {
    /// Those that have fired or been cancelled stay until the next sweep.
    timers: Vec<DateTimer>,
    sweep_at: usize,
    /// On the system clock: the machine's date less now, or a little under that.
    system_offset_ns: i128,
}

impl DateTimers {
    pub fn is_empty(&self) -> bool {
        self.timers.is_empty()
    }
}

impl State {
    fn still_waits(&self, timer: &DateTimer) -> bool {
        let is_queued = self.timeline.queue().is_queued(timer.id);
        is_queued == Some(timer.deadline_ns.is_some())
    }
}

impl Scheduler {
    /// The now at which `host`'s wall reaches `wall_ns`, as things stand.
    fn date_deadline_ns(&self, state: &State, host: u32, wall_ns: i128) -> Option<i64> {
        let now_ns = state.timeline.now_ns();
        if self.kind() != Kind::System {
            return state.wall(host).reaches(wall_ns, now_ns);
        }
        let deadline_ns = wall_ns.saturating_sub(state.date_timers.system_offset_ns);
        deadline_ns.max(now_ns.into()).try_into().ok()
    }

    pub(super) fn has_come(&self, state: &State, when: When) -> bool {
        let now_ns = state.timeline.now_ns();
        match when {
            When::At(deadline_ns) => deadline_ns <= now_ns,
            When::AtDate { wall_ns, .. } if self.kind() == Kind::System => {
                wall_ns <= os::system_wall_ns()
            }
            When::AtDate { host, wall_ns } => self
                .date_deadline_ns(state, host, wall_ns)
                .is_some_and(|deadline_ns| deadline_ns <= now_ns),
        }
    }

    pub(super) fn arm_for_date(&self, state: &mut State, id: TimerId, host: u32, wall_ns: i128) {
        if self.kind() == Kind::System && state.date_timers.is_empty() {
            self.measure_system_date(state);
        }
        if state.date_timers.timers.len() >= state.date_timers.sweep_at {
            let mut timers = std::mem::take(&mut state.date_timers.timers);
            timers.retain(|timer| state.still_waits(timer));
            state.date_timers.sweep_at = 2 * timers.len() + 1;
            state.date_timers.timers = timers;
        }
        let deadline_ns = self.date_deadline_ns(state, host, wall_ns);
        deadline_ns.map(|deadline_ns| state.timeline.arm(id, deadline_ns));
        state.date_timers.timers.push(DateTimer {
            id,
            host,
            wall_ns,
            deadline_ns,
        });
    }

    /// Moves the timers that wait for a date, after walls have changed.
    pub(super) fn follow_walls(&self, state: &mut State) {
        let mut timers = std::mem::take(&mut state.date_timers.timers);
        timers.retain_mut(|timer| {
            if !state.still_waits(timer) {
                return false;
            }
            let deadline_ns = self.date_deadline_ns(state, timer.host, timer.wall_ns);
            match deadline_ns {
                _ if deadline_ns == timer.deadline_ns => {}
                Some(deadline_ns) => drop(state.timeline.arm(timer.id, deadline_ns)),
                None => state.timeline.disarm(timer.id),
            }
            timer.deadline_ns = deadline_ns;
            true
        });
        state.date_timers.timers = timers;
    }

    /// On the system clock: follows the machine's date, if it has been stepped.
    pub(super) fn follow_system_date(&self, state: &mut State) {
        while let Some(last) = state.date_timers.timers.last() {
            if state.still_waits(last) {
                return self.measure_system_date(state);
            }
            state.date_timers.timers.pop();
        }
    }

    /// The date is read between two reads of now, which bound the offset. Keeping the best lower
    /// bound fires nothing early, and seldom moves the timers while the date runs true.
    fn measure_system_date(&self, state: &mut State) {
        let wall_ns = os::system_wall_ns();
        let least_ns = wall_ns - i128::from(os::system_now_ns());
        let most_ns = wall_ns - i128::from(state.timeline.now_ns());
        if !(least_ns..=most_ns).contains(&state.date_timers.system_offset_ns) {
            state.date_timers.system_offset_ns = least_ns;
            self.follow_walls(state);
        }
    }
}
