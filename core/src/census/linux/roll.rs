//! Who is counted: the page's members, those on their way to joining, and our own threads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::SeqCst;

use tickline_model::page::Identity;

use super::group::Group;
use super::lineage::{self, OwnChildren, may_join};
use crate::census::{Scope, Sharing};
use crate::os::{procfs, real_ns, thread_id};

/// No pid is freed and given out again in less real time than this.
const REUSE_NS: i64 = 50_000_000;

#[derive(Debug)]
pub struct Roll {
    pub own_pid: i32,
    /// Other processes by pid, and our own threads by tid. The two never collide.
    pub groups: BTreeMap<i32, Group>,
    /// Anything may have happened in this process since the last call.
    pub is_outdated: bool,
    pub has_advancer_run: bool,
    /// Set when a group is removed.
    pub has_shrunk: bool,
    /// Counted processes that have no entry on the page.
    starting: BTreeSet<i32>,
    /// Children that are not on the timeline, and their processor times when that was found.
    strangers: BTreeMap<i32, Option<i64>>,
    /// Our own threads that have ended, for as long as the scope still names them.
    gone: Vec<i32>,
    own_children: OwnChildren,
    announcements_heard: u64,
    called_ns: i64,
}

pub fn is_alive(process: Identity) -> bool {
    procfs::is_alive(process.pid(), process.seen_ns())
}

impl Default for Roll {
    fn default() -> Self {
        let own_pid = std::process::id() as i32;
        Self {
            own_pid,
            groups: BTreeMap::new(),
            is_outdated: true,
            has_advancer_run: true,
            has_shrunk: false,
            starting: BTreeSet::new(),
            strangers: BTreeMap::new(),
            gone: Vec::new(),
            own_children: OwnChildren::new(own_pid),
            announcements_heard: 0,
            called_ns: 0,
        }
    }
}

impl Roll {
    /// Brings the groups up to date. True if the last call is so long ago that one's pid may have
    /// passed to another process.
    pub fn call(&mut self, scope: &Scope<'_>) -> bool {
        let mut tids: Vec<i32> = scope.threads.iter().map(|thread| thread.tid).collect();
        let is_outdated = std::mem::take(&mut self.is_outdated);
        if let Some(sharing) = scope.sharing {
            if self.call_members(sharing) {
                tids = self.other_own_threads();
            }
            self.call_own_children(is_outdated, sharing);
        }
        tids.sort_unstable();
        self.gone.retain(|tid| tids.binary_search(tid).is_ok());
        tids.retain(|tid| !self.gone.contains(tid));
        let (own_pid, before) = (self.own_pid, self.groups.len());
        self.groups.retain(|id, group| match group.pid == own_pid {
            true => tids.binary_search(id).is_ok(),
            false => scope.sharing.is_some(),
        });
        self.has_shrunk |= self.groups.len() < before && scope.sharing.is_none();
        for tid in tids {
            let new = || Group::thread(own_pid, tid);
            self.groups.entry(tid).or_insert_with(new);
        }
        let now_ns = real_ns();
        now_ns - std::mem::replace(&mut self.called_ns, now_ns) > REUSE_NS
    }

    pub fn hear_announcements(&mut self, scope: &Scope<'_>) {
        let Some(sharing) = scope.sharing else {
            return;
        };
        for woken in sharing.page.wakes_since(&mut self.announcements_heard) {
            match self.groups.get_mut(&woken.pid) {
                _ if woken.pid == self.own_pid => {}
                Some(group) => group.expect_wake(woken.tid),
                None if woken.pid != 0 => {}
                None => self.groups.values_mut().for_each(|it| it.expect_wake(0)),
            }
        }
    }

    pub fn other_own_threads(&self) -> Vec<i32> {
        let (mut tids, advancer) = (procfs::threads_of(self.own_pid), thread_id());
        tids.retain(|&tid| tid != advancer);
        tids
    }

