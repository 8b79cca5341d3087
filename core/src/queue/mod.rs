//! Timers in the order of law 1, with cancelling in O(1).
//!
//! Payloads live in a slab. A cancelled timer's key stays in the order until it surfaces or until
//! dead keys outnumber live ones.

mod order;
#[cfg(test)]
mod tests;

use order::{Key, Order};
use tickline_model::time::Class;

use crate::event::TimerId;

const CLASS_SHIFT: u32 = 30;
const SEQUENCE_MASK: u32 = (1 << CLASS_SHIFT) - 1;
/// The most timers that can be pending, leaving room to renumber them.
pub const MAX_TIMERS: usize = 1 << (CLASS_SHIFT - 1);
/// Dead keys that are tolerated whatever the number of live ones.
const DEAD_ALLOWANCE: usize = 64;

/// A timer at the front of the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Due {
    pub id: TimerId,
    pub deadline_ns: i64,
    pub class: Class,
}

struct Cell<T> {
    generation: u32,
    /// The class, then the place in arming order, which is 0 while the timer is not queued.
    tie: u32,
    payload: Option<T>,
}

impl<T> Cell<T> {
    #[inline]
    fn holds(&self, id: TimerId) -> bool {
        self.generation == id.generation() && self.payload.is_some()
    }
}

/// A timer is held from `insert` to `remove`, and queued from `enqueue` to `pop` or `dequeue`.
pub struct Queue<T> {
    cells: Vec<Cell<T>>,
    free: Vec<u32>,
    order: Order,
    sequence: u32,
    held: usize,
    queued: usize,
}

fn key(deadline_ns: i64, tie: u32, index: u32) -> Key {
    let time = (deadline_ns ^ i64::MIN) as u64;
    Key::from(time) << 64 | Key::from(tie) << 32 | Key::from(index)
}

fn deadline_of(key: Key) -> i64 {
    (key >> 64) as i64 ^ i64::MIN
}

#[inline(always)]
fn is_live<T>(cells: &[Cell<T>], key: Key) -> bool {
    cells[key as u32 as usize].tie == (key >> 32) as u32
}

fn class_of(tie: u32) -> Class {
    Class::from_bits((tie >> CLASS_SHIFT) as u8)
}

impl<T> Drop for Queue<T> {
    fn drop(&mut self) {
        // Most cells are empty by now, and this spares each a call to the payload's destructor.
        for cell in self.cells.drain(..) {
            if cell.payload.is_none() {
                std::mem::forget(cell);
            }
        }
    }
}

impl<T> Queue<T> {
    pub const fn new() -> Self {
        Self {
            cells: Vec::new(),
            free: Vec::new(),
            order: Order::new(),
            sequence: 0,
            held: 0,
            queued: 0,
        }
    }

    /// How many timers are held.
    pub fn len(&self) -> usize {
        self.held
    }

    /// Holds a timer that is not yet queued. The caller keeps `len` below [`MAX_TIMERS`].
    #[inline]
    pub fn insert(&mut self, class: Class, payload: T) -> TimerId {
        self.hold((class as u32) << CLASS_SHIFT, || payload)
    }

    /// `insert` and `enqueue` in one. The payload is made in place, since copying one that has
    /// just been written stalls the processor.
    #[inline(always)]
    pub fn push(&mut self, deadline_ns: i64, class: Class, payload: impl FnOnce() -> T) -> TimerId {
        let tie = (class as u32) << CLASS_SHIFT | self.next_place();
        let id = self.hold(tie, payload);
        self.order.push(key(deadline_ns, tie, id.index()));
        id
    }

    #[inline(always)]
    fn hold(&mut self, tie: u32, payload: impl FnOnce() -> T) -> TimerId {
        let index = self.free.pop().unwrap_or_else(|| {
            self.cells.extend(std::iter::once_with(|| Cell {
                generation: 1,
                tie,
                payload: None,
            }));
            self.cells.len() as u32 - 1
        });
        self.held += 1;
        let cell = &mut self.cells[index as usize];
        cell.tie = tie;
        // A free cell holds nothing, so there is no destructor to look for.
        std::mem::forget(cell.payload.replace(payload()));
        TimerId::new(cell.generation, index)
    }

    /// Counts one more queued timer, and gives its place in arming order.
    #[inline(always)]
    fn next_place(&mut self) -> u32 {
        if self.sequence == SEQUENCE_MASK {
            self.renumber();
        }
        self.sequence += 1;
        self.queued += 1;
        self.sequence
    }

    #[inline]
    fn cell(&mut self, id: TimerId) -> Option<&mut Cell<T>> {
        let cell = self.cells.get_mut(id.index() as usize)?;
        cell.holds(id).then_some(cell)
    }

    #[inline]
    pub fn get_mut(&mut self, id: TimerId) -> Option<&mut T> {
        self.cell(id)?.payload.as_mut()
    }

    /// `None` if the timer is not held.
    pub fn is_queued(&self, id: TimerId) -> Option<bool> {
        let cell = self.cells.get(id.index() as usize)?;
        cell.holds(id).then_some(cell.tie & SEQUENCE_MASK != 0)
    }

