//! Who is counted: the page's members, those on their way to joining, and our own threads.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::SeqCst;

use tickline_model::page::{Identity, TIMELINE_VARIABLE};

use super::group::Group;
use super::thread::{Thread, children_of};
use crate::census::{Scope, Sharing};
use crate::os::procfs::{self, ProcFile, Stat};
use crate::os::thread_id;

/// A child that has used less processor time than this may still be on its way through `exec`.
const YOUTH_CPU_NS: i64 = 50_000_000;

#[derive(Debug)]
pub struct Roll {
    pub own_pid: i32,
    /// Other processes by pid, and our own threads by tid. The two never collide.
    pub groups: BTreeMap<i32, Group>,
    /// Counted processes that have no entry on the page.
    starting: BTreeSet<i32>,
    /// Children that are not on the timeline.
    strangers: BTreeSet<i32>,
    /// Our own threads that have ended, for as long as the scope still names them.
    gone: Vec<i32>,
    advancer: Option<Thread>,
}

impl Default for Roll {
    fn default() -> Self {
        Self {
            own_pid: std::process::id() as i32,
            groups: BTreeMap::new(),
            starting: BTreeSet::new(),
            strangers: BTreeSet::new(),
            gone: Vec::new(),
            advancer: None,
        }
    }
}

impl Roll {
    pub fn call(&mut self, scope: &Scope<'_>) {
        let mut tids: Vec<i32> = scope.threads.iter().map(|thread| thread.tid).collect();
        match scope.sharing {
            Some(sharing) => {
                if self.call_members(sharing) {
                    tids = self.other_own_threads();
                }
                self.call_own_children(scope, sharing);
            }
            None => self.groups.retain(|_, group| group.pid == self.own_pid),
        }
        tids.sort_unstable();
        self.gone.retain(|tid| tids.binary_search(tid).is_ok());
        tids.retain(|tid| !self.gone.contains(tid));
        let own_pid = self.own_pid;
        self.groups
            .retain(|id, group| group.pid != own_pid || tids.binary_search(id).is_ok());
        for tid in tids {
            self.groups
                .entry(tid)
                .or_insert_with(|| Group::thread(own_pid, tid));
        }
    }

    pub fn other_own_threads(&self) -> Vec<i32> {
        let mut tids = ProcFile::new("/proc/self/task".into())
            .entries()
            .unwrap_or_default();
        let advancer = thread_id();
        tids.retain(|&tid| tid != advancer);
        tids
    }

    /// Says whether something else in this process has joined, whose threads could be any.
    fn call_members(&mut self, sharing: Sharing<'_>) -> bool {
        let mut shares_this_process = false;
        for (index, member) in sharing.page.members().iter().enumerate() {
            let Some(process) = member.identity().filter(|_| index != sharing.own_member) else {
                continue;
            };
            let pid = process.pid();
            if pid == self.own_pid {
                shares_this_process |= member.joined.load(SeqCst) != 0;
            } else if self.groups.contains_key(&pid) || is_alive(process) {
                self.starting.remove(&pid);
                let group = self
                    .groups
                    .entry(pid)
                    .or_insert_with(|| Group::process(pid));
                let doorbell = member.doorbell.each_ref().map(|fd| fd.load(SeqCst));
                if doorbell != [0; 2] {
                    group.descriptors.doorbell = doorbell;
                }
            } else {
                sharing.page.evict(process);
            }
        }
        shares_this_process
    }

    /// Finds programs that were started with the timeline's variables by some other launcher.
    fn call_own_children(&mut self, scope: &Scope<'_>, sharing: Sharing<'_>) {
        if scope.is_first {
            self.strangers.clear();
            self.advancer = Some(Thread::new(self.own_pid, thread_id()));
            self.adopt(&children_of(self.own_pid), sharing);
        } else if let Some(advancer) = self.advancer.as_mut().filter(|_| scope.advancer_ran) {
            let children = advancer.children();
            self.adopt(&children, sharing);
        }
    }

    /// Counts those of `children` that are on their way to the timeline. True if there were any.
    pub fn adopt(&mut self, children: &[i32], sharing: Sharing<'_>) -> bool {
        let before = self.groups.len();
        for &pid in children {
            if pid == self.own_pid
                || self.groups.contains_key(&pid)
                || self.strangers.contains(&pid)
            {
                continue;
            }
            if may_join(pid, sharing) {
                self.groups.insert(pid, Group::process(pid));
                self.starting.insert(pid);
            } else {
                self.strangers.insert(pid);
            }
        }
        self.groups.len() > before
    }

    /// Stops counting `pid` if it was counted on a guess that has proved wrong.
    pub fn dismiss_if_stranger(&mut self, pid: i32, sharing: Sharing<'_>) -> bool {
        let is_stranger = self.starting.contains(&pid) && !may_join(pid, sharing);
        if is_stranger {
            self.remove(pid);
            self.strangers.insert(pid);
        }
        is_stranger
    }

    pub fn remove(&mut self, id: i32) {
        if self
            .groups
            .remove(&id)
            .is_some_and(|group| group.pid == self.own_pid)
        {
            self.gone.push(id);
        }
        self.starting.remove(&id);
    }
}

pub fn is_alive(process: Identity) -> bool {
    procfs::is_alive(process.pid(), process.seen_ns())
}

fn may_join(pid: i32, sharing: Sharing<'_>) -> bool {
    let stat = Stat::read(&mut ProcFile::of_thread(pid, pid, "stat"));
    let Some(stat) = stat.filter(|stat| !stat.has_ended()) else {
        return false;
    };
    let environment = ProcFile::of_thread(pid, pid, "environ")
        .read_all()
        .unwrap_or_default();
    let names = [
        Some(sharing.directory.as_os_str()),
        sharing.directory.file_name(),
    ];
    let names_this_timeline = environment.split(|&byte| byte == 0).any(|variable| {
        let value = variable.strip_prefix(TIMELINE_VARIABLE.as_bytes());
        let value = value.and_then(|rest| rest.strip_prefix(b"="));
        value.is_some()
            && names
                .iter()
                .any(|name| name.map(OsStrExt::as_bytes) == value)
    });
    let is_young = || procfs::process_cpu_ns(pid).is_some_and(|cpu_ns| cpu_ns < YOUTH_CPU_NS);
    names_this_timeline || ((environment.is_empty() || stat.has_yet_to_exec()) && is_young())
}

/// Whether `pid` or any descendant reads the timeline's time.
pub fn leads_to_timeline(pid: i32, sharing: Sharing<'_>) -> bool {
    let mut members = sharing.page.members().iter();
    members.any(|member| member.pid() == pid && member.joined.load(SeqCst) != 0)
        || children_of(pid)
            .into_iter()
            .any(|child| leads_to_timeline(child, sharing))
}
