//! Which of a group's sleeping threads could have been woken, and so must be asked about.

use std::collections::BTreeSet;

use tickline_model::page::Page;

use super::{Call, Group, Round, Thread, Unrest};

/// Up to this many threads are asked about at less cost than proving that they need not be.
const FEW: usize = 4;
/// Signals that no thread aims at another: faults, and glibc's own for `setuid` and its kin.
const UNAIMED_SIGNALS: u64 = 1 << (libc::SIGSEGV - 1) | 1 << (libc::SIGBUS - 1) | 1 << 32;

/// Who can end a thread's sleep, signals to its whole process aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Anyone,
    OwnProcess,
    /// Only someone who has first said so on the page.
    Announcer,
}

impl Reach {
    pub fn of(call: Call, page: Option<&Page>) -> Self {
        let announced_value = page.map(Page::announced_futex_value);
        match call {
            Call::Pause => Self::Announcer,
            Call::Futex(futex) if Some(futex.value) == announced_value => Self::Announcer,
            Call::Futex(futex) if futex.is_private() => Self::OwnProcess,
            Call::Sleep { .. } => Self::OwnProcess,
            _ => Self::Anyone,
        }
    }
}

impl Group {
    /// Asks about each thread that could have been woken. `skips_suspects` is for just after
    /// [`Self::catch_up`], which has seen those asleep.
    pub fn probe(&mut self, round: &mut Round<'_>, skips_suspects: bool) -> Result<(), Unrest> {
        let [_, by_own, by_announcer] = self.by_reach.each_ref().map(BTreeSet::len);
        let asks_own = self.is_astir;
        let asks_announced = self.is_astir
            && (self.is_all_astir || by_announcer <= FEW || !self.announces_signals());
        let spared = by_own * usize::from(!asks_own) + by_announcer * usize::from(!asks_announced);
        let mut tids: Vec<i32> = if spared <= FEW {
            self.threads.keys().copied().collect()
        } else {
            let asked = self.by_reach.iter().zip([true, asks_own, asks_announced]);
            let asked = asked.filter(|(_, asks)| *asks).flat_map(|(tids, _)| tids);
            let mut tids: Vec<i32> = asked.chain(self.suspects.keys()).copied().collect();
            tids.append(&mut self.signal_takers());
            tids.sort_unstable();
            tids.dedup();
            tids
        };
        tids.retain(|tid| !(skips_suspects && self.suspects.contains_key(tid)));
        tids.into_iter()
            .try_for_each(|tid| self.examine(tid, round))
    }

    /// Whether a signal that one of its threads aims at another is announced, or runs no handler.
    fn announces_signals(&mut self) -> bool {
        let main = self.threads.get_mut(&self.pid);
        let signals = || main.and_then(Thread::signals);
        self.is_preloaded || signals().is_some_and(|all| all.caught & !UNAIMED_SIGNALS == 0)
    }

    /// The threads that a signal to the process could wake. It is offered to the main thread, or to
    /// the parent of a child that has ended, and goes to any other only if that one blocks it.
    fn signal_takers(&mut self) -> Vec<i32> {
        let mut takers: Vec<i32> = self.children.keys().copied().chain([self.pid]).collect();
        let refused = takers.iter().fold(0, |refused, tid| {
            let thread = self.threads.get_mut(tid).filter(|thread| !thread.has_ended);
            refused | thread.and_then(Thread::blocked_signals).unwrap_or(u64::MAX)
        });
        if refused != 0 {
            takers.extend(self.threads.iter_mut().filter_map(|(&tid, thread)| {
                (refused & !thread.blocked_signals().unwrap_or(0) != 0).then_some(tid)
            }));
        }
        takers
    }

    pub(super) fn file(&mut self, tid: i32, reach: Reach) {
        if self.by_reach[reach as usize].insert(tid) {
            let others = self.by_reach.iter_mut().enumerate();
            for (_, tids) in others.filter(|(index, _)| *index != reach as usize) {
                tids.remove(&tid);
            }
        }
    }
}
