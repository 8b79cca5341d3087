//! This process's timers, behind a lock that signal handlers and forked children can take.

use core::cell::UnsafeCell;
use core::sync::atomic::AtomicI32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use arrayvec::ArrayVec;
use tickline_model::page::MAX_SLOTS;

use super::{Setting, Target, Timer, keeper};
use crate::alarm::Alarm;
use crate::timeline::Timeline;
use crate::{kernel, signal};

pub struct Table {
    /// The thread that expires them, or 0 until one is armed.
    keeper: i32,
    pub(super) timers: ArrayVec<Timer, MAX_SLOTS>,
}

struct Locked {
    /// The holder's pid, or 0. A child's copy may name its parent, and is then free.
    holder: AtomicI32,
    table: UnsafeCell<Table>,
}

// SAFETY: `with_table` alone reaches the table, under the lock.
unsafe impl Sync for Locked {}

static TIMERS: Locked = Locked {
    holder: AtomicI32::new(0),
    table: UnsafeCell::new(Table {
        keeper: 0,
        timers: ArrayVec::new_const(),
    }),
};

/// The process that the timers belong to. A forked child starts with a copy of its parent's.
static OWNER: AtomicI32 = AtomicI32::new(0);

/// A child of `vfork` must ask this first, since it shares even the lock with its parent.
pub fn has_own_timers() -> bool {
    OWNER.load(Relaxed) == kernel::pid()
}

/// Runs `act` with the lock held and signals blocked.
pub fn with_table<R>(act: impl FnOnce(&mut Table) -> R) -> R {
    let (mask, pid) = (signal::block_all(), kernel::pid());
    while TIMERS.holder.swap(pid, Acquire) == pid {
        rustix::thread::sched_yield();
    }
    // SAFETY: this thread holds the lock.
    let result = act(unsafe { &mut *TIMERS.table.get() });
    TIMERS.holder.store(0, Release);
    signal::set_mask(mask);
    result
}

/// Shows a child that is about to `exec` the timers that it was forked with, or shares.
pub(super) fn with_timers<R>(read: impl FnOnce(&[Timer]) -> R) -> R {
    /// After a fork that we did not see, the holder may be a thread that is not in this process.
    const MOST_TRIES: usize = 100_000;
    let owner = OWNER.load(Relaxed);
    if owner == 0 {
        return read(&[]);
    }
    let mask = signal::block_all();
    for _ in 0..MOST_TRIES {
        if TIMERS.holder.swap(owner, Acquire) != owner {
            break;
        }
        rustix::thread::sched_yield();
    }
    // SAFETY: this thread holds the lock, in the owner's name.
    let result = read(unsafe { &(*TIMERS.table.get()).timers });
    TIMERS.holder.store(0, Release);
    signal::set_mask(mask);
    result
}

/// For a forked child: see [`Table::inherit`].
pub fn inherit(timeline: &Timeline) {
    if OWNER.load(Relaxed) != 0 {
        with_table(|table| table.inherit(timeline));
    }
}

impl Table {
    /// The timer whose target `is_it`. A parent's timers are not found.
    pub(super) fn find(&mut self, is_it: impl Fn(&Target) -> bool) -> Option<&mut Timer> {
        self.position(is_it).map(|index| &mut self.timers[index])
    }

    pub(super) fn position(&self, is_it: impl Fn(&Target) -> bool) -> Option<usize> {
        let index = self.timers.iter().position(|timer| is_it(&timer.target));
        index.filter(|_| has_own_timers())
    }

    /// Adds a disarmed timer, and gives its index.
    pub(super) fn add(&mut self, timeline: &Timeline, target: Target) -> usize {
        self.inherit(timeline);
        if self
            .timers
            .try_push(Timer {
                target,
                alarm: None,
                period_ns: 0,
            })
            .is_err()
        {
            fail!("a process can have at most {MAX_SLOTS} kernel timers on a timeline");
        }
        self.timers.len() - 1
    }

    pub(super) fn remove(&mut self, is_it: impl Fn(&Target) -> bool) -> Option<Setting> {
        let mut timer = self.timers.swap_remove(self.position(is_it)?);
        let setting = timer.setting();
        timer.disarm();
        Some(setting)
    }

    pub(super) fn set(&mut self, timeline: &Timeline, index: usize, setting: Setting) {
        if let Some(alarm) = self.timers[index].alarm.take() {
            alarm.release();
        }
        self.timers[index].period_ns = setting.period_ns;
        let Some(due) = setting.due else {
            return;
        };
        let keeper = self.keeper();
        let timer = &mut self.timers[index];
        timer.alarm = Some(Alarm::set(timeline, due, keeper));
        if timeline.left_ns(due) <= 0 {
            timer.expire(timeline, keeper);
        }
        self.rouse_keeper(timeline);
    }

    pub(super) fn keeper(&mut self) -> i32 {
        if self.keeper == 0 {
            self.keeper = keeper::start();
        }
        self.keeper
    }

    /// On a live timeline the keeper times its own sleep, so it must hear of each new deadline.
    fn rouse_keeper(&self, timeline: &Timeline) {
        if timeline.is_live {
            signal::send(kernel::pid(), self.keeper, timeline.signal);
        }
    }

    /// In a forked child, drops the parent's timers, as the kernel does, but for descriptors.
    /// Those are shared, and the child may outlive the parent, so both keep them.
    fn inherit(&mut self, timeline: &Timeline) {
        let pid = kernel::pid();
        if OWNER.swap(pid, Relaxed) == pid {
            return;
        }
        self.keeper = 0;
        self.timers
            .retain(|timer| matches!(timer.target, Target::Fd(_)));
        for index in 0..self.timers.len() {
            let timer = &mut self.timers[index];
            let setting = timer.setting();
            // The slots are the parent's to release.
            timer.alarm = None;
            if let Target::Fd(descriptor) = &mut timer.target
                && descriptor.leave_watch_to_parent()
            {
                self.watch(timeline, index);
            }
            self.set(timeline, index, setting);
        }
    }

    /// Has a step of the wall cancel a timerfd.
    pub(super) fn watch(&mut self, timeline: &Timeline, index: usize) {
        let keeper = self.keeper();
        if let Target::Fd(descriptor) = &mut self.timers[index].target {
            descriptor.watch(timeline, keeper);
            self.rouse_keeper(timeline);
        }
    }
}
