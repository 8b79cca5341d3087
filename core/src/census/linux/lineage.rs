//! Which children are on the timeline, or on their way to it.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::SeqCst;

use tickline_model::page::TIMELINE_VARIABLE;

use crate::census::Sharing;
use crate::os::procfs::{self, ProcFile, Stat};
use crate::os::thread_id;

/// A child that has used less processor time than this may still be on its way through `exec`.
const YOUTH_CPU_NS: i64 = 50_000_000;

/// The children of this process, which the kernel lists by the thread that started them.
#[derive(Debug)]
pub struct OwnChildren {
    pid: i32,
    tasks: ProcFile,
    /// Each thread's list, and its processor time when that was last found empty.
    lists: BTreeMap<i32, (ProcFile, Option<i64>)>,
}

impl OwnChildren {
    pub fn new(pid: i32) -> Self {
        Self {
            pid,
            tasks: ProcFile::new(format!("/proc/{pid}/task")),
            lists: BTreeMap::new(),
        }
    }

    pub fn of_all_threads(&mut self) -> Vec<i32> {
        let clocks = self
            .lists
            .keys()
            .map(|&tid| (tid, procfs::thread_cpu_ns(tid)));
        let mut clocks: Vec<_> = clocks.filter(|(_, cpu_ns)| cpu_ns.is_some()).collect();
        let are_the_same = clocks.len() == self.lists.len()
            && self.tasks.count_subdirectories() == Some(clocks.len());
        if !are_the_same {
            let tids = self.tasks.entries().unwrap_or_default();
            clocks = tids.into_iter().map(|tid| (tid, None)).collect();
            self.lists.clear();
        }
        let mut children = Vec::new();
        for (tid, cpu_ns) in clocks {
            let (file, childless_at_ns) = self.list(tid);
            if cpu_ns.is_none() || cpu_ns != *childless_at_ns {
                let mut found = procfs::read_children(file);
                *childless_at_ns = cpu_ns.filter(|_| found.is_empty());
                children.append(&mut found);
            }
        }
        children
    }

    pub fn of_this_thread(&mut self) -> Vec<i32> {
        procfs::read_children(&mut self.list(thread_id()).0)
    }

    fn list(&mut self, tid: i32) -> &mut (ProcFile, Option<i64>) {
        let new = || (ProcFile::of_thread(self.pid, tid, "children"), None);
        self.lists.entry(tid).or_insert_with(new)
    }
}

pub fn may_join(pid: i32, sharing: Sharing<'_>) -> bool {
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
        || procfs::children_of(pid)
            .into_iter()
            .any(|child| leads_to_timeline(child, sharing))
}
