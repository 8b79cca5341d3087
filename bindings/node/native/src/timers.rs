//! JavaScript's timers on one clock. A timer's token is its slot here.

use std::num::NonZeroU64;

use tickline::{Class, Result, Scheduler, Timer, TimerId, checked_time};

use crate::values::MS_NS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    Never,
    /// As `setInterval` does: armed again, this many milliseconds on, just before it runs.
    AfterMs(u32),
    /// The core arms it again.
    ByCore,
}

#[derive(Clone, Copy)]
pub struct Armed {
    pub id: TimerId,
    /// `i64::MAX` where only the core knows it.
    pub deadline_ns: i64,
    pub class: Class,
    pub repeat: Repeat,
}

struct Slot {
    armed: Armed,
    order: NonZeroU64,
}

#[derive(Default)]
pub struct Timers {
    slots: Vec<Option<Slot>>,
    free: Vec<u32>,
    armings: u64,
}

impl Timers {
    /// Finds a slot for the timer that `arm` arms.
    #[inline]
    pub fn insert(&mut self, arm: impl FnOnce(Timer) -> Result<Armed>) -> Result<u32> {
        let slot = self.free.last().copied().unwrap_or(self.slots.len() as u32);
        let armed = arm(Timer::Token(slot.into()))?;
        if self.free.pop().is_none() {
            self.slots.push(None);
        }
        self.fill(slot, armed);
        Ok(slot)
    }

    #[inline]
    fn fill(&mut self, slot: u32, armed: Armed) {
        let order = NonZeroU64::MIN.saturating_add(self.armings);
        self.armings += 1;
        self.slots[slot as usize] = Some(Slot { armed, order });
    }

    #[inline]
    pub fn cancel(&mut self, scheduler: &Scheduler, slot: u32) {
        if let Some(Slot { armed, .. }) = self.slots.get_mut(slot as usize).and_then(Option::take) {
            scheduler.cancel(armed.id);
            self.free.push(slot);
        }
    }

    pub fn cancel_all(mut self, scheduler: &Scheduler) {
        (0..self.slots.len() as u32).for_each(|slot| self.cancel(scheduler, slot));
    }

    pub fn is_empty(&self) -> bool {
        self.free.len() == self.slots.len()
    }

    /// Notes that a timer has fired. Gives twice its slot, plus 1 if it stays armed.
    #[inline]
    pub fn fired(&mut self, scheduler: &Scheduler, token: u64) -> Result<u32> {
        let slot = token as u32;
        let entry = &mut self.slots[slot as usize];
        let armed = entry.as_ref().expect("a token stands for a slot").armed;
        match armed.repeat {
            Repeat::Never => {
                *entry = None;
                self.free.push(slot);
                return Ok(slot << 1);
            }
            Repeat::AfterMs(period_ms) => {
                let next_ns = (scheduler.now_ns()).saturating_add(i64::from(period_ms) * MS_NS);
                self.arm_again(scheduler, slot, armed, next_ns)?;
            }
            Repeat::ByCore => {}
        }
        Ok(slot << 1 | 1)
    }

    #[inline]
    fn arm_again(
        &mut self,
        scheduler: &Scheduler,
        slot: u32,
        armed: Armed,
        deadline_ns: i64,
    ) -> Result<()> {
        let id = scheduler.arm(deadline_ns, armed.class, Timer::Token(slot.into()))?;
        self.fill(
            slot,
            Armed {
                id,
                deadline_ns,
                ..armed
            },
        );
        Ok(())
    }

    pub fn in_arming_order(&self) -> Vec<(u32, Armed)> {
        let slots = (0..).zip(&self.slots);
        let mut live: Vec<_> = slots
            .filter_map(|(index, slot)| Some((index, slot.as_ref()?)))
            .collect();
        live.sort_unstable_by_key(|(_, slot)| slot.order);
        live.into_iter()
            .map(|(index, slot)| (index, slot.armed))
            .collect()
    }

    /// Puts off until `time_ns` what is due before then, so that it fires in order of arming.
    pub fn postpone(&mut self, scheduler: &Scheduler, time_ns: i64) -> Result<()> {
        for (slot, armed) in self.in_arming_order() {
            if armed.deadline_ns <= time_ns {
                scheduler.cancel(armed.id);
                self.arm_again(scheduler, slot, armed, time_ns)?;
            }
        }
        Ok(())
    }

    /// Arms them all on `fresh`, whose 0 is `start_ns` on the timeline that they leave.
    pub fn move_to(&mut self, fresh: &Scheduler, start_ns: i128) -> Result<()> {
        for (slot, armed) in self.in_arming_order() {
            let deadline_ns = checked_time((i128::from(armed.deadline_ns) - start_ns).max(0))?;
            self.arm_again(fresh, slot, armed, deadline_ns)?;
        }
        Ok(())
    }
}
