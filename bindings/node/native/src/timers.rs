//! JavaScript's timers on one clock. It chooses each one's slot, which comes back in the token.

use tickline::{Class, Result, Scheduler, Timer, TimerId, checked_time};

use crate::values::MS_NS;

/// Set in the token of a timer that waits for a date, and so must not be given a deadline.
const FOR_DATE: u64 = 1 << 32;

/// A timer that JavaScript has armed or cancelled without calling us. See `Int::Edits`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Edit {
    slot: u32,
    /// Negative cancels.
    delay_ms: i32,
    class: u32,
}

/// The latest timer in each slot. One that has fired may stay, since cancelling it is harmless.
#[derive(Default)]
pub struct Timers(Vec<TimerId>);

pub fn token(slot: u32) -> Timer {
    Timer::Token(slot.into())
}

pub fn date_token(slot: u32) -> Timer {
    Timer::Token(u64::from(slot) | FOR_DATE)
}

pub fn slot_of(token: u64) -> u32 {
    token as u32
}

impl Timers {
    #[inline]
    pub fn keep(&mut self, slot: u32, id: TimerId) {
        match self.0.get_mut(slot as usize) {
            Some(kept) => *kept = id,
            None => {
                self.0.resize(slot as usize, TimerId(0));
                self.0.push(id);
            }
        }
    }

    #[inline]
    pub fn apply(&mut self, scheduler: &Scheduler, edits: &[Edit]) -> Result<()> {
        scheduler.edit_tokens(|tokens| {
            for &Edit {
                slot,
                delay_ms,
                class,
            } in edits
            {
                if let Ok(delay_ms) = u64::try_from(delay_ms) {
                    let class = Class::from_bits(class as u8);
                    let id = tokens.arm_after(delay_ms * MS_NS as u64, class, slot.into())?;
                    self.keep(slot, id);
                } else if let Some(&id) = self.0.get(slot as usize) {
                    tokens.cancel(id);
                }
            }
            Ok(())
        })
    }

    pub fn cancel_all(self, scheduler: &Scheduler) {
        scheduler.edit_tokens(|tokens| self.0.into_iter().for_each(|id| tokens.cancel(id)));
    }

    /// Arms them all on `fresh`, whose 0 is `start_ns` on the timeline that they leave.
    pub fn moved(old: &Scheduler, fresh: &Scheduler, start_ns: i128) -> Result<Self> {
        let mut timers = Self::default();
        for timer in old.pending_tokens() {
            let deadline_ns = checked_time((i128::from(timer.deadline_ns) - start_ns).max(0))?;
            let slot = slot_of(timer.token);
            timers.keep(slot, fresh.arm(deadline_ns, timer.class, token(slot))?);
        }
        Ok(timers)
    }
}

/// Puts off until `time_ns` what is due before then, so that it fires in order of arming.
pub fn postpone(scheduler: &Scheduler, time_ns: i64) {
    for timer in scheduler.pending_tokens() {
        if timer.deadline_ns <= time_ns && timer.token & FOR_DATE == 0 {
            scheduler.rearm(timer.id, time_ns);
        }
    }
}