    /// Says whether something else in this process has joined, whose threads could be any.
    fn call_members(&mut self, sharing: Sharing<'_>) -> bool {
        let mut shares_this_process = false;
        for group in self.groups.values_mut() {
            (group.has_joined, group.is_preloaded) = (false, false);
        }
        for (index, member) in sharing.page.members().iter().enumerate() {
            let Some(process) = member.identity().filter(|_| index != sharing.own_member) else {
                continue;
            };
            let (pid, has_joined) = (process.pid(), member.joined.load(SeqCst) != 0);
            if pid == self.own_pid {
                shares_this_process |= has_joined;
                continue;
            }
            let group = match self.groups.get_mut(&pid) {
                Some(group) => group,
                None if is_alive(process) => self.groups.entry(pid).or_insert(Group::process(pid)),
                None => {
                    sharing.page.evict(process);
                    continue;
                }
            };
            self.starting.remove(&pid);
            group.has_joined |= has_joined;
            group.is_preloaded |= has_joined && member.preloaded.load(SeqCst) != 0;
            let doorbell = member.doorbell.each_ref().map(|fd| fd.load(SeqCst));
            if doorbell != [0; 2] {
                group.descriptors.doorbell = doorbell;
            }
        }
        shares_this_process
    }

    /// Finds programs that were started with the timeline's variables by some other launcher.
    fn call_own_children(&mut self, is_outdated: bool, sharing: Sharing<'_>) {
        let has_advancer_run = std::mem::take(&mut self.has_advancer_run);
        let children = if is_outdated {
            self.forget_strangers_that_ran();
            self.own_children.of_all_threads()
        } else if has_advancer_run {
            self.own_children.of_this_thread()
        } else {
            return;
        };
        self.adopt(&children, sharing);
    }

    /// Each may have become another program since.
    fn forget_strangers_that_ran(&mut self) {
        let strangers = &mut self.strangers;
        strangers.retain(|&pid, cpu_ns| cpu_ns.is_some() && procfs::process_cpu_ns(pid) == *cpu_ns);
    }

    /// Counts those of `children` that are on their way to the timeline. True if there were any.
    pub fn adopt(&mut self, children: &[i32], sharing: Sharing<'_>) -> bool {
        let before = self.groups.len();
        for &pid in children {
            // Less time than before is another process's.
            let is_the_same = |&cpu_ns: &Option<i64>| procfs::process_cpu_ns(pid) >= cpu_ns;
            if pid == self.own_pid
                || self.groups.contains_key(&pid)
                || self.strangers.get(&pid).is_some_and(is_the_same)
            {
                continue;
            }
            if self.admits(pid, sharing) {
                self.groups.insert(pid, Group::process(pid));
                self.starting.insert(pid);
            }
        }
        self.groups.len() > before
    }

    fn admits(&mut self, pid: i32, sharing: Sharing<'_>) -> bool {
        let cpu_ns = procfs::process_cpu_ns(pid);
        if may_join(pid, sharing) {
            self.strangers.remove(&pid);
            return true;
        }
        if (self.strangers.len() + 1).is_multiple_of(256) {
            self.forget_strangers_that_ran();
        }
        self.strangers.insert(pid, cpu_ns);
        false
    }

    /// Stops counting `pid` if it was counted on a guess that has proved wrong.
    pub fn dismiss_if_stranger(&mut self, pid: i32, scope: &Scope<'_>) -> bool {
        let sharing = scope.sharing.filter(|_| self.starting.contains(&pid));
        let is_stranger = sharing.is_some_and(|sharing| !self.admits(pid, sharing));
        if is_stranger {
            self.remove(pid);
        }
        is_stranger
    }

    /// The group with this id has ended.
    pub fn bury(&mut self, id: i32, scope: &Scope<'_>) {
        match (self.remove(id), scope.sharing) {
            (Some(pid), _) if pid == self.own_pid => self.gone.push(id),
            (Some(pid), Some(sharing)) => {
                (sharing.page).evict_where(|found| found.pid() == pid && !is_alive(found))
            }
            _ => {}
        }
    }

    /// Gives the group's pid.
    fn remove(&mut self, id: i32) -> Option<i32> {
        self.starting.remove(&id);
        self.has_shrunk = true;
        Some(self.groups.remove(&id)?.pid)
    }

    /// Whether `pid` or any descendant reads the timeline's time.
    pub fn leads_to_timeline(&self, pid: i32, sharing: Sharing<'_>) -> bool {
        match self.groups.get(&pid) {
            Some(group) => group.has_joined || self.has_child_on_timeline(pid, sharing),
            None => lineage::leads_to_timeline(pid, sharing),
        }
    }

    pub fn has_child_on_timeline(&self, pid: i32, sharing: Sharing<'_>) -> bool {
        let leads = |&child: &i32| self.leads_to_timeline(child, sharing);
        match self.groups.get(&pid).filter(|_| pid != self.own_pid) {
            Some(group) => group.children.values().flatten().any(leads),
            None => procfs::children_of(pid).iter().any(leads),
        }
    }
}
