//! TCP connections, whose counters show who spoke last.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};
use std::net::TcpStream;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Doubt, Met, Partner, Side, Survey, unserved};
use crate::census::{Finding, Subject};
use crate::driver::{Manner, Observation};
use crate::os::procfs::{self, Descriptor};
use crate::os::real_ns;
use crate::os::socket_diag::{InetId, InetSocket, SocketDiag, Traffic};

/// The other end of a connection that stays on this machine.
#[derive(Clone, Copy, Debug)]
struct Peer {
    /// `None` and 0 until it has been accepted.
    id: Option<InetId>,
    inode: u64,
    listener_inode: u64,
}

#[derive(Debug)]
struct Connection {
    pid: i32,
    fd: i32,
    id: InetId,
    peer: Option<Peer>,
    is_client: bool,
    first_seen_ns: i64,
    /// `None` until the connection has been made.
    traffic: Option<Traffic>,
    is_unanswered: bool,
    doubt: Option<Doubt>,
}

#[derive(Debug, Default)]
pub struct Connections {
    known: HashMap<u64, Connection>,
    /// Their processes have run, or they were not quiet when last asked about.
    to_ask: BTreeSet<u64>,
}

impl Connections {
    /// False if `inode` is not one of them.
    pub fn stir(&mut self, inode: u64) -> bool {
        let is_known = self.known.contains_key(&inode);
        self.to_ask.extend(is_known.then_some(inode));
        is_known
    }

    pub fn forget_above(&mut self, count: usize, is_held: impl Fn(u64) -> bool) {
        if self.known.len() > count {
            self.known.retain(|&inode, _| is_held(inode));
        }
    }

    /// `table` keeps all of the machine's sockets, once they have been needed.
    pub(super) fn meet(
        &mut self,
        pid: i32,
        descriptor: Descriptor,
        diag: &mut SocketDiag,
        table: &mut Option<Vec<InetSocket>>,
    ) -> Met {
        let is_it = |socket: &InetSocket| socket.inode == descriptor.inode;
        // Its addresses spare a walk of the kernel's whole table.
        let copy = procfs::borrow(pid, descriptor).map(TcpStream::from);
        let socket = match copy.map(|copy| (copy.local_addr(), copy.peer_addr(), is_unused(&copy)))
        {
            Some((Ok(local), Ok(remote), _)) => diag.tcp_between(local, remote),
            Some((_, _, true)) => return Met::TooSoon,
            Some((Ok(local), ..)) => diag.tcp_listener(local),
            _ => None,
        };
        let socket = socket.filter(is_it).or_else(|| {
            let table = table.get_or_insert_with(|| diag.all_tcp());
            table.iter().copied().find(is_it)
        });
        let socket = match socket {
            Some(socket) if socket.is_listening() => return Met::Ignored,
            Some(socket) if socket.remote.port() != 0 => socket,
            _ => return Met::TooSoon,
        };
        let connection = Connection {
            pid,
            fd: descriptor.fd,
            id: socket.id,
            peer: find_peer(&socket, diag),
            is_client: diag.tcp_listener(socket.local).is_none(),
            first_seen_ns: real_ns(),
            traffic: None,
            is_unanswered: false,
            doubt: None,
        };
        self.known.insert(socket.inode, connection);
        self.to_ask.insert(socket.inode);
        Met::Followed
    }

    pub fn survey(&mut self, diag: &mut SocketDiag, survey: &mut Survey<'_>) {
        self.to_ask.retain(|inode| {
            let Some(connection) = self.known.get_mut(inode) else {
                return false;
            };
            survey.found.asked = true;
            let socket = diag.tcp(connection.id);
            let Some(socket) = socket.filter(|socket| socket.inode == *inode) else {
                survey.found.advancer_received |= connection.pid == survey.own_pid;
                self.known.remove(inode);
                return false;
            };
            connection.note(&socket, survey);
            let side = connection.other_side(&socket, diag, survey);
            let finding = connection.judge(&socket, side, diag, survey);
            finding
                .map(|finding| survey.report(finding, side))
                .is_some()
        });
    }
}

/// One that neither listens nor has begun to connect polls as hung up.
fn is_unused(socket: &TcpStream) -> bool {
    let mut polled = [PollFd::new(socket, PollFlags::empty())];
    poll(&mut polled, Some(&Timespec::default())).is_ok()
        && polled[0].revents().contains(PollFlags::HUP)
}

fn find_peer(socket: &InetSocket, diag: &mut SocketDiag) -> Option<Peer> {
    let found = diag.tcp_between(socket.remote, socket.local);
    // A connection that a full backlog holds up has no other end yet, only a listener.
    let end = found.filter(|end| !end.is_listening());
    let is_local = socket.remote.ip().is_loopback() || socket.remote.ip() == socket.local.ip();
    (end.is_some() || is_local).then(|| Peer {
        id: end.map(|end| end.id),
        inode: end.map_or(0, |end| end.inode),
        listener_inode: diag.tcp_listener(socket.remote).map_or(0, |it| it.inode),
    })
}

