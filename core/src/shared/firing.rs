//! The advancer's side of a link: its role, the order of all slots, and firing them.

use std::cmp::Ordering;
use std::sync::atomic::Ordering::SeqCst;

use tickline_model::page::{Armed, Bell, Deadline, Identity, Slot, Succession, Wake};

use super::link::Link;
use super::members::is_alive;
use crate::error::{Error, Result};

/// The slot that fires next.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Next {
    pub deadline_ns: i64,
    pub pid: i32,
    pub is_own: bool,
    index: usize,
    pub(super) armed: Armed,
}

impl Link {
    /// Every armed slot, with its deadline on now.
    pub fn pending(&self, now_ns: i64) -> impl Iterator<Item = Next> {
        let page = self.page();
        page.slots()
            .iter()
            .enumerate()
            .filter_map(move |(index, slot)| {
                let armed = slot.armed()?;
                let deadline_ns = match armed.deadline {
                    Deadline::Now(deadline_ns) => deadline_ns,
                    Deadline::Wall(wall_ns) => page
                        .walls
                        .read(armed.seat.host)
                        .reaches(wall_ns.into(), now_ns)?,
                };
                Some(Next {
                    deadline_ns,
                    pid: slot.pid(),
                    is_own: index == self.slot,
                    index,
                    armed,
                })
            })
    }

    pub fn next(&self, now_ns: i64) -> Option<Next> {
        self.pending(now_ns).min_by(|a, b| self.compare(a, b))
    }

    /// Law 1.
    fn compare(&self, a: &Next, b: &Next) -> Ordering {
        let name = |next: &Next| self.page().walls.name(next.armed.seat.host);
        let place = |next: &Next| (next.armed.seat.rank, next.armed.ticket);
        (a.deadline_ns, a.armed.class)
            .cmp(&(b.deadline_ns, b.armed.class))
            .then_with(|| name(a).as_bytes().cmp(name(b).as_bytes()))
            .then_with(|| place(a).cmp(&place(b)))
    }

    /// For the advancer alone.
    pub fn set_now(&self, now_ns: i64) {
        self.trace.leave(self, now_ns);
        self.page().set_now(now_ns);
    }

    /// For an advancer whose census has just seen the slot's process alive.
    pub fn fire(&self, next: Next) -> Result<()> {
        self.mark_fired(next)
            .map_or(Ok(()), |bell| self.wake(bell))
            .map_err(Error::os(format_args!("wake pid {}", next.pid)))
    }

    fn mark_fired(&self, next: Next) -> Option<Bell> {
        self.trace.fire(self, next);
        self.page().fire(next.index, next.armed.ticket)
    }

    /// After a failure, this link's next advance wakes every fired slot again.
    fn wake(&self, bell: Bell) -> std::io::Result<()> {
        let woken = self.ringer.wake(&self.directory, bell);
        woken.inspect_err(|_| self.has_missed_a_wake.store(true, SeqCst))
    }

    /// Outside an advance nobody clears the dead away, and a signal would kill a stranger that has
    /// been given a dead process's pid.
    pub(super) fn wake_if_alive(&self, bell: Bell) {
        if bell.wake == Wake::Pipe || is_alive(bell.owner) {
            drop(self.wake(bell));
        }
    }

    /// Wakes those that follow the walls and have yet to hear of a change. False if there was none.
    pub fn tell_of_walls(&self) -> bool {
        self.page().tell_of_walls(|bell| self.wake_if_alive(bell))
    }

    /// Fires what is due in other processes when no advancer will.
    pub(super) fn release_overdue(&self) {
        let now_ns = self.now_ns();
        self.pending(now_ns)
            .filter(|next| next.deadline_ns <= now_ns && !next.is_own)
            .filter_map(|next| self.mark_fired(next))
            .for_each(|bell| self.wake_if_alive(bell));
    }

    /// The living process that has the advancer's role.
    pub fn advancer(&self) -> Option<i32> {
        let lives = |&holder: &Identity| holder == self.identity || is_alive(holder);
        self.page().advancer().filter(lives).map(Identity::pid)
    }

    pub fn take_advancer_role(&self) -> Result<()> {
        let taken = self.page().take_role(self.identity, is_alive);
        let succession = taken.map_err(|holder| {
            Error::AlreadyAdvancing(format!(
                "timeline {:?} is already being advanced, by pid {}",
                self.directory.name(),
                holder.pid()
            ))
        })?;
        self.has_role.store(true, SeqCst);
        if self.has_missed_a_wake.swap(false, SeqCst) || succession == Succession::FromTheDead {
            let fired = self.page().bells(Slot::has_fired);
            fired.for_each(|bell| self.wake_if_alive(bell));
        }
        Ok(())
    }

    /// Does nothing if this link does not have it.
    pub fn give_up_advancer_role(&self) {
        if self.has_role.swap(false, SeqCst) {
            self.trace.look(self);
            self.page().give_up_role(self.identity);
            self.release_overdue();
        }
    }
}
