//! JavaScript's advances, as goals for the core's driver.

use tickline::{
    Advance, Error, Goal, Manner, Own, OwnSockets, Result, Step, checked_time, time_after,
};

use crate::clock::{Clock, HORIZON_NS};
use crate::protocol::Goal as Aim;
use crate::timers::postpone;

/// A tick at least this long leaves the date at `Infinity`.
const ENDLESS_NS: i128 = 1 << 96;

#[derive(Clone, Copy)]
struct Plan {
    aim: Aim,
    manner: Manner,
    /// In elapsed time, which outlasts a timeline.
    end_ns: Option<i128>,
}

struct Run {
    plan: Plan,
    start_ns: i128,
    /// `None` while it takes a step, and when there is nothing to do.
    advance: Option<Box<Advance>>,
    /// Its plan, or the timeline, has changed since `advance` began.
    is_outdated: bool,
}

/// The advances under way, oldest first.
#[derive(Default)]
pub struct Runs(Vec<Option<Run>>);

impl Runs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn leave_timeline(&mut self) {
        self.0
            .iter_mut()
            .flatten()
            .for_each(|run| run.is_outdated = true);
    }

    #[inline]
    fn get(&mut self, index: usize) -> &mut Run {
        let run = self.0[index].as_mut();
        run.expect("an advance is not used after its end")
    }
}

impl Clock {
    /// `time_ns` is a time for `To`, and otherwise a length of time.
    pub fn begin(&self, aim: Aim, time_ns: Option<i128>, manner: Manner) -> Result<usize> {
        let (start_ns, now_ns) = (self.elapsed_ns(), self.scheduler().now_ns());
        let length_ns = match (aim, time_ns) {
            (Aim::Tick | Aim::Jump, Some(length_ns)) => Some(length_ns.min(ENDLESS_NS)),
            (Aim::To, Some(time_ns)) => {
                Some(i128::from(checked_time(time_ns)?) - i128::from(now_ns))
            }
            (Aim::By | Aim::Suspend | Aim::Until, Some(length_ns)) => {
                time_after(now_ns, length_ns).map(|_| Some(length_ns))?
            }
            _ => None,
        };
        let end_ns = length_ns.map(|length_ns| start_ns + length_ns);
        let plan = Plan {
            aim,
            manner,
            end_ns,
        };
        if let (Aim::Jump, Some(end_ns)) = (aim, end_ns) {
            self.postpone_until(end_ns)?;
        }
        let advance = self.begin_in_core(plan)?;
        let runs = &mut self.runs.borrow_mut().0;
        runs.push(Some(Run {
            plan,
            start_ns,
            advance,
            is_outdated: false,
        }));
        Ok(runs.len() - 1)
    }

    fn postpone_until(&self, end_ns: i128) -> Result<()> {
        let time_ns = self.now_at(end_ns);
        if time_ns > HORIZON_NS.into() && !self.is_pinned.get() {
            return self.start_afresh(end_ns - self.elapsed_ns());
        }
        postpone(&self.scheduler(), checked_time(time_ns)?);
        Ok(())
    }

    fn begin_in_core(&self, plan: Plan) -> Result<Option<Box<Advance>>> {
        let is_pinned = self.is_pinned.get();
        let time_ns = plan.end_ns.map(|end_ns| self.now_at(end_ns));
        let exact_ns = || checked_time(time_ns.unwrap_or(i64::MAX.into()));
        let goal = match plan.aim {
            Aim::Tick | Aim::Jump | Aim::Drain if !is_pinned => {
                Goal::To(time_ns.unwrap_or(i128::MAX).min(HORIZON_NS.into()) as i64)
            }
            Aim::Jump | Aim::Suspend => Goal::Suspend(exact_ns()?),
            Aim::Tick | Aim::Drain | Aim::By | Aim::To => Goal::To(exact_ns()?),
            Aim::Until => Goal::Until {
                limit_ns: time_ns.map(checked_time).transpose()?,
            },
            Aim::Skip => Goal::Skip,
            Aim::Settle => Goal::Settle,
            Aim::Close => {
                let timeline = self.timeline.borrow();
                return Ok(timeline
                    .as_ref()
                    .and_then(|timeline| timeline.begin_close(plan.manner).map(Box::new)));
            }
        };
        Ok(Some(Box::new(self.scheduler().begin(goal, plan.manner)?)))
    }

    #[inline]
    pub fn step(
        &self,
        index: usize,
        own: Own<'_>,
        sockets: OwnSockets,
        main_task_woke: bool,
    ) -> Result<Step> {
        loop {
            let mut runs = self.runs.borrow_mut();
            let run = runs.get(index);
            let mut advance = run.advance.take();
            if run.is_outdated || (run.plan.aim == Aim::Drain && self.is_pinned.get()) {
                advance = self.renew(run, advance)?;
            }
            drop(runs);
            let Some(mut advance) = advance else {
                return Ok(Step::Done);
            };
            advance.watch_sockets(sockets);
            if main_task_woke {
                advance.main_task_woke();
            }
            let step = advance.step_with(own);
            self.runs.borrow_mut().get(index).advance = Some(advance);
            if !matches!(step, Ok(Step::Done)) || !self.goes_on_afresh(index)? {
                return step;
            }
        }
    }

    /// The old advance is dropped only after the new has begun, so that the role is never free.
    #[cold]
    fn renew(&self, run: &mut Run, old: Option<Box<Advance>>) -> Result<Option<Box<Advance>>> {
        if run.plan.aim == Aim::Drain {
            self.check_can_drain()?;
        }
        match std::mem::take(&mut run.is_outdated) {
            true => self.begin_in_core(run.plan),
            false => Ok(old),
        }
    }

    fn check_can_drain(&self) -> Result<()> {
        self.scheduler().next_deadline_ns().map(drop).ok_or_else(|| {
            Error::OutOfRange("cannot run to the next timer: it waits for a date that its wall will not reach by 2262".into())
        })
    }

    /// Starts a fresh timeline if this one has ended before the plan has.
    #[cold]
    fn goes_on_afresh(&self, index: usize) -> Result<bool> {
        let plan = self.runs.borrow_mut().get(index).plan;
        let left_ns = plan.end_ns.map(|end_ns| end_ns - self.elapsed_ns());
        let may_pass_the_end = matches!(plan.aim, Aim::Tick | Aim::Jump | Aim::Drain);
        if !may_pass_the_end || self.is_pinned.get() || left_ns.is_some_and(|left_ns| left_ns <= 0)
        {
            return Ok(false);
        }
        let is_empty = self.scheduler().pending() == 0;
        self.start_afresh(left_ns.filter(|_| is_empty).unwrap_or(0))?;
        Ok(true)
    }

    pub fn end(&self, index: usize) {
        let mut runs = self.runs.borrow_mut();
        let Some(ended) = runs.0[index].take() else {
            return;
        };
        let moved_ns = self.elapsed_ns() - ended.start_ns;
        if moved_ns >= ENDLESS_NS {
            self.is_endless.set(true);
        }
        // In fake-timers, a tick inside a tick does not use up the outer one's time.
        let outer = runs.0[..index].iter_mut().flatten().next_back();
        if let Some(Run {
            plan:
                Plan {
                    aim: Aim::Tick | Aim::Jump,
                    end_ns: Some(end_ns),
                    ..
                },
            is_outdated,
            ..
        }) = outer
        {
            *end_ns += moved_ns;
            *is_outdated |= moved_ns > 0;
        }
        while runs.0.last().is_some_and(Option::is_none) {
            runs.0.pop();
        }
    }
}
