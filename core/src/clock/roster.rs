//! Who is on a clock, and how each waits.
//!
//! Parked threads are kept out of every question that a step asks, so that a step costs the same
//! beside a thousand sleepers as beside one.

use std::collections::{BTreeMap, BTreeSet};
use std::task::Waker;

use super::threads::Thread;

#[derive(Debug)]
pub(super) enum Posture {
    /// It is not waiting on the clock.
    Awake,
    /// It sleeps on its parker, and only the clock wakes it, so the kernel need not be asked.
    Parked,
    /// It waits on the clock and on something else too.
    Blocked { waker: Waker, on_sockets: bool },
}

#[derive(Debug)]
pub(super) struct Enrolled {
    pub thread: Thread,
    posture: Posture,
    /// It has been woken since it last looked at what it waits for.
    pub is_woken: bool,
    /// Another thread has ended its wait, and may not have told the kernel yet.
    pub is_waking: bool,
    /// The now at which it last reported a spin, and its streak.
    pub spin: Option<(i64, u32)>,
}

impl Enrolled {
    pub fn waits(&self) -> bool {
        !matches!(self.posture, Posture::Awake)
    }

    /// Whether an answer on one of the process's sockets could be what it waits for.
    pub fn may_await_a_socket(&self) -> bool {
        match self.posture {
            Posture::Awake => true,
            Posture::Parked => false,
            Posture::Blocked { on_sockets, .. } => on_sockets,
        }
    }

    pub fn waker(&self) -> Option<Waker> {
        match &self.posture {
            Posture::Awake => None,
            Posture::Parked => Some(self.thread.parker().clone().into()),
            Posture::Blocked { waker, .. } => Some(waker.clone()),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Roster {
    threads: BTreeMap<u64, Enrolled>,
    /// The keys of those whose posture is not `Parked`.
    unparked: BTreeSet<u64>,
}

impl Roster {
    pub fn iter(&self) -> impl Iterator<Item = &Enrolled> {
        self.threads.values()
    }

    #[inline]
    pub fn get(&self, key: u64) -> Option<&Enrolled> {
        self.threads.get(&key)
    }

    #[inline]
    pub fn get_mut(&mut self, key: u64) -> Option<&mut Enrolled> {
        self.threads.get_mut(&key)
    }

    #[inline]
    pub fn enter(&mut self, thread: &Thread) -> &mut Enrolled {
        if !self.threads.contains_key(&thread.key()) {
            self.add(thread);
        }
        self.get_mut(thread.key()).expect("it has just been added")
    }

    fn add(&mut self, thread: &Thread) {
        // Threads that come and go must not pile up, nor a crowd that arrives be searched for each.
        let tidies = self.unparked.len().is_power_of_two();
        self.forget(|other| {
            (other.is_guest() && other.tid() == thread.tid()) || (tidies && other.is_gone())
        });
        let enrolled = Enrolled {
            thread: thread.clone(),
            posture: Posture::Awake,
            is_woken: false,
            is_waking: false,
            spin: None,
        };
        self.threads.insert(thread.key(), enrolled);
        self.unparked.insert(thread.key());
    }

    pub fn remove(&mut self, key: u64) {
        self.threads.remove(&key);
        self.unparked.remove(&key);
    }

    #[inline]
    pub fn set_posture(&mut self, key: u64, posture: Posture) {
        let Some(enrolled) = self.threads.get_mut(&key) else {
            return;
        };
        match (&enrolled.posture, &posture) {
            (Posture::Parked, Posture::Parked) => {}
            (Posture::Parked, _) => drop(self.unparked.insert(key)),
            (_, Posture::Parked) => drop(self.unparked.remove(&key)),
            _ => {}
        }
        enrolled.posture = posture;
    }

    pub fn forget_gone(&mut self) {
        self.forget(Thread::is_gone);
    }

    /// A parked thread is inside a wait, so it is neither gone nor a guest.
    fn forget(&mut self, is_it: impl Fn(&Thread) -> bool) {
        self.unparked.retain(|key| {
            let stays = !is_it(&self.threads[key].thread);
            if !stays {
                self.threads.remove(key);
            }
            stays
        });
    }

    /// A thread that runs whatever the kernel says. It may be the advancer itself.
    #[inline]
    pub fn waking(&self) -> Option<&Thread> {
        let mut unparked = self.unparked.iter().map(|key| &self.threads[key]);
        let enrolled = unparked.find(|enrolled| enrolled.is_waking);
        enrolled.map(|enrolled| &enrolled.thread)
    }

    /// The threads that thread `key` cannot know to be asleep.
    #[inline]
    pub fn doubtful(&self, key: u64) -> impl Iterator<Item = &Enrolled> {
        let others = self.unparked.iter().filter(move |&&other| other != key);
        others.map(|other| &self.threads[other])
    }

    /// Only the thread that forked lives on in the child, under a new id.
    pub fn keep_only_current(&mut self) {
        let current = Thread::current();
        current.renew_tid();
        self.threads.retain(|&key, _| key == current.key());
        self.unparked.retain(|&key| key == current.key());
    }
}
