//! UDP sockets and clients' Unix sockets. The kernel keeps no counts for these, so tripwires show
//! that one has sent or received, though not in which order.

use std::collections::{BTreeSet, HashMap};

use once_cell::sync::Lazy;

use super::{Attention, Doubt, Holders, Met, Partner, Side, Survey, unserved};
use crate::census::{Finding, Subject};
use crate::driver::Manner;
use crate::os::procfs::{self, Descriptor, ProcFile};
use crate::os::real_ns;
use crate::os::socket_diag::{InetSocket, SocketDiag, UnixSocket};
use crate::os::tripwires::{Edge, Tripwire, Tripwires};

/// Each takes one of this process's descriptors.
const MOST_TRIPWIRES: usize = 256;

#[derive(Clone, Copy, Debug)]
enum Kind {
    /// `None` until it has a port.
    Udp(Option<InetSocket>),
    Unix,
}

#[derive(Debug)]
struct Exchange {
    pid: i32,
    kind: Kind,
    tripwire: Option<Tripwire>,
    is_new: bool,
    has_sent: bool,
    has_received: bool,
    was_ever_answered: bool,
    asked_ns: i64,
    turn: Turn,
    doubt: Option<Doubt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Turn {
    Ours,
    Theirs,
    Unknown,
}

#[derive(Debug, Default)]
pub struct Exchanges {
    known: HashMap<u64, Exchange>,
    to_ask: BTreeSet<u64>,
    closed: Vec<u64>,
    tripwires: Option<Tripwires>,
}

impl Exchanges {
    /// False if `inode` is not one of them.
    pub fn stir(&mut self, inode: u64) -> bool {
        let is_known = self.known.contains_key(&inode);
        self.to_ask.extend(is_known.then_some(inode));
        is_known
    }

    pub fn note_closed(&mut self, is_held: impl Fn(u64) -> bool) {
        self.closed = (self.known.keys().copied().filter(|&inode| !is_held(inode))).collect();
    }

    pub(super) fn meet_udp(&mut self, pid: i32, descriptor: Descriptor) -> Met {
        self.follow(pid, descriptor, Kind::Udp(None))
    }

    pub(super) fn meet_unix(
        &mut self,
        pid: i32,
        descriptor: Descriptor,
        diag: &mut SocketDiag,
        holders: &Holders,
    ) -> Met {
        let Some(socket) = diag.unix(descriptor.inode) else {
            return Met::Ignored;
        };
        if socket.may_yet_connect() {
            return Met::TooSoon;
        }
        let is_a_server = |peer: UnixSocket| peer.is_named;
        let is_a_client = socket.is_connection()
            && !socket.is_named
            && (socket.peer_inode == 0 || diag.unix(socket.peer_inode).is_some_and(is_a_server));
        match is_a_client && holders.side_of(socket.peer_inode, pid) != Side::Participant {
            true => self.follow(pid, descriptor, Kind::Unix),
            false => Met::Ignored,
        }
    }

    fn follow(&mut self, pid: i32, descriptor: Descriptor, kind: Kind) -> Met {
        if self.tripwires.is_none() {
            self.tripwires = Tripwires::new();
        }
        let tripwires = (self.tripwires.as_ref()).filter(|_| self.known.len() < MOST_TRIPWIRES);
        let set =
            |wires: &Tripwires| wires.set(&procfs::borrow(pid, descriptor)?, descriptor.inode);
        let exchange = Exchange {
            pid,
            kind,
            tripwire: tripwires.and_then(set),
            is_new: true,
            has_sent: false,
            has_received: false,
            was_ever_answered: false,
            asked_ns: real_ns(),
            turn: Turn::Ours,
            doubt: None,
        };
        self.known.insert(descriptor.inode, exchange);
        self.to_ask.insert(descriptor.inode);
        Met::Followed
    }

    pub fn survey(&mut self, diag: &mut SocketDiag, survey: &mut Survey<'_>) {
        for inode in self.closed.drain(..) {
            // A socket that is made for one query is closed when the answer comes.
            if let Some(mut exchange) = self.known.remove(&inode) {
                let partner = exchange.partner();
                survey.patience.settle(&mut exchange.doubt, partner);
            }
        }
        if self.known.is_empty() {
            return self.to_ask.clear();
        }
        let udp_receivers = self.take_edges(survey).unwrap_or_default();
        self.judge(&udp_receivers, diag, survey);
        // A request that its server has read meanwhile was neither an edge then nor unread later.
        if let Some(udp_receivers) = self.take_edges(survey) {
            self.judge(&udp_receivers, diag, survey);
        }
    }

