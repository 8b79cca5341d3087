//! What TCP connections say about work that no thread shows: bytes that the kernel holds back,
//! and requests that have had no answer.

use std::cmp::Ordering;
use std::collections::HashMap;

use crate::census::{Finding, Scope, Subject};
use crate::driver::{Manner, Observation};
use crate::os::procfs::{self, Descriptor, DescriptorKind};
use crate::os::real_ns;
use crate::os::socket_diag::{SocketDiag, TcpId, TcpSocket, Traffic};

/// Who holds the other end of a socket or a pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Participant,
    Advancer,
    Outside,
}

#[derive(Debug)]
struct Connection {
    pid: i32,
    fd: i32,
    id: TcpId,
    /// The other end if it is on this machine, and the inodes that tell who holds it.
    peer: Option<(TcpId, [u64; 2])>,
    is_client: bool,
    first_seen_ns: i64,
    traffic: Traffic,
    is_unanswered: bool,
    /// Its process has run, or it was not quiet when last asked about.
    needs_asking: bool,
}

impl Connection {
    fn note(&mut self, traffic: Traffic) {
        let sent = traffic
            .segments_sent
            .wrapping_sub(self.traffic.segments_sent);
        let received = traffic
            .segments_received
            .wrapping_sub(self.traffic.segments_received);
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
        self.traffic = traffic;
    }
}

/// What the connections showed in one look.
pub struct Survey {
    pub finding: Finding,
    /// The kernel was asked, which takes long enough for it to have woken someone meanwhile.
    pub asked: bool,
    /// Something has arrived for the advancer.
    pub advancer_received: bool,
    /// A recent request to the advancer's process is unanswered.
    pub advancer_owes: Option<Finding>,
}

#[derive(Debug, Default)]
pub struct Connections {
    diag: Option<SocketDiag>,
    /// By inode. `None` is a socket that is not a TCP connection.
    known: HashMap<u64, Option<Connection>>,
    /// Every TCP socket on the machine, read at most once a look.
    table: Option<Vec<TcpSocket>>,
}

impl Connections {
    pub fn diag(&mut self) -> Option<&mut SocketDiag> {
        if self.diag.is_none() {
            self.diag = SocketDiag::open().ok();
        }
        self.diag.as_mut()
    }

    /// Takes in the descriptors of a process that has run.
    pub fn update(&mut self, pid: i32, descriptors: &[Descriptor]) {
        for socket in descriptors
            .iter()
            .filter(|d| d.kind == DescriptorKind::Socket)
        {
            match self.known.get_mut(&socket.inode) {
                Some(Some(connection)) => connection.needs_asking = true,
                Some(None) => {}
                None if procfs::is_tcp_socket(pid, socket.fd) => self.discover(pid, socket),
                None => drop(self.known.insert(socket.inode, None)),
            }
        }
    }

    /// Whether this look has met a connection that it did not know.
    pub fn has_discovered(&self) -> bool {
        self.table.is_some()
    }

    fn discover(&mut self, pid: i32, &Descriptor { fd, inode, .. }: &Descriptor) {
        if self.table.is_none() {
            self.table = Some(self.diag().map(SocketDiag::all_tcp).unwrap_or_default());
        }
        let table = self.table.as_deref().unwrap_or_default();
        // One that is not in the table has yet to connect or listen.
        let Some(socket) = table.iter().find(|socket| socket.inode == inode) else {
            return;
        };
        let listener = |port| {
            table
                .iter()
                .find(|s| s.is_listening() && s.local.port() == port)
        };
        let peer = table
            .iter()
            .find(|s| (s.local, s.remote) == (socket.remote, socket.local));
        // A connection that a full backlog holds up has no other end yet, only a listener.
        let peer = peer.map(|peer| (peer.id, peer.inode)).or(socket
            .remote
            .ip()
            .is_loopback()
            .then_some((socket.id, 0)));
        let connection = (!socket.is_listening()).then(|| Connection {
            pid,
            fd,
            id: socket.id,
            peer: peer.map(|(id, inode)| {
                let listener = listener(socket.remote.port()).map_or(0, |listener| listener.inode);
                (id, [inode, listener])
            }),
            is_client: listener(socket.local.port()).is_none(),
            first_seen_ns: real_ns(),
            traffic: Traffic::default(),
            is_unanswered: false,
            needs_asking: true,
        });
        self.known.insert(inode, connection);
    }

