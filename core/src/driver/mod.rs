//! The one advance loop: when time may move, and how far.
//!
//! It is told what was observed and answers with an action. It does no I/O and reads no clock.

#[cfg(test)]
mod tests;

use std::time::Duration;

use crate::error::NoticeKind;

/// The default for how long, in real time, something may keep time from moving.
pub const DEFAULT_STALL_LIMIT: Duration = Duration::from_secs(10);
/// How many turns of an event loop its tasks get to settle, before what they wait for comes anyway
/// or they count as running. A task that only ever yields must not starve the rest. The order in a
/// recording depends on this.
pub const MOST_TURNS_TO_SETTLE: u32 = 200;
/// Two looks at a child, further apart on the clock than this, are not a loop that waits for it.
pub const LONGEST_POLL: Duration = Duration::from_secs(5);
/// How long a synchronous advancer gives its other threads to serve a participant.
const SERVING_PATIENCE_NS: i64 = 1_000_000_000;
/// A wait that has lasted less than this only yields the processor.
const YIELD_PHASE_NS: i64 = 200_000;
const FIRST_SPIN_STEP_NS: i64 = 1_000_000;
const LARGEST_SPIN_STEP_NS: i64 = 86_400_000_000_000;
/// Firings between looks at the real clock, and at a condition during one crowded instant.
const FIRINGS_PER_LOOK: u32 = 1024;

/// The stall limit for a test with this timeout: short enough that a stall is named before the
/// runner gives up on the test.
pub fn stall_limit_under(test_timeout: Option<Duration>) -> Duration {
    test_timeout.map_or(DEFAULT_STALL_LIMIT, |timeout| {
        DEFAULT_STALL_LIMIT.min(timeout / 5 * 3)
    })
}

/// What an advance is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Move to this time, stopping at each timer on the way.
    To(i64),
    /// Leap to this time, then fire what is overdue.
    Suspend(i64),
    /// Skip until the caller's condition holds.
    Until {
        /// The time at which to give up.
        limit_ns: Option<i64>,
    },
    /// Skip until dropped, giving way to any other advance.
    Skip,
    /// Let all work finish. Nothing fires, not even what is due now.
    Settle,
}

/// Whether the advancer can do its own work and I/O between steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// It only runs callbacks.
    Sync,
    /// It turns its event loop whenever it is told to settle or wait.
    Async,
}

/// What stands in time's way, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Observation {
    /// Everything waits.
    Idle,
    /// Everything waits, but an outside answer may be coming. The census says so only briefly.
    #[cfg_attr(
        not(target_os = "linux"),
        allow(dead_code, reason = "only the census sees it")
    )]
    Lingering,
    /// Everything else waits, but ran since the advancer last settled and may have sent it work.
    Stirred,
    /// An outside answer has been due since this real time.
    Awaiting { since_ns: i64 },
    /// A participant is blocked on the advancer's own pipe or socket.
    #[cfg_attr(
        not(target_os = "linux"),
        allow(dead_code, reason = "only the census sees it")
    )]
    Unserved,
    /// Only spinning threads run, and time has moved this many times for them.
    Spinning { streak: u32 },
    /// A thread on the clock runs.
    Running,
    /// A hold, a read from a terminal, or a debugger.
    Held,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    Stalled,
    NeedsAsync,
    LimitPassed,
    NothingLeft,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Fire the next timer.
    Fire,
    /// Move now, then observe again.
    Move(i64),
    /// Move now, and end the advance.
    Finish(i64),
    /// Move now because real time has, then wait.
    Pace(i64, Duration),
    Settle,
    /// Test the condition.
    Check,
    Wait(Duration),
    Tell(NoticeKind),
    Fail(Failure),
}

/// Now, and the earliest deadline in any source of timers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Times {
    pub now_ns: i64,
    pub next_ns: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Obstacle {
    Running,
    Unserved,
    Awaiting,
    Held,
    NoTimer,
}

#[derive(Debug)]
pub(crate) struct Driver {
    goal: Goal,
    manner: Manner,
    stall_limit_ns: i64,
    settled: bool,
    checked: bool,
    firings: u32,
    /// What is in the way, and since what real time.
    obstacle: Option<(Obstacle, i64)>,
    /// Now minus real time, while going at real speed.
    pace_offset_ns: Option<i128>,
    /// Whether there is a main task, and a real time since which it has not been woken.
    main_task: Option<Option<i64>>,
    told: u8,
}