fn ago_ns(milliseconds: u32) -> i64 {
    real_ns() - i64::from(milliseconds) * 1_000_000
}

impl Connection {
    fn note(&mut self, socket: &InetSocket, survey: &mut Survey<'_>) {
        if socket.is_connecting() {
            return;
        }
        let (traffic, is_own) = (socket.traffic, self.pid == survey.own_pid);
        let known = self.traffic.replace(traffic);
        let before = known.unwrap_or_default();
        let sent = traffic.segments_sent.wrapping_sub(before.segments_sent);
        let received = (traffic.segments_received).wrapping_sub(before.segments_received);
        self.is_unanswered = match (sent > 0, received > 0) {
            (false, false) => self.is_unanswered,
            // The kernel keeps these times in ticks. Within one tick, an answer shows by having
            // acknowledged the request, and by not being the one that was already owed.
            (true, true) => match traffic.since_sent_ms.cmp(&traffic.since_received_ms) {
                Ordering::Equal => {
                    traffic.unacked_segments > 0 || (self.is_unanswered && received <= sent)
                }
                order => order.is_lt(),
            },
            (sent, _) => sent,
        };
        let mut exchanges = survey.scope.exchanges.iter();
        if let Some(&(_, has_asked)) = exchanges.find(|(fd, _)| is_own && *fd == self.fd) {
            self.is_unanswered = has_asked && socket.unread_bytes == 0;
        }
        survey.found.advancer_received |= is_own && received > 0;
        if sent > 0 {
            self.doubt = None;
        }
        // A new connection may be owed a greeting. The kernel dates both times from its making.
        if self.is_client && (received > 0 || known.is_none()) {
            (survey.patience).settle(&mut self.doubt, Partner::At(socket.remote));
            let [asked_ns, heard_ns] =
                [traffic.since_sent_ms, traffic.since_received_ms].map(ago_ns);
            let doubt = self.doubt.insert(Doubt::new(asked_ns, heard_ns));
            doubt.least_ns = self.peer.map_or(2 * traffic.round_trip_ns, |_| 0);
        }
    }

    fn other_side(
        &mut self,
        socket: &InetSocket,
        diag: &mut SocketDiag,
        survey: &Survey<'_>,
    ) -> Side {
        if self.peer.is_some_and(|peer| peer.inode == 0) {
            self.peer = find_peer(socket, diag);
        }
        let ends = self
            .peer
            .iter()
            .flat_map(|it| [it.inode, it.listener_inode]);
        let mut sides = ends.map(|inode| survey.holders.side_of(inode, self.pid));
        let inside = sides.find(|&side| side != Side::Outside);
        inside.unwrap_or(Side::Outside)
    }

    fn judge(
        &mut self,
        socket: &InetSocket,
        side: Side,
        diag: &mut SocketDiag,
        survey: &mut Survey<'_>,
    ) -> Option<Finding> {
        let subject = Subject::Connection {
            pid: self.pid,
            remote: socket.remote,
        };
        let mut peer = || diag.tcp(self.peer?.id?);
        if side != Side::Outside && is_on_its_way(socket.traffic, &mut peer) {
            let doing = "has had bytes on their way";
            return Some(Finding::new(Observation::Running, subject, doing));
        }
        if side == Side::Participant || !self.is_client || socket.peer_has_closed() {
            return None;
        }
        let since_ns = match socket.is_connecting() {
            true => self.first_seen_ns,
            false if self.is_unanswered => ago_ns(socket.traffic.since_sent_ms),
            false => {
                let doubt = self.doubt.as_mut()?;
                if peer().is_some_and(|peer| is_on_its_way(peer.traffic, || Some(*socket))) {
                    doubt.heard_ns = real_ns();
                }
                let partner = Partner::At(socket.remote);
                return survey.linger(&mut self.doubt, partner, socket.inode, subject);
            }
        };
        if side == Side::Advancer
            && survey.scope.manner == Manner::Sync
            && peer().is_some_and(|peer| peer.unread_bytes > 0)
        {
            return Some(unserved(subject));
        }
        let finding = survey.await_answer(since_ns, subject)?;
        // Our process may have other clocks, and threads that are on none.
        let counts = self.pid != survey.own_pid || survey.attention(socket.inode).is_awaited;
        counts.then_some(finding)
    }
}

/// Whether the kernel has bytes that it will deliver to `receiver` without anyone's help.
fn is_on_its_way(sender: Traffic, receiver: impl FnOnce() -> Option<InetSocket>) -> bool {
    match (sender.unsent_bytes > 0, sender.unacked_segments > 0) {
        _ if sender.retransmits > 0 => false,
        (false, false) => false,
        // Nagle's algorithm holds a second small write until the first is acknowledged, 40 ms later.
        (true, true) => true,
        // A cork or pacing holds them, unless the receiver is full.
        (true, false) => receiver().is_some_and(|receiver| receiver.unread_bytes == 0),
        // A busy kernel leaves even loopback packets to a thread of its own.
        (false, true) => receiver()
            .is_some_and(|it| it.inode != 0 && it.traffic.bytes_received < sender.bytes_sent),
    }
}
