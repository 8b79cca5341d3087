//! What the call that a thread sleeps in means for time. Reads of sockets are left to `sockets`,
//! which sees event loops too.

use super::call::Call;
use super::holders::Side;
use super::{Census, Thread, terminal};
use crate::census::{Finding, Scope};
use crate::driver::Observation;
use crate::os::procfs::{DescriptorKind, Protocol};
use crate::os::real_ns;

/// What one call means.
enum Meaning {
    /// Nothing, however long it lasts.
    Nothing,
    /// Nothing now, but that can change while the thread sleeps.
    NothingYet,
    Holds(Finding),
}

impl Census {
    pub(super) fn judge_calls(&mut self, scope: &Scope<'_>) -> Finding {
        let groups = self.roll.groups.iter();
        let unjudged = groups.flat_map(|(&id, it)| it.unjudged.iter().map(move |&tid| (id, tid)));
        let mut finding = Finding::IDLE;
        for (id, tid) in unjudged.collect::<Vec<_>>() {
            match self.judge_call(id, tid, scope).unwrap_or(Meaning::Nothing) {
                Meaning::Holds(found) => finding.merge(found),
                Meaning::NothingYet => {}
                Meaning::Nothing => {
                    let group = self.roll.groups.get_mut(&id);
                    group.map(|group| group.unjudged.remove(&tid));
                }
            }
        }
        finding
    }

    fn judge_call(&mut self, id: i32, tid: i32, scope: &Scope<'_>) -> Option<Meaning> {
        let group = self.roll.groups.get_mut(&id)?;
        let (is_own, thread) = (group.pid == self.roll.own_pid, group.threads.get_mut(&tid)?);
        if let Some(sharing) = scope.sharing {
            self.real_waits.note(thread, sharing.page);
        }
        let local = || scope.threads.iter().find(|local| local.tid == tid);
        let holds = |observation, thread: &Thread, doing| {
            Some(Meaning::Holds(Finding::new(
                observation,
                thread.subject(),
                doing,
            )))
        };
        let terminal_fd = match thread.call {
            Call::Sleep { .. } if is_own && !local()?.owes_dispatch => {
                return Some(Meaning::NothingYet);
            }
            Call::Sleep { .. } if is_own => {
                return holds(Observation::Running, thread, "has had a timer to dispatch");
            }
            Call::Sleep { .. } => {
                let runs = thread.naps();
                return runs.then(|| Meaning::Holds(Finding::running(thread.subject())));
            }
            Call::Futex(_) if is_own && scope.has_interpreter_lock => {
                let runs = local().is_some() && thread.queues_for_a_lock();
                return runs.then(|| Meaning::Holds(Finding::running(thread.subject())));
            }
            Call::WaitForChild { pid } => return self.judge_wait_for_child(id, tid, pid, scope),
            Call::Write { fd } => return self.judge_write(id, tid, fd, scope).map(Meaning::Holds),
            // A Unix socket's listener has a full backlog.
            Call::Connect { fd } => {
                let is_unix = group.descriptors.table.protocol(fd) == Some(Protocol::Unix);
                let is_recent = real_ns() - thread.since_ns < scope.stall_limit_ns;
                let finding = awaiting(thread, "has been waiting to connect");
                let is_outside = |&inode: &u64| {
                    self.holders.participants(inode).is_empty() && !self.holders.is_own(inode)
                };
                let holds = is_unix
                    && is_recent
                    && self
                        .sockets
                        .diag
                        .full_unix_listeners()
                        .iter()
                        .all(is_outside);
                return holds.then_some(Meaning::Holds(finding));
            }
            call @ (Call::Read { .. } | Call::Poll { count: 1, .. }) => {
                let fd = *call.awaited_descriptors(tid).first()?;
                let kind = group.descriptors.table.describe(fd)?.kind;
                (kind == DescriptorKind::Terminal).then_some(fd)?
            }
            Call::Hidden {
                may_read_a_terminal: true,
            } if group.descriptors.could_only_read_a_terminal() => libc::STDIN_FILENO,
            _ => return None,
        };
        let pid = group.pid;
        let doing = "has been reading from a terminal";
        let held = holds(Observation::Held, thread, doing);
        let participants = self.roll.groups.values().map(|group| group.pid);
        held.filter(|_| !terminal::is_driven_by(participants, pid, terminal_fd))
    }

    fn judge_wait_for_child(
        &self,
        id: i32,
        tid: i32,
        child: Option<i32>,
        scope: &Scope<'_>,
    ) -> Option<Meaning> {
        let thread = self.roll.groups.get(&id)?.threads.get(&tid)?;
        let is_on_timeline = scope.sharing.is_some_and(|sharing| match child {
            Some(child) => self.roll.leads_to_timeline(child, sharing),
            None => self.roll.has_child_on_timeline(thread.pid, sharing),
        });
        let doing = "has been waiting for a child that is not on the timeline";
        // A child that is on it may yet `exec` a program that is not.
        Some(match is_on_timeline {
            true => Meaning::NothingYet,
            false => Meaning::Holds(awaiting(thread, doing)),
        })
    }

    fn judge_write(&mut self, id: i32, tid: i32, fd: i32, scope: &Scope<'_>) -> Option<Finding> {
        let descriptor = self
            .roll
            .groups
            .get_mut(&id)?
            .descriptors
            .table
            .describe(fd)?;
        let other_end = match descriptor.kind {
            DescriptorKind::Terminal => None,
            DescriptorKind::Pipe => Some(descriptor.inode),
            DescriptorKind::Socket => Some(self.sockets.diag.unix(descriptor.inode)?.peer_inode),
            DescriptorKind::Other => return None,
        };
        if self.holders.own.are_stale {
            self.holders.scan_own(scope.own_sockets);
        }
        let group = self.roll.groups.get(&id)?;
        let side = other_end.map_or(Side::Outside, |inode| {
            let mut holders = self.holders.participants(inode).iter();
            match self.holders.is_own(inode) {
                true if group.pid == self.roll.own_pid => Side::Participant,
                // Siblings share their output, so another holder proves nothing.
                true => Side::Advancer,
                false if holders.any(|&pid| pid != group.pid) => Side::Participant,
                false if group.descriptors.holds_elsewhere(inode, fd) => Side::Participant,
                false => Side::Outside,
            }
        });
        let thread = group.threads.get(&tid)?;
        match side {
            Side::Participant => None,
            Side::Advancer => Some(Finding::new(
                Observation::Unserved,
                thread.subject(),
                "has been blocked writing to this process",
            )),
            Side::Outside => Some(awaiting(thread, "has been blocked writing to the outside")),
        }
    }
}

fn awaiting(thread: &Thread, doing: &'static str) -> Finding {
    let since_ns = thread.since_ns;
    Finding::new(Observation::Awaiting { since_ns }, thread.subject(), doing)
}