impl Driver {
    pub fn new(goal: Goal, manner: Manner, stall_limit_ns: i64) -> Self {
        Self {
            goal,
            manner,
            stall_limit_ns,
            settled: manner == Manner::Sync,
            checked: false,
            firings: 0,
            obstacle: None,
            pace_offset_ns: None,
            main_task: None,
            told: 0,
        }
    }

    pub fn goal(&self) -> Goal {
        self.goal
    }

    pub fn manner(&self) -> Manner {
        self.manner
    }

    /// Whether the last wait was for want of any timer.
    pub fn has_no_timer(&self) -> bool {
        matches!(self.obstacle, Some((Obstacle::NoTimer, _)))
    }

    pub fn is_pacing(&self) -> bool {
        self.pace_offset_ns.is_some()
    }

    /// Whether the next action is to settle, whatever is observed.
    pub fn owes_settle(&self) -> bool {
        !self.settled
    }

    /// The task that skipping serves has been woken.
    pub fn main_task_woke(&mut self) {
        self.main_task = Some(None);
    }

    /// As [`Self::main_task_woke`], for a main task that has begun a new wait. Only a thread that
    /// has already run for too long is still held against it.
    pub fn main_task_waits_anew(&mut self) {
        let is_overdue = self.is_pacing() && matches!(self.obstacle, Some((Obstacle::Running, _)));
        self.obstacle.take_if(|_| !is_overdue);
        self.pace_offset_ns = None;
        self.told &= 1 << NoticeKind::RealSpeed as u8;
        self.main_task_woke();
    }

