//! The date that a host reads, faults on it, and waits for it.

use tickline_model::time::Class;

use super::scheduler::{Kind, Scheduler};
use super::sleep::Sleep;
use super::state::State;
use super::timer::{Entry, Timer, When};
use super::wait::{Blocker, Waited};
use crate::error::{Error, Result};
use crate::event::TimerId;
use crate::os;
use crate::wall::{Context, Fault, Wall, Walls};

/// A timer whose deadline must be worked out again whenever a wall changes.
#[derive(Clone, Copy, Debug)]
pub(super) struct DateTimer {
    id: TimerId,
    host: u32,
    wall_ns: i128,
    deadline_ns: Option<i64>,
}

/// One host's wall, or the wall common to all.
#[derive(Clone, Debug)]
pub struct HostWall {
    scheduler: Scheduler,
    host: u32,
}

impl State {
    fn wall(&self, host: u32) -> Wall {
        match &self.link {
            Some(link) => link.page().walls.read(host),
            None => self.walls.wall(host),
        }
    }

    fn edit_walls<T>(&mut self, edit: impl FnOnce(&mut Walls) -> Result<T>) -> Result<T> {
        self.check_not_lost()?;
        match &self.link {
            Some(link) => link.edit_walls(edit),
            None => edit(&mut self.walls),
        }
    }
}

impl Scheduler {
    /// The date that this process reads: nanoseconds since the Unix epoch.
    pub fn wall_ns(&self) -> i128 {
        self.host_wall_ns(None)
    }

    fn host_wall_ns(&self, host: Option<u32>) -> i128 {
        if self.kind() == Kind::System {
            return os::system_wall_ns();
        }
        let now_ns = self.now_ns();
        match &*self.inner.link.load() {
            Some(link) => link
                .page()
                .walls
                .wall_ns(host.unwrap_or(link.seat.host), now_ns),
            None => self.lock().walls.wall_ns(host.unwrap_or(0), now_ns),
        }
    }

    /// The wall of `host`, or with `None` the wall common to all. Fails on a bad name.
    pub fn wall<'a>(&self, host: impl Into<Option<&'a str>>) -> Result<HostWall> {
        let (host, mut state) = (host.into().unwrap_or_default(), self.lock());
        let host = match &state.link {
            Some(link) => link.directory.host_index(host)?,
            None => state.walls.index(host)?,
        };
        Ok(HostWall {
            scheduler: self.clone(),
            host,
        })
    }

    /// The wall that this process reads.
    pub fn own_wall(&self) -> HostWall {
        let host = self.lock().link.as_ref().map_or(0, |link| link.seat.host);
        HostWall {
            scheduler: self.clone(),
            host,
        }
    }

    /// The now at which `host`'s wall reaches `wall_ns`, as things stand.
    fn date_deadline_ns(&self, state: &State, host: u32, wall_ns: i128) -> Option<i64> {
        let now_ns = state.timeline.now_ns();
        match self.kind() {
            Kind::System => now_ns.checked_add(
                wall_ns
                    .saturating_sub(os::system_wall_ns())
                    .max(0)
                    .try_into()
                    .ok()?,
            ),
            _ => state.wall(host).reaches(wall_ns, now_ns),
        }
    }

    pub(super) fn has_come(&self, state: &State, when: When) -> bool {
        let deadline_ns = match when {
            When::At(deadline_ns) => Some(deadline_ns),
            When::AtDate { host, wall_ns } => self.date_deadline_ns(state, host, wall_ns),
        };
        deadline_ns.is_some_and(|deadline_ns| deadline_ns <= state.timeline.now_ns())
    }

    pub(super) fn arm_for_date(&self, state: &mut State, id: TimerId, host: u32, wall_ns: i128) {
        if state.date_timers.len().is_power_of_two() {
            state
                .date_timers
                .retain(|timer| state.timeline.get_mut(timer.id).is_some());
        }
        let deadline_ns = self.date_deadline_ns(state, host, wall_ns);
        deadline_ns.map(|deadline_ns| state.timeline.arm(id, deadline_ns));
        state.date_timers.push(DateTimer {
            id,
            host,
            wall_ns,
            deadline_ns,
        });
    }

    /// Moves the timers that wait for a date, after walls have changed.
    pub(super) fn follow_walls(&self, state: &mut State) {
        let mut timers = std::mem::take(&mut state.date_timers);
        timers.retain_mut(|timer| {
            let has_fired = state.due.iter().any(|due| due.id == timer.id);
            if has_fired || state.timeline.get_mut(timer.id).is_none() {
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
        state.date_timers = timers;
    }
}

impl HostWall {
    /// The date that the host reads.
    pub fn now_ns(&self) -> i128 {
        self.scheduler.host_wall_ns(Some(self.host))
    }

    /// Applies a fault. A refused one changes nothing, and the system clock refuses all.
    pub fn apply(&self, fault: &Fault) -> Result<()> {
        let scheduler = &self.scheduler;
        if scheduler.kind() == Kind::System {
            return Err(Error::Unsupported(
                "the system clock takes no faults: its wall is the machine's date".into(),
            ));
        }
        let mut state = scheduler.lock();
        let context = Context {
            now_ns: state.timeline.now_ns(),
            seed: state.seed,
            settable_range: false,
        };
        state.edit_walls(|walls| walls.apply(self.host, fault, context))?;
        scheduler.follow_walls(&mut state);
        // Timers armed on now stay queued, so that later ties can still go ahead of them.
        if !state.date_timers.is_empty() {
            state.release_overdue();
        }
        scheduler.unlock(state);
        Ok(())
    }

    /// Steps the date by `by_ns`, which may be negative.
    pub fn jump(&self, by_ns: i128) -> Result<()> {
        self.apply(&Fault::jump(by_ns))
    }

    /// Steps the date to `wall_ns`.
    pub fn set(&self, wall_ns: i128) -> Result<()> {
        self.apply(&Fault::set(wall_ns))
    }

    fn when(&self, wall_ns: i128) -> When {
        When::AtDate {
            host: self.host,
            wall_ns,
        }
    }

    /// Ends when this wall reaches `wall_ns`, whether by time, step or drift.
    pub fn sleep_until(&self, wall_ns: i128) -> Sleep {
        Sleep::on(self.scheduler.clone(), self.when(wall_ns))
    }

    /// [`Scheduler::wait`], with a date for its deadline.
    pub fn wait_until(&self, wall_ns: i128, blocker: &mut dyn Blocker) -> Result<Waited> {
        self.scheduler.wait_for(Some(self.when(wall_ns)), blocker)
    }

    /// Arms a timer that fires when this wall reaches `wall_ns`.
    pub fn arm(&self, wall_ns: i128, timer: Timer) -> Result<TimerId> {
        self.scheduler
            .arm_entry(self.when(wall_ns), Class::Ordinary, Entry::Once(timer))
    }
}