    fn judge(&mut self, udp_receivers: &[u64], diag: &mut SocketDiag, survey: &mut Survey<'_>) {
        self.find_ports(diag);
        for inode in std::mem::take(&mut self.to_ask) {
            let Some(kind) = self.known.get(&inode).map(|exchange| exchange.kind) else {
                continue;
            };
            survey.found.asked = true;
            let is_answered_inside = match kind {
                Kind::Udp(Some(socket)) if socket.remote.port() != 0 => self.has_port(&socket),
                _ => udp_receivers.iter().any(|&receiver| receiver != inode),
            };
            let found = self.known.get_mut(&inode).and_then(|exchange| match kind {
                Kind::Udp(socket) => exchange.judge_udp(socket?, is_answered_inside, survey),
                Kind::Unix => exchange.judge_unix(inode, diag, survey),
            });
            if let Some((finding, side)) = found {
                survey.report(finding, side);
                self.to_ask.insert(inode);
            }
        }
    }

    /// Gives the UDP sockets that have received something, or `None` if there was no edge at all.
    fn take_edges(&mut self, survey: &mut Survey<'_>) -> Option<Vec<u64>> {
        let (edges, mut udp_receivers) = (self.tripwires.as_ref()?.take(), Vec::new());
        for &(inode, edge) in &edges {
            let Some(exchange) = self.known.get_mut(&inode).filter(|it| !it.is_new) else {
                continue;
            };
            self.to_ask.insert(inode);
            exchange.has_sent |= edge == Edge::Sent;
            if edge == Edge::Received {
                exchange.has_received = true;
                survey.found.advancer_received |= exchange.pid == survey.own_pid;
                udp_receivers.extend(matches!(exchange.kind, Kind::Udp(_)).then_some(inode));
            }
        }
        (!edges.is_empty()).then_some(udp_receivers)
    }

    fn find_ports(&mut self, diag: &mut SocketDiag) {
        let mut table = None;
        for inode in &self.to_ask {
            if let Some(exchange) = self.known.get_mut(inode)
                && let Kind::Udp(socket @ None) = &mut exchange.kind
            {
                let has_news = exchange.has_sent || exchange.has_received;
                if exchange.is_new || has_news || exchange.tripwire.is_none() {
                    let table = table.get_or_insert_with(|| diag.all_udp());
                    *socket = table.iter().copied().find(|found| found.inode == *inode);
                }
                exchange.is_new &= socket.is_some() || exchange.tripwire.is_none();
            }
        }
    }

    /// Whether `client` is connected to a socket on the timeline.
    fn has_port(&self, client: &InetSocket) -> bool {
        let ip = client.remote.ip();
        let is_local = ip.is_loopback() || ip == client.local.ip();
        self.known.values().any(|exchange| match exchange.kind {
            Kind::Udp(Some(InetSocket { local, .. })) if local.port() == client.remote.port() => {
                local.ip() == ip || (is_local && local.ip().is_unspecified())
            }
            _ => false,
        })
    }
}

impl Exchange {
    fn partner(&self) -> Partner {
        match self.kind {
            Kind::Udp(Some(socket)) if socket.remote.port() != 0 => Partner::At(socket.remote),
            Kind::Udp(_) => Partner::UdpServerOf(self.pid),
            Kind::Unix => Partner::UnixServerOf(self.pid),
        }
    }

    fn subject(&self) -> Subject {
        let (pid, tid) = (self.pid, self.pid);
        Subject::Thread { pid, tid }
    }

    /// Works out whose turn it is. What came before the socket was met is not known.
    fn note(&mut self, survey: &mut Survey<'_>) {
        let [is_new, has_sent, has_received] =
            [&mut self.is_new, &mut self.has_sent, &mut self.has_received].map(std::mem::take);
        if has_received {
            let partner = self.partner();
            survey.patience.settle(&mut self.doubt, partner);
            self.was_ever_answered = true;
        }
        self.turn = match (has_sent, has_received) {
            _ if is_new => Turn::Unknown,
            (true, true) => Turn::Unknown,
            (true, false) => Turn::Theirs,
            (false, true) => Turn::Ours,
            (false, false) => return,
        };
        let now_ns = real_ns();
        if self.turn != Turn::Ours {
            self.asked_ns = now_ns;
        }
        // A datagram comes whole.
        let may_go_on = self.turn != Turn::Ours || matches!(self.kind, Kind::Unix);
        self.doubt = may_go_on.then(|| Doubt::new(self.asked_ns, now_ns));
    }

