//! The date that a host reads, and faults on it.

use std::sync::atomic::Ordering::Relaxed;

use tickline_model::time::{Class, INVALID_NS};

use super::scheduler::{Kind, Scheduler};
use super::sleep::Sleep;
use super::state::State;
use super::timer::{Entry, Timer, When};
use super::wait::{Blocker, Waited};
use crate::error::{Error, Result};
use crate::event::TimerId;
use crate::os;
use crate::wall::{Context, Fault, Jitter, Leap, Wall, Walls};

/// One host's wall, or the wall common to all.
///
/// ```
/// use tickline::wall::Fault;
/// use tickline::{Goal, VirtualClock};
///
/// const SECOND_NS: i128 = 1_000_000_000;
/// let clock = VirtualClock::new(0);
/// let db = clock.wall("db")?;
/// db.drift(300.0)?;
/// db.apply(&Fault::jump(6 * SECOND_NS).slew(20 * SECOND_NS))?;
/// clock.advance_blocking(Goal::To(10_000_000_000))?;
/// assert_eq!(db.now_ns(), 13_003_000_000);
/// # Ok::<(), tickline::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct HostWall {
    scheduler: Scheduler,
    host: u32,
}

impl State {
    pub(super) fn wall(&self, host: u32) -> Wall {
        match &self.link {
            Some(link) => link.page().walls.read(host),
            None => self.walls.wall(host),
        }
    }
}

impl Scheduler {
    /// The date that this process reads: nanoseconds since the Unix epoch.
    #[inline]
    pub fn wall_ns(&self) -> i128 {
        self.host_wall_ns(None)
    }

    fn host_wall_ns(&self, host: Option<u32>) -> i128 {
        if self.kind() == Kind::System {
            return os::system_wall_ns();
        }
        // Loading the link costs as much as all the faults, so it is done once at most.
        let may_be_linked = self.inner.now_ns.load(Relaxed) == INVALID_NS;
        let now_ns = match may_be_linked.then(|| self.inner.link.load()).as_deref() {
            Some(Some(link)) => {
                let now_ns = || self.count_read(link.now_ns());
                return (link.page().walls).wall_ns(host.unwrap_or(link.seat.host), now_ns);
            }
            _ => (self.live_ns(os::real_ns)).unwrap_or_else(|| self.now_ns()),
        };
        let host = host.unwrap_or(0);
        let wall_ns = self.inner.walls.wall_ns(host, now_ns);
        wall_ns.unwrap_or_else(|| self.lock().wall(host).at(now_ns))
    }

    /// A new private virtual clock with this one's now, seed, hosts and faults, and none of its
    /// timers. Its jitter draws on from the same point. Fails for the system clock.
    pub fn copy(&self) -> Result<Self> {
        if self.kind() == Kind::System {
            return Err(Error::Unsupported(
                "the system clock cannot be copied: it is no timeline".into(),
            ));
        }
        let state = self.lock();
        let walls = match &state.link {
            Some(link) => Walls::load(link.page()),
            None => state.walls.clone(),
        };
        let copy = Self::new_virtual(state.timeline.now_ns())?;
        copy.set_seed(state.seed);
        copy.keep_walls(&mut copy.lock(), walls);
        Ok(copy)
    }

    /// Makes `walls` this clock's private ones.
    pub(super) fn keep_walls(&self, state: &mut State, walls: Walls) {
        self.inner.walls.copy_from(&walls);
        state.walls = walls;
    }

    /// Applies a fault as the command line does: it is refused if it would put any wall at a date
    /// that Linux cannot be set to, and a refusal does not add `host`. Empty is the common wall.
    pub fn apply_settable(&self, host: &str, fault: &Fault) -> Result<()> {
        self.apply(|walls| walls.index(host), fault, true)
    }

    fn apply(
        &self,
        host: impl FnOnce(&mut Walls) -> Result<u32>,
        fault: &Fault,
        settable_range: bool,
    ) -> Result<()> {
        if self.kind() == Kind::System {
            return Err(Error::Unsupported(
                "the system clock takes no faults: its wall is the machine's date".into(),
            ));
        }
        let mut state = self.lock();
        state.check_not_lost()?;
        let seed = state.seed;
        let apply = |walls: &mut Walls, now_ns, preloaded: &[u32]| {
            let (host, context) = (
                host(walls)?,
                Context {
                    now_ns,
                    seed,
                    settable_range,
                },
            );
            walls
                .apply_among(host, fault, context, preloaded)
                .map(|()| host)
        };
        if let Some(link) = &state.link {
            // Now is read under the write lock, so that faults are dated in the order they land.
            let patience = std::time::Duration::from_nanos(state.stall_limit_ns as u64);
            let host = link.edit_walls(patience, |walls| {
                apply(walls, link.now_ns(), &link.preloaded_hosts())
            })?;
            link.trace.fault(link, host, fault);
        } else {
            let (mut walls, now_ns) = (state.walls.clone(), state.timeline.now_ns());
            apply(&mut walls, now_ns, &[])?;
            self.keep_walls(&mut state, walls);
        }
        self.follow_walls(&mut state);
        // Timers armed on now stay queued, so that later ties can still go ahead of them.
        if !state.date_timers.is_empty() {
            state.release_overdue();
        }
        self.unlock(state);
        Ok(())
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
}

impl HostWall {
    /// The date that the host reads.
    #[inline]
    pub fn now_ns(&self) -> i128 {
        self.scheduler.host_wall_ns(Some(self.host))
    }

    /// Applies a fault. A refused one changes nothing, and the system clock refuses all.
    pub fn apply(&self, fault: &Fault) -> Result<()> {
        self.scheduler.apply(|_| Ok(self.host), fault, false)
    }

    /// Steps the date by `by_ns`, which may be negative.
    pub fn jump(&self, by_ns: i128) -> Result<()> {
        self.apply(&Fault::jump(by_ns))
    }

    /// Steps the date to `wall_ns`.
    pub fn set(&self, wall_ns: i128) -> Result<()> {
        self.apply(&Fault::set(wall_ns))
    }

    /// Makes the date gain `ppm` parts per million of now, or lose them if that is negative.
    pub fn drift(&self, ppm: f64) -> Result<()> {
        self.apply(&Fault::drift(ppm)?)
    }

    /// Adds an offset that is drawn again each period. `None` removes it.
    pub fn jitter(&self, jitter: impl Into<Option<Jitter>>) -> Result<()> {
        self.apply(&jitter.into().map_or(Fault::jitter_off(), Fault::jitter))
    }

    /// Announces a leap second, or calls one off. Only the common wall takes it.
    pub fn leap(&self, leap: Leap) -> Result<()> {
        self.apply(&Fault::leap(leap))
    }

    /// Clears this host's faults or, on the common wall, every fault on every host.
    pub fn reset(&self) -> Result<()> {
        self.apply(&Fault::reset())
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

    /// [`Scheduler::arm_waker`], with a date for its deadline.
    pub fn arm_waker(&self, wall_ns: i128, waker: std::task::Waker) -> Result<TimerId> {
        self.scheduler
            .arm_entry(self.when(wall_ns), Class::Ordinary, Entry::Task(waker))
    }

    /// Arms a timer that fires when this wall reaches `wall_ns`.
    pub fn arm(&self, wall_ns: i128, timer: Timer) -> Result<TimerId> {
        self.scheduler
            .arm_entry(self.when(wall_ns), Class::Ordinary, Entry::Once(timer))
    }
}