    /// Exchanges all that is remembered of earlier steps. Skipping that passes from wait to wait
    /// is one advance, whose limits must not start again with each.
    #[inline]
    pub fn trade_memory(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.firings, &mut other.firings);
        std::mem::swap(&mut self.obstacle, &mut other.obstacle);
        std::mem::swap(&mut self.pace_offset_ns, &mut other.pace_offset_ns);
        std::mem::swap(&mut self.main_task, &mut other.main_task);
        std::mem::swap(&mut self.told, &mut other.told);
    }

    /// Another advance or thread has done something that the advancer has not settled after.
    pub fn unsettle(&mut self) {
        self.settled = self.manner == Manner::Sync;
    }

    /// The time up to which, if all is idle, the next action is sure to be `Fire`. An advancer that
    /// takes this short cut says so with [`Self::fire`].
    #[inline(always)]
    pub fn fires_up_to(&self) -> Option<i64> {
        match self.goal {
            _ if !self.settled || self.obstacle.is_some() => None,
            Goal::To(time_ns) => Some(time_ns),
            Goal::Skip if !self.firings.is_multiple_of(FIRINGS_PER_LOOK) => Some(i64::MAX),
            _ => None,
        }
    }

    /// `real_ns` reads the real clock. It is called only when something is in the way, and once
    /// in many firings.
    #[inline]
    pub fn decide(&mut self, seen: Observation, times: Times, real_ns: impl Fn() -> i64) -> Action {
        if !std::mem::replace(&mut self.settled, true) {
            return Action::Settle;
        }
        match seen {
            Observation::Idle => self.when_idle(times, real_ns),
            _ => self.when_obstructed(seen, times, real_ns()),
        }
    }

    fn skips(&self) -> bool {
        matches!(self.goal, Goal::Until { .. } | Goal::Skip)
    }

    fn limit_ns(&self) -> Option<i64> {
        match self.goal {
            Goal::To(time_ns) | Goal::Suspend(time_ns) => Some(time_ns),
            Goal::Until { limit_ns } => limit_ns,
            Goal::Skip | Goal::Settle => None,
        }
    }

    #[inline]
    fn when_idle(&mut self, times: Times, real_ns: impl Fn() -> i64) -> Action {
        self.pace_offset_ns = None;
        match self.goal {
            Goal::Suspend(time_ns) => {
                self.goal = Goal::To(time_ns);
                return Action::Move(time_ns);
            }
            Goal::Settle => return Action::Finish(times.now_ns),
            _ => {}
        }
        let looks = self.firings.is_multiple_of(FIRINGS_PER_LOOK);
        // An instant is finished before the condition is tested, or its other timers would be
        // left to fire in no order.
        let mid_instant = times.next_ns.is_some_and(|next_ns| next_ns <= times.now_ns);
        if (!mid_instant || (looks && self.firings > 0)) && self.owes_check() {
            return Action::Check;
        }
        let limit_ns = self.limit_ns().map(|limit_ns| limit_ns.max(times.now_ns));
        match (times.next_ns, limit_ns) {
            (Some(next_ns), _) if next_ns <= limit_ns.unwrap_or(i64::MAX) => {
                self.obstacle = None;
                if looks && self.firings > 0 && self.main_task_is_overdue(real_ns) {
                    return Action::Tell(NoticeKind::MainTaskWaits);
                }
                self.fire()
            }
            (_, Some(limit_ns)) if !self.skips() => Action::Finish(limit_ns),
            (_, Some(limit_ns)) if limit_ns > times.now_ns => self.go_to(limit_ns),
            (_, Some(_)) => Action::Fail(Failure::LimitPassed),
            (_, None) => self.when_no_timer(real_ns()),
        }
    }

    /// With no timer anywhere, only something outside can end the wait.
    fn when_no_timer(&mut self, real_ns: i64) -> Action {
        let waited_ns = self.waited_ns(Obstacle::NoTimer, real_ns);
        if waited_ns >= self.stall_limit_ns {
            if self.goal != Goal::Skip {
                return Action::Fail(Failure::NothingLeft);
            }
            if self.main_task.is_some() && self.tell_once(NoticeKind::MainTaskWaits) {
                return Action::Tell(NoticeKind::MainTaskWaits);
            }
        }
        self.checked = false;
        Action::Wait(pause(waited_ns))
    }

    fn when_obstructed(&mut self, seen: Observation, times: Times, real_ns: i64) -> Action {
        match seen {
            Observation::Held => {
                self.pace_offset_ns = None;
                let waited_ns = self.waited_ns(Obstacle::Held, real_ns);
                if waited_ns >= self.stall_limit_ns && self.tell_once(NoticeKind::Held) {
                    return Action::Tell(NoticeKind::Held);
                }
                Action::Wait(pause(waited_ns))
            }
            Observation::Lingering => self.when_lingering(times, real_ns),
            Observation::Awaiting { since_ns } => {
                let waited_ns = self.waited_ns(Obstacle::Awaiting, real_ns);
                if self.skips() {
                    self.pace(times, real_ns, waited_ns)
                } else if real_ns - since_ns < self.stall_limit_ns {
                    Action::Wait(pause(waited_ns))
                } else if self.tell_once(NoticeKind::Unanswered) {
                    Action::Tell(NoticeKind::Unanswered)
                } else {
                    self.when_idle(times, || real_ns)
                }
            }
            Observation::Spinning { streak } if self.skips() => self.when_spinning(streak, times),
            Observation::Unserved if self.manner == Manner::Sync => {
                let waited_ns = self.waited_ns(Obstacle::Unserved, real_ns);
                if waited_ns < SERVING_PATIENCE_NS.min(self.stall_limit_ns) {
                    Action::Wait(pause(waited_ns))
                } else if self.goal == Goal::Skip {
                    self.pace_and_say_so(times, real_ns, waited_ns)
                } else {
                    Action::Fail(Failure::NeedsAsync)
                }
            }
            _ => {
                let waited_ns = self.waited_ns(Obstacle::Running, real_ns);
                if waited_ns < self.stall_limit_ns {
                    self.pace_offset_ns = None;
                    match seen {
                        Observation::Stirred => Action::Settle,
                        _ => Action::Wait(pause(waited_ns)),
                    }
                } else if self.skips() {
                    self.pace_and_say_so(times, real_ns, waited_ns)
                } else {
                    Action::Fail(Failure::Stalled)
                }
            }
        }
    }

    /// Now stands still, but nothing that can be done at this instant is put off.
    fn when_lingering(&mut self, times: Times, real_ns: i64) -> Action {
        let mut stops = [times.next_ns, self.limit_ns()].into_iter().flatten();
        let leaps = matches!(self.goal, Goal::Suspend(_));
        if self.goal == Goal::Settle || (!leaps && stops.any(|at_ns| at_ns <= times.now_ns)) {
            return self.when_idle(times, || real_ns);
        }
        if self.owes_check() {
            return Action::Check;
        }
        (self.checked, self.pace_offset_ns) = (false, None);
        Action::Wait(pause(self.waited_ns(Obstacle::Awaiting, real_ns)))
    }

    fn when_spinning(&mut self, streak: u32, times: Times) -> Action {
        (self.obstacle, self.pace_offset_ns) = (None, None);
        if times.next_ns.is_some_and(|next_ns| next_ns <= times.now_ns) {
            return self.fire();
        }
        if self.owes_check() {
            return Action::Check;
        }
        let step_ns = (FIRST_SPIN_STEP_NS << streak.min(32)).min(LARGEST_SPIN_STEP_NS);
        let stops = [times.next_ns, self.limit_ns()].into_iter().flatten();
        match stops.fold(times.now_ns.saturating_add(step_ns), i64::min) {
            time_ns if time_ns > times.now_ns => self.go_to(time_ns),
            _ => Action::Fail(Failure::LimitPassed),
        }
    }

    fn pace_and_say_so(&mut self, times: Times, real_ns: i64, waited_ns: i64) -> Action {
        if self.tell_once(NoticeKind::RealSpeed) {
            return Action::Tell(NoticeKind::RealSpeed);
        }
        self.pace(times, real_ns, waited_ns)
    }

    fn pace(&mut self, times: Times, real_ns: i64, waited_ns: i64) -> Action {
        // Time spent at real speed is not skipping.
        self.main_task
            .iter_mut()
            .for_each(|since_ns| *since_ns = None);
        let offset_ns = *self
            .pace_offset_ns
            .get_or_insert(i128::from(times.now_ns) - i128::from(real_ns));
        if self.owes_check() {
            return Action::Check;
        }
        let limit_ns = self.limit_ns().unwrap_or(i64::MAX);
        let paced_ns = (offset_ns + i128::from(real_ns)).min(limit_ns.into()) as i64;
        if times
            .next_ns
            .is_some_and(|next_ns| next_ns <= paced_ns.max(times.now_ns))
        {
            return self.fire();
        }
        if times.now_ns >= limit_ns {
            return Action::Fail(Failure::LimitPassed);
        }
        self.checked = false;
        Action::Pace(paced_ns, pause(waited_ns))
    }

    #[inline(always)]
    pub fn fire(&mut self) -> Action {
        self.checked = false;
        self.firings = self.firings.wrapping_add(1);
        Action::Fire
    }

    fn go_to(&mut self, time_ns: i64) -> Action {
        self.checked = false;
        Action::Move(time_ns)
    }

    fn owes_check(&mut self) -> bool {
        matches!(self.goal, Goal::Until { .. }) && !std::mem::replace(&mut self.checked, true)
    }

    fn main_task_is_overdue(&mut self, real_ns: impl Fn() -> i64) -> bool {
        let Some(since_ns) = &mut self.main_task else {
            return false;
        };
        let real_ns = real_ns();
        real_ns - *since_ns.get_or_insert(real_ns) >= self.stall_limit_ns
            && self.tell_once(NoticeKind::MainTaskWaits)
    }

    /// How long `obstacle` has been in the way without a break.
    fn waited_ns(&mut self, obstacle: Obstacle, real_ns: i64) -> i64 {
        match self.obstacle {
            Some((current, since_ns)) if current == obstacle => real_ns - since_ns,
            _ => {
                self.obstacle = Some((obstacle, real_ns));
                0
            }
        }
    }

    fn tell_once(&mut self, kind: NoticeKind) -> bool {
        let before = self.told;
        self.told |= 1 << kind as u8;
        self.told != before
    }
}

/// How long to wait before observing again. It grows with the wait so far, so that short waits
/// end promptly and long ones cost little.
pub(crate) fn pause(waited_ns: i64) -> Duration {
    let pause_ns = match waited_ns {
        ..YIELD_PHASE_NS => 0,
        YIELD_PHASE_NS..1_000_000_000 => (waited_ns / 8).min(1_000_000),
        _ => 4_000_000,
    };
    Duration::from_nanos(pause_ns as u64)
}
