//! This thread's clocks, by the numbers that JavaScript knows them by.
//!
//! A clock lasts as long as its owner in JavaScript. It has no finalizer, since Node runs those only
//! when its loop turns, and a program may make any number of clocks before that.

use std::cell::RefCell;
use std::ptr::null_mut;
use std::rc::Rc;

use napi::{check_status, sys};
use napi_derive::napi;
use tickline::{Error, Result};

use crate::clock::Clock;

/// How many clocks are made between two sweeps, at least.
const SWEEP_PERIOD: usize = 512;

#[derive(Default)]
struct Table {
    entries: Vec<Option<Entry>>,
    free: Vec<u32>,
    made_since_sweep: usize,
}

struct Entry {
    clock: Rc<Clock>,
    env: sys::napi_env,
    /// A weak reference.
    owner: sys::napi_ref,
}

thread_local! {
    static TABLE: RefCell<Table> = RefCell::default();
}

impl Entry {
    fn is_collected(&self) -> bool {
        let mut owner = null_mut();
        // SAFETY: this is the environment's thread, and the reference lasts as long as the entry.
        let status = unsafe { sys::napi_get_reference_value(self.env, self.owner, &mut owner) };
        status == sys::Status::napi_ok && owner.is_null()
    }

    fn free(self) {
        // SAFETY: as above, since the table is cleared before Node frees the environment.
        unsafe { sys::napi_delete_reference(self.env, self.owner) };
        self.clock.abandon();
    }
}

/// Gives the clock's number. `owner` is an object of the call in progress.
pub fn add(env: sys::napi_env, owner: sys::napi_value, clock: Clock) -> napi::Result<u32> {
    if TABLE.with_borrow(|table| table.made_since_sweep > SWEEP_PERIOD.max(table.entries.len() / 4))
    {
        sweep();
    }
    let (clock, mut reference) = (Rc::new(clock), null_mut());
    // SAFETY: both belong to the call in progress, and the last argument is for output.
    check_status!(unsafe { sys::napi_create_reference(env, owner, 0, &mut reference) })?;
    TABLE.with_borrow_mut(|table| {
        let id = table.free.pop().unwrap_or_else(|| {
            table.entries.push(None);
            table.entries.len() as u32 - 1
        });
        let owner = reference;
        table.entries[id as usize] = Some(Entry { clock, env, owner });
        table.made_since_sweep += 1;
        Ok(id)
    })
}

/// Frees the clocks whose owners have been collected, and says whether any is left.
#[napi]
pub fn sweep() -> bool {
    remove(Entry::is_collected);
    TABLE.with_borrow(|table| table.entries.len() > table.free.len())
}

/// For the end of the thread's environment.
pub fn clear() {
    remove(|_| true);
}

fn remove(is_unwanted: impl Fn(&Entry) -> bool) {
    let mut removed = Vec::new();
    TABLE.with_borrow_mut(|table| {
        table.made_since_sweep = 0;
        for (id, entry) in (0..).zip(&mut table.entries) {
            if let Some(entry) = entry.take_if(|entry| is_unwanted(entry)) {
                table.free.push(id);
                removed.push(entry);
            }
        }
    });
    // A C library's destructors may run here, so the table is not borrowed.
    removed.into_iter().for_each(Entry::free);
}

#[inline]
pub fn find(id: u32) -> Result<Rc<Clock>> {
    let clock =
        TABLE.with_borrow(|table| Some(table.entries.get(id as usize)?.as_ref()?.clock.clone()));
    clock.ok_or_else(|| Error::InvalidInput(format!("there is no clock {id}")))
}
