//! TCP and UDP sockets.

use std::net::{IpAddr, SocketAddr};

use super::{LISTENING, SocketDiag, attributes, bytes_at, u32_at};

const INET_DIAG_INFO: u16 = 2;
const TCP_SYN_SENT: u8 = 2;
const TCP_TIME_WAIT: u8 = 6;
const TCP_CLOSE_WAIT: u8 = 8;

/// What names a socket to the kernel: its family and its `inet_diag_sockid`.
#[derive(Clone, Copy, Debug)]
pub struct InetId(u8, [u8; 48]);

#[derive(Clone, Copy, Debug)]
pub struct InetSocket {
    pub id: InetId,
    /// 0 for a connection that has not been accepted.
    pub inode: u64,
    /// An IPv4 address is given as one even if the socket is IPv6.
    pub local: SocketAddr,
    /// Its port is 0 if the socket is not connected.
    pub remote: SocketAddr,
    state: u8,
    pub unread_bytes: u32,
    pub traffic: Traffic,
}

impl InetSocket {
    pub fn is_listening(&self) -> bool {
        self.state == LISTENING
    }

    pub fn is_connecting(&self) -> bool {
        self.state == TCP_SYN_SENT
    }

    pub fn peer_has_closed(&self) -> bool {
        self.state == TCP_CLOSE_WAIT
    }
}

/// The parts of `tcp_info` that show who spoke last. All are 0 for UDP.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub retransmits: u8,
    pub unacked_segments: u32,
    pub unsent_bytes: u32,
    pub since_sent_ms: u32,
    pub since_received_ms: u32,
    pub segments_sent: u32,
    pub segments_received: u32,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// The longest that a round trip is likely to take.
    pub round_trip_ns: i64,
}

impl SocketDiag {
    /// Every open TCP socket. This walks the kernel's whole table, so it is slow.
    pub fn all_tcp(&mut self) -> Vec<InetSocket> {
        self.all(libc::IPPROTO_TCP)
    }

    /// Every UDP socket that has a port.
    pub fn all_udp(&mut self) -> Vec<InetSocket> {
        self.all(libc::IPPROTO_UDP)
    }

    fn all(&mut self, protocol: i32) -> Vec<InetSocket> {
        let mut sockets = Vec::new();
        for family in [libc::AF_INET, libc::AF_INET6] {
            let request = request(protocol, InetId(family as u8, [0; 48]));
            self.ask(&request, libc::NLM_F_DUMP, |reply| {
                sockets.push(parse(reply))
            });
        }
        sockets
    }

    /// One socket as it is now. `None` once it is closed.
    pub fn tcp(&mut self, id: InetId) -> Option<InetSocket> {
        let mut socket = None;
        self.ask(&request(libc::IPPROTO_TCP, id), 0, |reply| {
            socket = Some(parse(reply))
        });
        socket.filter(|socket| socket.state != TCP_TIME_WAIT)
    }

    /// The socket that takes what `remote` sends to `local`: a connection, or else a listener.
    pub fn tcp_between(&mut self, local: SocketAddr, remote: SocketAddr) -> Option<InetSocket> {
        // The last eight bytes say that the socket's cookie is not known.
        let mut id = [0; 48];
        id[40..].fill(u8::MAX);
        let mut family = libc::AF_INET;
        for (address, port_at, ip_at) in [(local, 0, 4), (remote, 2, 20)] {
            id[port_at..][..2].copy_from_slice(&address.port().to_be_bytes());
            match address.ip().to_canonical() {
                IpAddr::V4(ip) => id[ip_at..][..4].copy_from_slice(&ip.octets()),
                IpAddr::V6(ip) => {
                    id[ip_at..][..16].copy_from_slice(&ip.octets());
                    family = libc::AF_INET6;
                }
            }
        }
        self.tcp(InetId(family as u8, id))
    }

    /// The socket that would take a new connection to `address`, were that on this machine.
    pub fn tcp_listener(&mut self, address: SocketAddr) -> Option<InetSocket> {
        let found = self.tcp_between(address, SocketAddr::new(address.ip(), 0));
        found.filter(InetSocket::is_listening)
    }
}

fn request(protocol: i32, InetId(family, id): InetId) -> Vec<u8> {
    let states: u32 = !(1 << TCP_TIME_WAIT);
    let head = [family, protocol as u8, 1 << (INET_DIAG_INFO - 1), 0];
    [&head[..], &states.to_ne_bytes(), &id].concat()
}

/// Reads an `inet_diag_msg` and the `tcp_info` after it.
fn parse(reply: &[u8]) -> InetSocket {
    let info = attributes(reply, 72).find(|(kind, _)| *kind == INET_DIAG_INFO);
    let info = info.map(|(_, info)| info).unwrap_or_default();
    let [family, state] = bytes_at(reply, 0);
    let address = |port_at, ip_at| {
        let ip = match i32::from(family) {
            libc::AF_INET => IpAddr::from(bytes_at::<4>(reply, ip_at)),
            _ => IpAddr::from(bytes_at::<16>(reply, ip_at)).to_canonical(),
        };
        SocketAddr::new(ip, u16::from_be_bytes(bytes_at(reply, port_at)))
    };
    let count = |at| u64::from_ne_bytes(bytes_at(info, at));
    let microseconds = |at| i64::from(u32_at(info, at)) * 1000;
    InetSocket {
        id: InetId(family, bytes_at(reply, 4)),
        state,
        local: address(4, 8),
        remote: address(6, 24),
        unread_bytes: u32_at(reply, 56),
        inode: u32_at(reply, 68).into(),
        traffic: Traffic {
            retransmits: bytes_at::<1>(info, 2)[0],
            unacked_segments: u32_at(info, 24),
            since_sent_ms: u32_at(info, 44),
            since_received_ms: u32_at(info, 52),
            round_trip_ns: microseconds(68) + 4 * microseconds(72),
            bytes_received: count(128),
            unsent_bytes: u32_at(info, 144),
            segments_received: u32_at(info, 152),
            segments_sent: u32_at(info, 156),
            // The kernel's count includes what was sent again.
            bytes_sent: count(200).saturating_sub(count(208)),
        },
    }
}