    pub fn survey(
        &mut self,
        scope: &Scope<'_>,
        own_pid: i32,
        side_of: impl Fn(u64) -> Side,
    ) -> Survey {
        const FORGET_ABOVE: usize = 4096;
        let mut survey = Survey {
            finding: Finding::IDLE,
            asked: false,
            advancer_received: false,
            advancer_owes: None,
        };
        self.table = None;
        let is_crowded = self.known.len() > FORGET_ABOVE;
        self.known.retain(|&inode, known| {
            let (Some(connection), Some(diag)) = (known, &mut self.diag) else {
                return !is_crowded || side_of(inode) != Side::Outside;
            };
            if !connection.needs_asking {
                return !is_crowded || side_of(inode) != Side::Outside;
            }
            survey.asked = true;
            let is_own = connection.pid == own_pid;
            let Some(socket) = diag
                .tcp(connection.id)
                .filter(|socket| socket.inode == inode)
            else {
                survey.advancer_received |= is_own;
                return false;
            };
            let received = socket.traffic.segments_received != connection.traffic.segments_received;
            survey.advancer_received |= is_own && received;
            connection.note(socket.traffic);
            let told = scope
                .exchanges
                .iter()
                .find(|(fd, _)| is_own && *fd == connection.fd);
            if let Some(&(_, has_asked)) = told {
                connection.is_unanswered = has_asked && socket.unread_bytes == 0;
            }
            let inodes = connection.peer.iter().flat_map(|(_, inodes)| *inodes);
            let side = match inodes.map(&side_of).find(|&side| side != Side::Outside) {
                Some(Side::Advancer) if is_own => Side::Participant,
                side => side.unwrap_or(Side::Outside),
            };
            let finding = judge(connection, &socket, side, diag, scope);
            connection.needs_asking = finding.is_some();
            match finding {
                Some(
                    owed @ Finding {
                        observation: Observation::Awaiting { .. },
                        ..
                    },
                ) if side == Side::Advancer => {
                    survey.advancer_owes = Some(owed);
                }
                Some(finding) => survey.finding.merge(finding),
                None => {}
            }
            true
        });
        survey
    }
}

fn judge(
    connection: &Connection,
    socket: &TcpSocket,
    side: Side,
    diag: &mut SocketDiag,
    scope: &Scope<'_>,
) -> Option<Finding> {
    let traffic = socket.traffic;
    let subject = Subject::Connection {
        pid: connection.pid,
        remote: socket.remote,
    };
    // Nagle's algorithm holds a second small write until the first is acknowledged, 40 ms later.
    if traffic.unsent_bytes > 0
        && traffic.unacked_segments > 0
        && traffic.retransmits == 0
        && side != Side::Outside
    {
        return Some(Finding::new(
            Observation::Running,
            subject,
            "has had bytes on their way",
        ));
    }
    if side == Side::Participant || !connection.is_client || socket.peer_has_closed() {
        return None;
    }
    let since_ns = match socket.is_connecting() {
        true => connection.first_seen_ns,
        false if connection.is_unanswered => {
            real_ns() - i64::from(traffic.since_sent_ms) * 1_000_000
        }
        false => return None,
    };
    if side == Side::Advancer && scope.manner == Manner::Sync {
        let peer = connection.peer.and_then(|(id, _)| diag.tcp(id));
        if peer.is_some_and(|peer| peer.unread_bytes > 0) {
            return Some(Finding::new(
                Observation::Unserved,
                subject,
                "has sent this process a request",
            ));
        }
    }
    let awaiting = Finding::new(
        Observation::Awaiting { since_ns },
        subject,
        "has been waiting for an answer",
    );
    (real_ns() - since_ns < scope.stall_limit_ns).then_some(awaiting)
}
