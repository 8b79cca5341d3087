//! What sockets say about work that no thread shows: bytes that the kernel holds back, and requests
//! that have had no answer.

mod tcp;
mod uncounted;

use std::collections::{BTreeMap, HashSet};

use super::descriptors::Descriptors;
use super::group::Group;
use super::holders::{Attention, Holders, Side};
use super::patience::{Doubt, Partner, Patience};
use crate::census::{Finding, Scope, Subject};
use crate::driver::Observation;
use crate::os::procfs::{Descriptor, DescriptorKind, Protocol};
use crate::os::real_ns;
use crate::os::socket_diag::SocketDiag;

#[derive(Debug, Default)]
pub struct Sockets {
    pub diag: SocketDiag,
    connections: tcp::Connections,
    exchanges: uncounted::Exchanges,
    /// Listeners, socket pairs, and others that never show anything.
    ignored: HashSet<u64>,
    /// With the pid of a holder.
    unmet: Vec<(i32, Descriptor, Protocol)>,
}

/// One look at the sockets: what it draws on, and what it has found.
pub struct Survey<'a> {
    pub scope: &'a Scope<'a>,
    pub groups: &'a BTreeMap<i32, Group>,
    pub holders: &'a mut Holders,
    pub patience: &'a mut Patience,
    pub own_pid: i32,
    pub found: Found,
}

pub struct Found {
    pub finding: Finding,
    /// The kernel was asked, which takes long enough for it to have woken someone meanwhile.
    pub asked: bool,
    /// Something has arrived for the advancer.
    pub advancer_received: bool,
    /// A recent request to the advancer's process is unanswered.
    pub advancer_owes: Finding,
}

impl Found {
    pub const NOTHING: Self = Self {
        finding: Finding::IDLE,
        asked: false,
        advancer_received: false,
        advancer_owes: Finding::IDLE,
    };
}

/// What became of a socket that was met for the first time.
enum Met {
    Followed,
    Ignored,
    /// It has yet to connect or listen.
    TooSoon,
}

impl Sockets {
    /// Takes in the descriptors of a process that has run.
    pub fn update(&mut self, pid: i32, descriptors: &Descriptors) {
        let channels = descriptors.channels();
        for socket in channels.filter(|channel| channel.kind == DescriptorKind::Socket) {
            let is_known = self.ignored.contains(&socket.inode)
                || self.connections.stir(socket.inode)
                || self.exchanges.stir(socket.inode);
            if !is_known {
                match descriptors.table.protocol(socket.fd) {
                    Some(protocol) => self.unmet.push((pid, socket, protocol)),
                    None => drop(self.ignored.insert(socket.inode)),
                }
            }
        }
    }

    pub fn has_unmet(&self) -> bool {
        !self.unmet.is_empty()
    }

    /// Call this when descriptors have changed.
    pub fn forget_closed(&mut self, holders: &Holders) {
        /// One of ours that has left the epoll set may come back, and is costly to meet again.
        const SPARE: usize = 1024;
        let is_held = |inode| holders.is_own(inode) || !holders.participants(inode).is_empty();
        if self.ignored.len() > SPARE {
            self.ignored.retain(|&inode| is_held(inode));
        }
        self.connections.forget_above(SPARE, is_held);
        self.exchanges.note_closed(is_held);
    }

    pub fn survey(&mut self, survey: &mut Survey<'_>) {
        let (diag, mut tcp_table) = (&mut self.diag, None);
        for (pid, socket, protocol) in self.unmet.drain(..) {
            let met = match protocol {
                Protocol::Tcp => self.connections.meet(pid, socket, diag, &mut tcp_table),
                Protocol::Udp => self.exchanges.meet_udp(pid, socket),
                Protocol::Unix => self.exchanges.meet_unix(pid, socket, diag, survey.holders),
            };
            if matches!(met, Met::Ignored) {
                self.ignored.insert(socket.inode);
            }
        }
        self.connections.survey(diag, survey);
        self.exchanges.survey(diag, survey);
    }
}

impl Survey<'_> {
    fn attention(&mut self, inode: u64) -> Attention {
        self.holders.attention(inode, self.groups, self.scope)
    }

    /// The finding for a request made at `since_ns`, until that is too long ago.
    fn await_answer(&self, since_ns: i64, subject: Subject) -> Option<Finding> {
        let awaiting = Observation::Awaiting { since_ns };
        let finding = Finding::new(awaiting, subject, "has been waiting for an answer");
        (real_ns() - since_ns < self.scope.stall_limit_ns).then_some(finding)
    }

    fn linger(
        &mut self,
        doubt: &mut Option<Doubt>,
        partner: Partner,
        inode: u64,
        subject: Subject,
    ) -> Option<Finding> {
        let attention = doubt.is_some().then(|| self.attention(inode))?;
        let lasts = (self.patience).lasts(doubt, partner, attention, self.scope.stall_limit_ns);
        lasts.then(|| Finding::lingering(subject))
    }

    /// `side` holds the other end.
    fn report(&mut self, finding: Finding, side: Side) {
        match side == Side::Advancer && finding.observation < Observation::Unserved {
            true => self.found.advancer_owes.merge(finding),
            false => self.found.finding.merge(finding),
        }
    }
}

fn unserved(subject: Subject) -> Finding {
    let doing = "has sent this process a request";
    Finding::new(Observation::Unserved, subject, doing)
}
