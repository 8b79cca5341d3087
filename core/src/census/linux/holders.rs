//! Who holds each pipe and socket, and who waits for it.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::call::Call;
use super::descriptors::{Descriptors, Wait};
use super::group::Group;
use super::thread::ticket_of;
use crate::census::{OwnSockets, Scope};
use crate::os::procfs::{DescriptorKind, DescriptorTable, ProcFile, epoll_interests};

/// Who holds the other end of a socket or a pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Participant,
    Advancer,
    Outside,
}

/// How threads on the timeline wait for one socket.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attention {
    pub is_awaited: bool,
    /// One waits for no other socket, and has a timeout.
    pub is_timed_read: bool,
    /// One has waited for nothing else since this real time.
    pub blocked_since_ns: Option<i64>,
}

#[derive(Debug)]
pub struct Holders {
    own_pid: i32,
    pub own: Descriptors,
    own_inodes: HashSet<u64>,
    epoll: Option<(i32, ProcFile)>,
    /// The pids of the participants that hold each inode.
    others: HashMap<u64, Vec<i32>>,
    /// By group, until it next runs.
    waits: HashMap<i32, Vec<Wait>>,
}

impl Default for Holders {
    fn default() -> Self {
        let mut own = Descriptors::new(DescriptorTable::own());
        own.distrust();
        Self {
            own_pid: std::process::id() as i32,
            own,
            own_inodes: HashSet::new(),
            epoll: None,
            others: HashMap::new(),
            waits: HashMap::new(),
        }
    }
}

impl Holders {
    /// Call this when a participant's descriptors have changed, or a participant has gone.
    pub fn index(&mut self, groups: &BTreeMap<i32, Group>) {
        self.others.clear();
        for group in groups.values() {
            for channel in group.descriptors.channels() {
                let pids = self.others.entry(channel.inode).or_default();
                pids.push(group.pid);
            }
        }
        self.waits.retain(|id, _| groups.contains_key(id));
    }

    /// Reads our own descriptors, or those in our epoll if only they count. True if they changed.
    pub fn scan_own(&mut self, sockets: OwnSockets) -> bool {
        let only = match sockets {
            OwnSockets::InEpoll(fd) => {
                self.epoll.take_if(|(known, _)| *known != fd);
                let details = || (fd, self.own.table.details(fd));
                let interests = epoll_interests(&mut self.epoll.get_or_insert_with(details).1);
                Some(interests.into_iter().map(|(fd, _)| fd).collect())
            }
            _ => None,
        };
        let has_changed = self.own.scan(only);
        if has_changed {
            self.own_inodes = self.own.channels().map(|channel| channel.inode).collect();
        }
        has_changed
    }

    pub fn is_own(&self, inode: u64) -> bool {
        self.own_inodes.contains(&inode)
    }

    pub fn participants(&self, inode: u64) -> &[i32] {
        self.others.get(&inode).map_or(&[], Vec::as_slice)
    }

    /// Who holds `inode`, as process `pid` sees it. The advancer serves its own requests itself.
    pub fn side_of(&self, inode: u64, pid: i32) -> Side {
        match (self.participants(inode), self.is_own(inode)) {
            ([], false) => Side::Outside,
            ([], true) if pid != self.own_pid => Side::Advancer,
            _ => Side::Participant,
        }
    }

    pub fn forget_waits(&mut self, id: i32) {
        self.waits.remove(&id);
    }

    /// What each thread of the group with this id waits for.
    pub fn waits(&mut self, id: i32, group: &Group) -> &[Wait] {
        let is_own = group.pid == self.own_pid;
        let descriptors = [&group.descriptors, &self.own][usize::from(is_own)];
        let read = || group.waiters().map(|t| descriptors.wait_of(t)).collect();
        // Any thread of ours can change another's epoll set and not all are counted, so what ours
        // wait for is read each time, under one key.
        let id = if is_own { self.own_pid } else { id };
        self.waits.remove(&self.own_pid);
        self.waits.entry(id).or_insert_with(read)
    }

    pub fn attention(
        &mut self,
        inode: u64,
        groups: &BTreeMap<i32, Group>,
        scope: &Scope<'_>,
    ) -> Attention {
        let mut ids = self.participants(inode).to_vec();
        let mut attention = Attention::default();
        if self.is_own(inode) {
            ids.extend(scope.threads.iter().map(|thread| thread.tid));
            attention = self.own_attention(inode, scope);
        }
        let has_slot = |tid| {
            scope
                .sharing
                .and_then(|it| ticket_of(tid, it.page))
                .is_some()
        };
        for (&id, group) in ids.iter().filter_map(|id| groups.get_key_value(id)) {
            for wait in self.waits(id, group) {
                if wait.channels.iter().all(|channel| channel.inode != inode) {
                    continue;
                }
                attention.is_awaited = true;
                let mut others = wait.channels.iter().filter(|other| other.inode != inode);
                if wait.is_loop || others.any(|other| other.kind == DescriptorKind::Socket) {
                    continue;
                }
                let is_read = matches!(wait.call, Call::Read { .. });
                attention.is_timed_read |= !is_read || has_slot(wait.tid);
                if is_read || matches!(wait.call, Call::Poll { count: 1, .. }) {
                    attention.blocked_since_ns = Some(wait.since_ns);
                }
            }
        }
        attention
    }

    /// The advancer's thread is awake, so what it waits for is known only from what it has said.
    fn own_attention(&self, inode: u64, scope: &Scope<'_>) -> Attention {
        let sole = scope.sole_descriptor.and_then(|fd| self.own.get(fd));
        let is_timed_read = sole.is_some_and(|sole| sole.inode == inode);
        let is_awaited = match scope.own_sockets {
            OwnSockets::Default => false,
            OwnSockets::AwaitedIn(fd) => self.own.in_epoll(fd).any(|open| open.inode == inode),
            _ => true,
        };
        Attention {
            is_awaited,
            is_timed_read,
            blocked_since_ns: None,
        }
    }
}
