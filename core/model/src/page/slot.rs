//! One deadline that a process has published, and how to wake it.

use super::atomics::{
    AcqRel, Acquire, AtomicI64, AtomicU32, AtomicU64, Relaxed, Release, fence, meet,
};
use super::identity::claim;
use super::{Holder, Identity, Page, Seat};
use crate::time::Class;

/// In a ticket.
const FIRED: u64 = 1 << 63;
/// In a route.
const WATCHES_WALLS: u64 = 1 << 63;
const SIGNAL_SHIFT: u32 = 32;

/// When a slot is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadline {
    /// When now reaches this.
    Now(i64),
    /// When the wall of the slot's host reaches this, by time, step or drift.
    Wall(i64),
}

/// What the advancer does after it has marked a slot as fired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    /// Write a byte to the pipe `wake-INDEX` in the timeline's directory. For a linked queue.
    Pipe,
    /// Send this signal to the slot's thread. For a preloaded wait or kernel timer.
    Signal(i32),
}

/// How to wake one slot's owner. It is read whole, since the slot may soon be another's, and the
/// signal for one process would kill the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bell {
    /// The slot's index.
    pub index: usize,
    /// The slot's process.
    pub owner: Identity,
    /// The thread to wake.
    pub tid: i32,
    /// How to wake it.
    pub wake: Wake,
}

/// A consistent reading of an armed slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Armed {
    /// When it is due.
    pub deadline: Deadline,
    /// Its class.
    pub class: Class,
    /// Its process's host and rank.
    pub seat: Seat,
    /// Its place in arming order, which also tells this arming from the slot's others.
    pub ticket: u64,
}

/// A linked queue's earliest deadline, a preloaded wait, or an emulated kernel timer.
#[repr(C, align(64))]
#[cfg_attr(test, derive(Default))]
pub struct Slot {
    /// 0 while disarmed. The other fields change only then, and a ticket is never used twice, so
    /// a reader that sees one ticket before and after has read them whole.
    ticket: AtomicU64,
    deadline_ns: AtomicI64,
    pub(super) holder: Holder,
    /// The thread, its signal or 0, and whether it watches the walls.
    route: AtomicU64,
    host: AtomicU32,
    rank: AtomicU32,
    class: AtomicU32,
    on_wall: AtomicU32,
}

impl Page {
    /// Takes a disarmed slot for thread `tid`. `owner` is the identity on one of its process's
    /// members. `None` if the timeline is full.
    pub fn claim_slot(&self, owner: Identity, tid: i32, seat: Seat, wake: Wake) -> Option<usize> {
        let holders = self.slots.iter().map(|slot| &slot.holder);
        let index = claim(holders, &self.header.slots_used, owner)?;
        let slot = &self.slots[index];
        let signal = match wake {
            Wake::Pipe => 0,
            Wake::Signal(signal) => signal as u8,
        };
        // A dead process's slot is left as it was.
        slot.begin_change();
        let route = u64::from(signal) << SIGNAL_SHIFT | u64::from(tid as u32);
        slot.route.store(route, Relaxed);
        slot.host.store(seat.host, Relaxed);
        slot.rank.store(seat.rank, Relaxed);
        slot.holder.set(owner);
        // With whoever closes the timeline or changes its walls.
        meet();
        Some(index)
    }

    /// Publishes a deadline in a slot that the caller has claimed, in place of any earlier one.
    /// An advancer may have left without seeing it, so the caller reads now again afterwards.
    pub fn arm(&self, slot: &Slot, deadline: Deadline, class: Class) {
        let (Deadline::Now(deadline_ns) | Deadline::Wall(deadline_ns)) = deadline;
        slot.begin_change();
        slot.deadline_ns.store(deadline_ns, Relaxed);
        slot.class.store(class as u32, Relaxed);
        let on_wall = matches!(deadline, Deadline::Wall(_));
        slot.on_wall.store(on_wall.into(), Relaxed);
        let ticket = self.tickets.0.fetch_add(1, Relaxed) + 1;
        slot.ticket.store(ticket, Release);
        meet();
    }

