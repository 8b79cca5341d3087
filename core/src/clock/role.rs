//! Law 4: who may advance.
//!
//! One thread at a time makes explicit advances, which may nest. Skipping gives way to those, and
//! passes from one skipper to the next.

use std::task::Waker;

use super::scheduler::{Kind, Scheduler};
use super::state::State;
use super::threads::{Thread, current_key};
use crate::driver::Goal;
use crate::error::{Error, Result};

/// What an advance is there for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Explicit,
    /// An event loop or a runtime skips.
    Loop,
    /// A thread skips from inside its own wait, which may be inside its own explicit advance.
    Waiter,
    /// A thread of tickline's skips when no other does.
    Background,
}

/// An advance's claim to the role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Badge {
    id: u64,
    pub thread: u64,
    pub part: Part,
    skips: bool,
}

#[derive(Debug, Default)]
pub(super) struct Roles {
    /// The thread whose explicit advances are under way, and how many there are.
    explicit: Option<(u64, u32)>,
    skipper: Option<Badge>,
    /// Advances under way that skip.
    skipping: u32,
    /// Whether threads skip from inside their waits.
    pub waits_skip: bool,
    /// Whether this process has the shared timeline's role.
    has_page_role: bool,
    /// A skipper to wake when the role is free again.
    pub nudge: Option<Waker>,
    last_id: u64,
    /// Badges up to this one were given before a fork, to a thread that is not in this process.
    void_up_to: u64,
}

impl Roles {
    #[inline]
    pub fn is_skipping(&self) -> bool {
        self.skipping > 0 || self.waits_skip
    }

    pub fn is_taken(&self) -> bool {
        self.explicit.is_some() || self.skipping > 0 || self.waits_skip
    }

    pub fn is_explicit_advancer(&self, key: u64) -> bool {
        self.explicit.is_some_and(|(thread, _)| thread == key)
    }

    /// Whether skipping depends on `thread`, which cannot step while it spins.
    pub fn spinner_drives(&self, thread: &Thread) -> bool {
        match self.explicit {
            Some((advancer, _)) => advancer == thread.key() && self.is_skipping(),
            None => {
                self.waits_skip
                    || (self.is_skipping()
                        && self
                            .skipper
                            .is_none_or(|badge| badge.thread == thread.key()))
            }
        }
    }

    /// Whether the advance with `badge` may act now.
    #[inline]
    pub fn allows(&mut self, badge: Badge) -> bool {
        match (badge.part, self.explicit) {
            (Part::Explicit, _) => true,
            (part, Some((thread, _))) => part == Part::Waiter && thread == badge.thread,
            (_, None) => *self.skipper.get_or_insert(badge) == badge,
        }
    }

    /// A forked child of a shared clock's advancer is a participant.
    pub fn after_fork(&mut self, is_shared: bool) {
        let is_others = |thread| thread != current_key();
        let others_advance = self.explicit.is_some_and(|(thread, _)| is_others(thread))
            || self.skipper.is_some_and(|badge| is_others(badge.thread));
        if is_shared || others_advance {
            let (last_id, waits_skip) = (self.last_id, self.waits_skip && !is_shared);
            *self = Self {
                last_id,
                void_up_to: last_id,
                waits_skip,
                ..Self::default()
            };
        }
    }

    pub fn forget_page_role(&mut self) {
        self.has_page_role = false;
    }
}

impl State {
    pub(super) fn is_being_advanced(&self) -> bool {
        self.roles.is_taken()
            || self
                .link
                .as_ref()
                .is_some_and(|link| link.advancer().is_some())
    }

    /// Takes the shared timeline's role, if the clock is shared.
    pub(super) fn take_page_role(&mut self) -> Result<()> {
        if let Some(link) = self.link.as_ref().filter(|_| !self.roles.has_page_role) {
            link.take_advancer_role()?;
            self.roles.has_page_role = true;
        }
        Ok(())
    }

    /// Wakes one waiting thread, without counting it as running, so that it takes over the skipping.
    pub(super) fn hand_over(&mut self) {
        self.to_wake.extend(self.roles.nudge.take());
        if self.roles.waits_skip
            && self.roles.skipper.is_none()
            && self.roles.explicit.is_none()
            && self.turns.standby.is_none()
        {
            let others = self
                .roster
                .iter()
                .filter(|enrolled| enrolled.thread.key() != current_key());
            self.to_wake
                .extend(others.filter_map(|enrolled| enrolled.waker()).next());
        }
    }
}

impl Scheduler {
    fn check_can_advance(&self, state: &State) -> Result<()> {
        state.check_not_lost()?;
        if !self.follows_real_time(state) {
            return Ok(());
        }
        let clock = if self.kind() == Kind::System {
            "the system clock"
        } else {
            "a live timeline"
        };
        Err(Error::Unsupported(format!(
            "{clock} cannot be advanced: it follows real time"
        )))
    }

    pub(super) fn take_role(&self, state: &mut State, goal: Goal, part: Part) -> Result<Badge> {
        self.check_can_advance(state)?;
        let thread = current_key();
        if part == Part::Explicit
            && state
                .roles
                .explicit
                .is_some_and(|(other, _)| other != thread)
        {
            return Err(Error::AlreadyAdvancing(
                "the clock is already being advanced, by another thread".into(),
            ));
        }
        state.take_page_role()?;
        let roles = &mut state.roles;
        roles.last_id += 1;
        let skips = matches!(goal, Goal::Skip | Goal::Until { .. });
        let badge = Badge {
            id: roles.last_id,
            thread,
            part,
            skips,
        };
        match part {
            Part::Explicit => roles.explicit.get_or_insert((thread, 0)).1 += 1,
            // The last thread to wait is the one that is awake to skip.
            Part::Loop | Part::Waiter => roles.skipper = Some(badge),
            Part::Background => {}
        }
        if skips {
            roles.skipping += 1;
            self.route_reads(state);
        }
        Ok(badge)
    }

    pub(super) fn give_up_role(&self, badge: Badge) {
        let mut state = self.lock();
        let roles = &mut state.roles;
        if badge.id <= roles.void_up_to {
            return;
        }
        roles.skipping -= u32::from(badge.skips);
        roles.skipper.take_if(|skipper| *skipper == badge);
        if let (Part::Explicit, Some((_, depth))) = (badge.part, &mut roles.explicit) {
            *depth -= 1;
            roles.explicit.take_if(|(_, depth)| *depth == 0);
        }
        self.after_role_change(&mut state);
        self.unlock(state);
    }

    fn after_role_change(&self, state: &mut State) {
        self.route_reads(state);
        state.hand_over();
        if !state.roles.is_taken() && std::mem::take(&mut state.roles.has_page_role) {
            state
                .link
                .iter()
                .for_each(|link| link.give_up_advancer_role());
        }
    }

    /// With `skip` on, time moves to the next timer whenever every thread on the clock waits.
    /// The waiting threads do the advancing. The calling thread is put on the clock.
    pub fn set_skip(&self, skip: bool) -> Result<()> {
        let mut state = self.lock();
        if skip {
            self.check_can_advance(&state)?;
            state.take_page_role()?;
            state.enter_current_thread();
        }
        state.roles.waits_skip = skip;
        self.after_role_change(&mut state);
        let result = self.skip_in_background(&mut state);
        self.unlock(state);
        result
    }
}
