//! Whether a task may be waiting for a `tokio::process` child that is not on the timeline.
//!
//! tokio watches a child's pidfd from its start, awaited or not. So each counts as an outside answer
//! that is due, until it ends or is as old as the stall limit.

use crate::clock::{Own, Scheduler};
use crate::os::procfs::{self, DescriptorTable, ProcFile};
use crate::os::thread_id;

#[derive(Debug)]
pub struct Children {
    listing: ProcFile,
    /// Those that had ended, and were not reaped, at the last look.
    ended: Vec<i32>,
}

impl Children {
    /// Those that the calling thread starts.
    pub fn new() -> Self {
        Self {
            listing: ProcFile::of_thread(std::process::id() as i32, thread_id(), "children"),
            ended: Vec::new(),
        }
    }

    /// What an executor that has run dry knows of its own work.
    pub fn observe(&mut self, clock: &Scheduler) -> Own<'static> {
        let children = procfs::read_children(&mut self.listing).into_iter();
        let (alive, ended): (Vec<_>, _) =
            children.partition(|&pid| procfs::is_alive(pid, i64::MAX));
        let before = std::mem::replace(&mut self.ended, ended);
        let is_awaited = |pid| {
            let patience_ns = i64::try_from(clock.stall_limit().as_nanos()).unwrap_or(i64::MAX);
            let is_young = !procfs::is_alive(pid, procfs::boottime_ns() - patience_ns);
            is_young && !clock.is_on_timeline(pid) && has_pidfd(pid)
        };
        if self.ended.iter().any(|pid| !before.contains(pid)) {
            // The runtime may not have heard yet.
            Own::Running("a child that has just ended")
        } else if alive.into_iter().any(is_awaited) {
            Own::Awaiting("a child that is not on the timeline")
        } else {
            Own::Idle
        }
    }
}

fn has_pidfd(pid: i32) -> bool {
    let (mut table, line) = (DescriptorTable::own(), format!("Pid:\t{pid}"));
    table.numbers().into_iter().any(|fd| {
        let details = table.details(fd).read_all().unwrap_or_default();
        details
            .split(|&byte| byte == b'\n')
            .any(|it| it == line.as_bytes())
    })
}
