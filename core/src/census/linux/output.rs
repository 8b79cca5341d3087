//! Waits for the output of a child that is not on the timeline.

use std::collections::{BTreeSet, HashMap};

use super::Census;
use super::holders::Attention;
use super::patience::{Doubt, Partner};
use crate::census::{Finding, Scope, Subject};
use crate::driver::Observation;
use crate::os::procfs::{self, DescriptorKind, DescriptorTable};
use crate::os::real_ns;

#[derive(Debug, Default)]
pub struct Outputs {
    /// Groups with children that have run, or that held time when last judged.
    pub to_judge: BTreeSet<i32>,
    /// By parent group and child: whether it may be about to speak or end.
    young: HashMap<i32, HashMap<i32, Option<Doubt>>>,
}

impl Census {
    pub(super) fn judge_outputs(&mut self, scope: &Scope<'_>) -> Finding {
        let mut finding = Finding::IDLE;
        for id in std::mem::take(&mut self.outputs.to_judge) {
            let children = self.roll.groups.get(&id).map(|group| &group.children);
            let by_parent = children.into_iter().flatten();
            let pairs = by_parent.flat_map(|(&tid, pids)| pids.iter().map(move |&pid| (tid, pid)));
            let mut pairs: Vec<_> = pairs.collect();
            pairs.retain(|(_, pid)| !self.roll.groups.get(pid).is_some_and(|it| it.has_joined));
            if let Some(young) = self.outputs.young.get_mut(&id) {
                let ended = young.extract_if(|child, _| pairs.iter().all(|it| it.1 != *child));
                for (_, mut doubt) in ended {
                    self.patience.settle(&mut doubt, Partner::ChildOf(id));
                }
            }
            for (parent_tid, child) in pairs {
                if let Some(found) = self.judge_output(id, parent_tid, child, scope) {
                    finding.merge(found);
                    self.outputs.to_judge.insert(id);
                }
            }
        }
        finding
    }

    pub(super) fn forget_outputs(&mut self) {
        let young = &mut self.outputs.young;
        young.retain(|id, _| self.roll.groups.contains_key(id));
    }

    fn judge_output(
        &mut self,
        id: i32,
        parent_tid: i32,
        child: i32,
        scope: &Scope<'_>,
    ) -> Option<Finding> {
        let group = self.roll.groups.get(&id)?;
        let is_own = group.pid == self.roll.own_pid;
        if is_own && self.holders.own.are_stale {
            self.holders.scan_own(scope.own_sockets);
        }
        let waits = self.holders.waits(id, group);
        if waits.iter().all(|wait| wait.channels.is_empty()) {
            return None;
        }
        let mut table = DescriptorTable::new(child, child);
        let outputs = [libc::STDOUT_FILENO, libc::STDERR_FILENO].map(|fd| {
            let output = table.describe(fd)?;
            match output.kind {
                DescriptorKind::Pipe => Some(output.inode),
                DescriptorKind::Socket => Some(self.sockets.diag.unix(output.inode)?.peer_inode),
                _ => None,
            }
        });
        let is_output = |channel: &procfs::Descriptor| outputs.contains(&Some(channel.inode));
        let mut readers = waits.iter().filter(|it| it.channels.iter().any(is_output));
        let reader = readers.clone().find(|wait| wait.tid == parent_tid);
        let reader = reader.or_else(|| readers.next())?;
        if (scope.sharing).is_some_and(|sharing| self.roll.leads_to_timeline(child, sharing)) {
            return None;
        }
        let (pid, tid, since_ns) = (group.pid, reader.tid, reader.since_ns);
        let subject = Subject::Thread { pid, tid };
        // The thread that started it has nothing else to do, as in a wait for its end.
        if tid == parent_tid && !reader.is_loop && reader.channels.iter().all(is_output) {
            let doing = "has been waiting for a child that is not on the timeline";
            let finding = Finding::new(Observation::Awaiting { since_ns }, subject, doing);
            return Some(finding);
        }
        // An event loop listens just so to a child that it has left in the background.
        let first = || (!is_own).then(|| Doubt::new(real_ns(), real_ns()));
        let doubt = self
            .outputs
            .young
            .entry(id)
            .or_default()
            .entry(child)
            .or_insert_with(first);
        let attention = Attention {
            is_awaited: true,
            ..Attention::default()
        };
        let partner = Partner::ChildOf(id);
        let lasts = (self.patience).lasts(doubt, partner, attention, scope.stall_limit_ns);
        lasts.then(|| Finding::lingering(subject))
    }
}