    fn judge_unix(
        &mut self,
        inode: u64,
        diag: &mut SocketDiag,
        survey: &mut Survey<'_>,
    ) -> Option<(Finding, Side)> {
        self.note(survey);
        let socket = diag.unix(inode).filter(|socket| !socket.is_shut)?;
        let server = match socket.peer_inode {
            0 => diag.unix_listener(inode).unwrap_or(0),
            peer => peer,
        };
        let side = survey.holders.side_of(server, self.pid);
        if socket.has_sent_unread && self.turn != Turn::Theirs {
            (self.turn, self.asked_ns) = (Turn::Theirs, real_ns());
        }
        let is_unsure = self.turn == Turn::Unknown || self.tripwire.is_none();
        let is_quiet = self.turn == Turn::Ours && self.doubt.is_none() && !is_unsure;
        if side == Side::Participant || is_quiet {
            return None;
        }
        let (attention, subject) = (survey.attention(inode), self.subject());
        let is_sync = survey.scope.manner == Manner::Sync;
        if side == Side::Advancer && is_sync && socket.has_sent_unread && attention.is_awaited {
            return Some((unserved(subject), side));
        }
        if self.tripwire.is_none() && !socket.has_sent_unread && self.turn == Turn::Theirs {
            // The answer will not be seen to come.
            self.turn = Turn::Unknown;
            self.doubt = Some(Doubt::new(self.asked_ns, real_ns()));
        }
        let since_ns = match self.turn {
            Turn::Theirs => attention.is_awaited.then_some(self.asked_ns),
            _ => self.blocked_since_ns(attention).filter(|_| is_unsure),
        };
        Some((self.conclude(since_ns, inode, survey)?, side))
    }

    fn judge_udp(
        &mut self,
        socket: InetSocket,
        is_answered_inside: bool,
        survey: &mut Survey<'_>,
    ) -> Option<(Finding, Side)> {
        let has_asked = self.is_new || self.has_sent;
        self.note(survey);
        let is_connected = socket.remote.port() != 0;
        let is_a_server = !is_connected && !is_ephemeral(socket.local.port());
        if (is_answered_inside && has_asked) || (is_a_server && self.turn == Turn::Unknown) {
            (self.turn, self.doubt) = (Turn::Ours, None);
        }
        // Most datagrams ask for nothing, so it takes more to be sure that this one did.
        let mut since_ns = None;
        if is_connected && !is_answered_inside {
            let attention = (self.turn != Turn::Ours).then(|| survey.attention(socket.inode))?;
            let is_habit = self.turn == Turn::Theirs && self.was_ever_answered;
            since_ns = match attention.is_awaited && is_habit {
                true => Some(self.asked_ns),
                false => self
                    .blocked_since_ns(attention)
                    .filter(|_| attention.is_timed_read),
            };
        }
        let finding = self.conclude(since_ns, socket.inode, survey)?;
        Some((finding, Side::Outside))
    }

    /// A thread that waits for nothing else is taken to have asked, when that was last possible.
    fn blocked_since_ns(&self, attention: Attention) -> Option<i64> {
        let since_ns = attention.blocked_since_ns?;
        Some(self.tripwire.as_ref().map_or(since_ns, |_| self.asked_ns))
    }

    /// `since_ns` is when a request was surely made.
    fn conclude(
        &mut self,
        since_ns: Option<i64>,
        inode: u64,
        survey: &mut Survey<'_>,
    ) -> Option<Finding> {
        let (partner, subject) = (self.partner(), self.subject());
        match since_ns {
            Some(since_ns) => survey.await_answer(since_ns, subject),
            None => survey.linger(&mut self.doubt, partner, inode, subject),
        }
    }
}

/// Whether the kernel gives `port` to sockets that ask for none.
fn is_ephemeral(port: u16) -> bool {
    static LOWEST: Lazy<Option<u16>> = Lazy::new(|| {
        let mut range = ProcFile::new("/proc/sys/net/ipv4/ip_local_port_range".into());
        procfs::number(procfs::words(&range.read_all().ok()?).next()?)
    });
    Some(port) >= *LOWEST
}