    /// Queues a held timer last among its ties, in place of any deadline it had. Gives its class.
    #[inline]
    pub fn enqueue(&mut self, id: TimerId, deadline_ns: i64) -> Option<Class> {
        self.dequeue(id)?;
        let place = self.next_place();
        let cell = &mut self.cells[id.index() as usize];
        cell.tie |= place;
        self.order.push(key(deadline_ns, cell.tie, id.index()));
        Some(class_of(cell.tie))
    }

    /// Takes a held timer out of the order, and says whether it was queued.
    #[inline]
    pub fn dequeue(&mut self, id: TimerId) -> Option<bool> {
        let cell = self.cell(id)?;
        let was_queued = cell.tie & SEQUENCE_MASK != 0;
        if was_queued {
            cell.tie &= !SEQUENCE_MASK;
            self.queued -= 1;
            if self.order.len() > 2 * self.queued + DEAD_ALLOWANCE {
                self.order.retain(|key| is_live(&self.cells, key));
            }
        }
        Some(was_queued)
    }

    /// Lets go of a timer, and says whether it was still queued.
    #[inline]
    pub fn remove(&mut self, id: TimerId) -> Option<(T, bool)> {
        let was_queued = self.dequeue(id)?;
        Some((self.vacate(id.index())?, was_queued))
    }

    #[inline(always)]
    fn vacate(&mut self, index: u32) -> Option<T> {
        let cell = &mut self.cells[index as usize];
        cell.tie = 0;
        // A cell whose generations have run out is retired, so that no id comes twice.
        if let Some(generation) = cell.generation.checked_add(1) {
            cell.generation = generation;
            self.free.push(index);
        }
        self.held -= 1;
        cell.payload.take()
    }

    /// `pop` and `remove` in one, for a timer that `wanted` accepts.
    #[inline(always)]
    pub fn take(&mut self, limit_ns: i64, wanted: impl Fn(&T) -> bool) -> Option<(Due, T)> {
        let (key, due) = self.first()?;
        if due.deadline_ns > limit_ns
            || !self.cells[due.id.index() as usize]
                .payload
                .as_ref()
                .is_some_and(wanted)
        {
            return None;
        }
        self.order.remove_first(key);
        self.queued -= 1;
        Some((due, self.vacate(due.id.index())?))
    }

    #[inline(always)]
    fn first(&mut self) -> Option<(Key, Due)> {
        let key = self.order.first(
            #[inline(always)]
            |key| is_live(&self.cells, key),
        )?;
        Some((key, self.due(key)))
    }

    #[inline(always)]
    fn due(&self, key: Key) -> Due {
        let cell = &self.cells[key as u32 as usize];
        Due {
            id: TimerId::new(cell.generation, key as u32),
            deadline_ns: deadline_of(key),
            class: class_of(cell.tie),
        }
    }

    /// The timer that fires next.
    #[inline]
    pub fn peek(&mut self) -> Option<Due> {
        self.first().map(|(_, due)| due)
    }

    /// Dequeues the timer that fires next, if it is due by `limit_ns`. It stays held.
    #[inline]
    pub fn pop(&mut self, limit_ns: i64) -> Option<Due> {
        let (key, due) = self
            .first()
            .filter(|(_, due)| due.deadline_ns <= limit_ns)?;
        self.order.remove_first(key);
        self.cells[due.id.index() as usize].tie &= !SEQUENCE_MASK;
        self.queued -= 1;
        Some(due)
    }

    /// The latest deadline, in O(n).
    pub fn last_deadline_ns(&self) -> Option<i64> {
        let live = self.order.keys().filter(|&key| is_live(&self.cells, key));
        live.max().map(deadline_of)
    }

    /// Every queued timer, from the first that was queued to the last.
    pub fn in_arming_order(&self) -> impl Iterator<Item = Due> {
        let mut keys: Vec<Key> = self.order.keys().collect();
        keys.retain(|&key| is_live(&self.cells, key));
        keys.sort_unstable_by_key(|&key| (key >> 32) as u32 & SEQUENCE_MASK);
        keys.into_iter().map(|key| self.due(key))
    }

    /// Every held timer, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (TimerId, &T)> {
        self.cells.iter().zip(0..).filter_map(|(cell, index)| {
            Some((TimerId::new(cell.generation, index), cell.payload.as_ref()?))
        })
    }

    /// Starts arming order again from 1, keeping the order of what is queued.
    #[cold]
    fn renumber(&mut self) {
        let mut keys: Vec<Key> = self.order.keys().collect();
        keys.retain(|&key| is_live(&self.cells, key));
        keys.sort_unstable();
        self.order = Order::new();
        self.sequence = 0;
        for old in keys {
            self.sequence += 1;
            let cell = &mut self.cells[old as u32 as usize];
            cell.tie = cell.tie & !SEQUENCE_MASK | self.sequence;
            self.order.push(key(deadline_of(old), cell.tie, old as u32));
        }
    }
}