    /// Marks the arming `ticket` of slot `index` as fired, and says whom to wake. `None` if the
    /// slot has changed since, or someone else has fired it.
    pub fn fire(&self, index: usize, ticket: u64) -> Option<Bell> {
        // Once it is marked, its owner may see that and give it back.
        let (bell, cell) = (self.bell(index)?, &self.slots[index].ticket);
        let fired = cell.compare_exchange(ticket, ticket | FIRED, AcqRel, Relaxed);
        fired.ok().map(|_| bell)
    }

    /// How to wake each slot that is in use and is `chosen`.
    pub fn bells(&self, chosen: impl Fn(&Slot) -> bool) -> impl Iterator<Item = Bell> {
        let slots = self.slots().iter().enumerate();
        slots.filter_map(move |(index, slot)| self.bell(index).filter(|_| chosen(slot)))
    }

    fn bell(&self, index: usize) -> Option<Bell> {
        let slot = &self.slots[index];
        let owner = slot.holder.get()?;
        let route = slot.route.load(Relaxed);
        fence(Acquire);
        (slot.holder.get() == Some(owner)).then(|| Bell {
            index,
            owner,
            tid: route as i32,
            wake: wake_of(route),
        })
    }
}

fn wake_of(route: u64) -> Wake {
    match (route >> SIGNAL_SHIFT) as u8 {
        0 => Wake::Pipe,
        signal => Wake::Signal(signal.into()),
    }
}

impl Slot {
    /// The owning process, or 0 if the slot is free.
    #[inline]
    pub fn pid(&self) -> i32 {
        self.holder.get().map_or(0, Identity::pid)
    }

    /// The thread that it is for.
    pub fn tid(&self) -> i32 {
        self.route.load(Relaxed) as i32
    }

    /// How that thread is woken.
    pub fn wake(&self) -> Wake {
        wake_of(self.route.load(Relaxed))
    }

    /// Asks to be woken after each change to the walls. The caller reads them afterwards.
    pub fn watch_walls(&self) {
        self.route.fetch_or(WATCHES_WALLS, Relaxed);
        meet();
    }

    pub(super) fn follows_walls(&self) -> bool {
        let route = self.route.load(Relaxed);
        wake_of(route) == Wake::Pipe || route & WATCHES_WALLS != 0
    }

    /// What is published, unless the slot is free, disarmed, fired or just being changed.
    #[inline]
    pub fn armed(&self) -> Option<Armed> {
        let ticket = self.ticket.load(Acquire);
        if ticket == 0 || ticket & FIRED != 0 {
            return None;
        }
        self.holder.get()?;
        let deadline_ns = self.deadline_ns.load(Relaxed);
        let armed = Armed {
            deadline: match self.on_wall.load(Relaxed) {
                0 => Deadline::Now(deadline_ns),
                _ => Deadline::Wall(deadline_ns),
            },
            class: Class::from_bits(self.class.load(Relaxed) as u8),
            seat: Seat {
                host: self.host.load(Relaxed),
                rank: self.rank.load(Relaxed),
            },
            ticket,
        };
        fence(Acquire);
        (self.ticket.load(Relaxed) == ticket).then_some(armed)
    }

    /// Whether the slot has been fired since it was last armed. If so, now has reached it.
    #[inline]
    pub fn has_fired(&self) -> bool {
        self.ticket.load(Acquire) & FIRED != 0
    }

    /// Withdraws the deadline, and says whether it had fired.
    pub fn disarm(&self) -> bool {
        self.ticket.swap(0, AcqRel) & FIRED != 0
    }

    /// A reader that sees any write after this also sees that the ticket has gone.
    fn begin_change(&self) {
        self.disarm();
        fence(Release);
    }

    /// For its owner: gives the slot back.
    pub fn free(&self) {
        self.disarm();
        if let Some(owner) = self.holder.get() {
            self.holder.clear(owner);
        }
    }
}
