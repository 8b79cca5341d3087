//! A clock as JavaScript knows it.
//!
//! Now ends in 2262 and `Date` does not, so a private clock starts a fresh timeline when a tick
//! would pass the end. Elapsed time is now, plus what earlier timelines used up.

use std::cell::{Cell, Ref, RefCell};
use std::rc::Rc;

use tickline::{Error, Kind, Result, Scheduler, SharedTimeline};

use crate::advance::Runs;
use crate::follow::Follower;
use crate::registers::Registers;
use crate::table;
use crate::timers::{Edit, Timers};

/// 2261-01-01, which leaves room for the longest `setTimeout`.
pub const HORIZON_NS: i64 = 9_183_110_400_000_000_000;

/// No cell is borrowed while the core runs a callback, which may come back through JavaScript.
pub struct Clock {
    scheduler: RefCell<Scheduler>,
    lap_ns: Cell<i128>,
    /// A tick of `Infinity` has left the date there.
    pub is_endless: Cell<bool>,
    /// It has faults, waits or users that could not be carried over to a fresh timeline.
    pub is_pinned: Cell<bool>,
    pub is_lent: Cell<bool>,
    pub timers: RefCell<Timers>,
    pub runs: RefCell<Runs>,
    pub follower: RefCell<Option<Rc<Follower>>>,
    pub timeline: RefCell<Option<SharedTimeline>>,
}

impl Clock {
    pub fn new(scheduler: Scheduler) -> Self {
        Self {
            is_pinned: Cell::new(scheduler.kind() != Kind::Virtual || scheduler.is_live()),
            scheduler: RefCell::new(scheduler),
            lap_ns: Cell::new(0),
            is_endless: Cell::new(false),
            is_lent: Cell::new(false),
            timers: RefCell::default(),
            runs: RefCell::default(),
            follower: RefCell::default(),
            timeline: RefCell::default(),
        }
    }

    /// JavaScript can no longer reach it.
    pub fn abandon(&self) {
        // A C library may go on using the clock, and must not meet tokens that mean nothing.
        if self.follower.borrow().is_some() {
            self.timers.take().cancel_all(&self.scheduler());
            self.scheduler().set_due_waker(None);
        }
    }

    /// The clock with this number, with every timer that JavaScript has armed on it.
    pub fn get(id: u32) -> Result<Rc<Self>> {
        Registers::get().flush()?;
        table::find(id)
    }

    #[inline]
    pub fn scheduler(&self) -> Ref<'_, Scheduler> {
        self.scheduler.borrow()
    }

    #[inline]
    pub fn elapsed_ns(&self) -> i128 {
        self.elapsed_at(self.scheduler().now_ns())
    }

    #[inline]
    pub fn elapsed_at(&self, now_ns: i64) -> i128 {
        self.lap_ns.get() + i128::from(now_ns)
    }

    /// The now at which elapsed time will be `elapsed_ns`, if the timeline went that far.
    pub fn now_at(&self, elapsed_ns: i128) -> i128 {
        elapsed_ns - self.lap_ns.get()
    }

    #[inline]
    pub fn edit(&self, edits: &[Edit]) -> Result<()> {
        if !self.is_pinned.get() && self.scheduler().now_ns() > HORIZON_NS {
            self.start_afresh(0)?;
        }
        self.timers.borrow_mut().apply(&self.scheduler(), edits)
    }

    /// Frees the room that its timers took. The garbage collector does not know of it, and is in no hurry.
    pub fn shed(&self) -> Result<()> {
        if !self.is_pinned.get() && self.scheduler().pending() == 0 {
            let copy = self.scheduler().copy()?;
            self.replace(copy, self.elapsed_ns());
            self.timers.take();
        }
        Ok(())
    }

    /// Drops every timer and starts again at a date.
    pub fn restart(&self, wall_ns: i128) -> Result<()> {
        let user = match self.scheduler().kind() {
            _ if self.timeline.borrow().is_some() => Some("it is shared with other processes"),
            _ if self.is_lent.get() => Some("it has been handed to a C library"),
            Kind::Virtual => None,
            _ => Some("it is not this process's own"),
        };
        if let Some(user) = user {
            return Err(Error::Unsupported(format!(
                "cannot reset the clock: {user}, and now never goes back"
            )));
        }
        // An advance under way keeps what it has left. Otherwise a huge count would only cost precision.
        let elapsed_ns = if self.runs.borrow().is_empty() {
            0
        } else {
            self.elapsed_ns()
        };
        self.replace(starting_at(wall_ns)?, elapsed_ns);
        self.timers.take();
        self.is_pinned.set(false);
        self.is_endless.set(false);
        Ok(())
    }

    /// Carries the date and the timers over to a fresh timeline, `leap_ns` later.
    pub fn start_afresh(&self, leap_ns: i128) -> Result<()> {
        let old = self.scheduler().clone();
        let fresh = Scheduler::new_virtual(0)?;
        fresh.wall(None)?.set(old.wall_ns() + leap_ns)?;
        let start_ns = i128::from(old.now_ns()) + leap_ns;
        self.timers.replace(Timers::moved(&old, &fresh, start_ns)?);
        self.replace(fresh, self.elapsed_ns() + leap_ns);
        Ok(())
    }

    fn replace(&self, fresh: Scheduler, elapsed_ns: i128) {
        self.lap_ns.set(elapsed_ns - i128::from(fresh.now_ns()));
        let old = self.scheduler.replace(fresh.clone());
        fresh.set_seed(old.seed());
        fresh.set_stall_limit(old.stall_limit());
        if let Some(follower) = &*self.follower.borrow() {
            old.set_due_waker(None);
            follower.watch(&fresh);
        }
        self.runs.borrow_mut().leave_timeline();
    }
}

/// A virtual clock whose wall is at any date. Now is there too, if it can be.
pub fn starting_at(wall_ns: i128) -> Result<Scheduler> {
    match tickline::checked_time(wall_ns) {
        Ok(now_ns) => Scheduler::new_virtual(now_ns),
        Err(_) => {
            let scheduler = Scheduler::new_virtual(0)?;
            scheduler.wall(None)?.set(wall_ns)?;
            Ok(scheduler)
        }
    }
}
