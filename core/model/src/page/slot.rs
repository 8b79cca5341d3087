//! One deadline that a process has published, and how to wake it.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use super::{Page, Seat, claim};
use crate::time::Class;

const FIRED: u64 = 1 << 63;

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
pub struct Slot {
    /// 0 while disarmed. The other fields change only then, and a ticket is never used twice, so
    /// a reader that sees one ticket before and after has read them whole.
    ticket: AtomicU64,
    deadline_ns: AtomicI64,
    pid: AtomicI32,
    tid: AtomicI32,
    host: AtomicU32,
    rank: AtomicU32,
    class: AtomicU32,
    on_wall: AtomicU32,
    signal: AtomicI32,
    /// Not 0 if the slot's thread wants its signal after each change to the walls.
    pub watches_walls: AtomicU32,
}

impl Page {
    /// Takes a disarmed slot for thread `tid` of process `pid`. `None` if the timeline is full.
    pub fn claim_slot(&self, pid: i32, tid: i32, seat: Seat, wake: Wake) -> Option<usize> {
        let index = claim(&self.slots, &self.header.slots_used, pid, |s| &s.pid)?;
        let slot = &self.slots[index];
        let signal = match wake {
            Wake::Pipe => 0,
            Wake::Signal(signal) => signal,
        };
        slot.tid.store(tid, Relaxed);
        slot.host.store(seat.host, Relaxed);
        slot.rank.store(seat.rank, Relaxed);
        slot.signal.store(signal, SeqCst);
        Some(index)
    }

    /// Publishes a deadline in a slot that the caller has claimed, in place of any earlier one.
    pub fn arm(&self, slot: &Slot, deadline: Deadline, class: Class) {
        let (Deadline::Now(deadline_ns) | Deadline::Wall(deadline_ns)) = deadline;
        slot.disarm();
        slot.deadline_ns.store(deadline_ns, SeqCst);
        slot.class.store(class as u32, SeqCst);
        let on_wall = matches!(deadline, Deadline::Wall(_));
        slot.on_wall.store(on_wall.into(), SeqCst);
        let ticket = self.tickets.0.fetch_add(1, Relaxed) + 1;
        slot.ticket.store(ticket, SeqCst);
    }
}

impl Slot {
    /// The owning process, or 0 if the slot is free.
    pub fn pid(&self) -> i32 {
        self.pid.load(SeqCst)
    }

    /// The thread to wake.
    pub fn tid(&self) -> i32 {
        self.tid.load(SeqCst)
    }

    /// How to wake it.
    pub fn wake(&self) -> Wake {
        match self.signal.load(SeqCst) {
            0 => Wake::Pipe,
            signal => Wake::Signal(signal),
        }
    }

    /// Whether a change to the walls should wake it.
    pub fn follows_walls(&self) -> bool {
        self.wake() == Wake::Pipe || self.watches_walls.load(SeqCst) != 0
    }

    /// What is published, unless the slot is disarmed, fired or just being changed.
    pub fn armed(&self) -> Option<Armed> {
        let ticket = self.ticket.load(SeqCst);
        if ticket == 0 || ticket & FIRED != 0 {
            return None;
        }
        let deadline_ns = self.deadline_ns.load(SeqCst);
        let armed = Armed {
            deadline: match self.on_wall.load(SeqCst) {
                0 => Deadline::Now(deadline_ns),
                _ => Deadline::Wall(deadline_ns),
            },
            class: Class::from_bits(self.class.load(SeqCst) as u8),
            seat: Seat {
                host: self.host.load(SeqCst),
                rank: self.rank.load(SeqCst),
            },
            ticket,
        };
        (self.ticket.load(SeqCst) == ticket).then_some(armed)
    }

    /// Marks the arming `ticket` as fired. False if the owner has changed the slot since.
    pub fn fire(&self, ticket: u64) -> bool {
        let fired = self
            .ticket
            .compare_exchange(ticket, ticket | FIRED, SeqCst, SeqCst);
        fired.is_ok()
    }

    /// Whether the advancer has fired the slot since it was last armed.
    pub fn has_fired(&self) -> bool {
        self.ticket.load(SeqCst) & FIRED != 0
    }

    /// Withdraws the deadline, and says whether it had fired.
    pub fn disarm(&self) -> bool {
        self.ticket.swap(0, SeqCst) & FIRED != 0
    }

    /// Gives the slot back.
    pub fn free(&self) {
        self.disarm();
        self.watches_walls.store(0, SeqCst);
        self.pid.store(0, SeqCst);
    }
}
