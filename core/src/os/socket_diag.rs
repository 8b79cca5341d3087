//! Asks the kernel about sockets of any process, through `sock_diag(7)`. It needs no privilege.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;

use rustix::io::Result;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const HEADER_LENGTH: usize = 16;
const INET_DIAG_INFO: u16 = 2;
const TCP_SYN_SENT: u8 = 2;
const TCP_TIME_WAIT: u8 = 6;
const TCP_CLOSE: u8 = 7;
const TCP_CLOSE_WAIT: u8 = 8;
const TCP_LISTEN: u8 = 10;
const UNIX_DIAG_NAME: u16 = 0;
const UNIX_DIAG_PEER: u16 = 2;
const UNIX_DIAG_RQLEN: u16 = 4;
const UNIX_SHOW_NAME_PEER_AND_QUEUE: u32 = 0x01 | 0x04 | 0x10;

/// What names a TCP socket to the kernel: its family and its `inet_diag_sockid`.
#[derive(Clone, Copy, Debug)]
pub struct TcpId(u8, [u8; 48]);

#[derive(Clone, Copy, Debug)]
pub struct TcpSocket {
    pub id: TcpId,
    /// 0 for a connection that has not been accepted.
    pub inode: u64,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    state: u8,
    pub unread_bytes: u32,
    pub traffic: Traffic,
}

impl TcpSocket {
    pub fn is_listening(&self) -> bool {
        self.state == TCP_LISTEN
    }

    pub fn is_connecting(&self) -> bool {
        self.state == TCP_SYN_SENT
    }

    pub fn peer_has_closed(&self) -> bool {
        self.state == TCP_CLOSE_WAIT
    }
}

/// The parts of `tcp_info` that show who spoke last.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub retransmits: u8,
    pub unacked_segments: u32,
    pub unsent_bytes: u32,
    pub since_sent_ms: u32,
    pub since_received_ms: u32,
    pub segments_sent: u32,
    pub segments_received: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct UnixSocket {
    pub peer_inode: u64,
    /// True of a server's end of a connection.
    pub is_named: bool,
    pub unread_bytes: u32,
}

#[derive(Debug)]
pub struct SocketDiag {
    socket: OwnedFd,
    buffer: Vec<u8>,
}

impl SocketDiag {
    pub fn open() -> Result<Self> {
        let (family, protocol) = (AddressFamily::NETLINK, Some(netlink::SOCK_DIAG));
        let socket =
            rustix::net::socket_with(family, SocketType::DGRAM, SocketFlags::CLOEXEC, protocol)?;
        Ok(Self {
            socket,
            buffer: vec![0; 32 * 1024],
        })
    }

    /// Every open TCP socket. This walks the kernel's whole table, so it is slow.
    pub fn all_tcp(&mut self) -> Vec<TcpSocket> {
        let mut sockets = Vec::new();
        for family in [libc::AF_INET, libc::AF_INET6] {
            let request = tcp_request(TcpId(family as u8, [0; 48]));
            self.ask(&request, libc::NLM_F_DUMP, |reply| {
                sockets.extend(parse_tcp(reply))
            });
        }
        sockets
    }

    /// One socket as it is now. `None` once it is closed.
    pub fn tcp(&mut self, id: TcpId) -> Option<TcpSocket> {
        let mut socket = None;
        self.ask(&tcp_request(id), 0, |reply| socket = parse_tcp(reply));
        socket
    }

    pub fn unix(&mut self, inode: u64) -> Option<UnixSocket> {
        let any = u32::MAX;
        let request = [
            0,
            any,
            inode as u32,
            UNIX_SHOW_NAME_PEER_AND_QUEUE,
            any,
            any,
        ];
        let mut request = request.map(u32::to_ne_bytes).concat();
        request[0] = libc::AF_UNIX as u8;
        let mut found = None;
        self.ask(&request, 0, |reply| {
            let socket: &mut UnixSocket = found.insert(UnixSocket::default());
            for (kind, value) in attributes(reply.get(16..).unwrap_or_default()) {
                match kind {
                    UNIX_DIAG_NAME => socket.is_named = true,
                    UNIX_DIAG_PEER => socket.peer_inode = u32_at(value, 0).into(),
                    UNIX_DIAG_RQLEN => socket.unread_bytes = u32_at(value, 0),
                    _ => {}
                }
            }
        });
        found
    }

    /// Gives `each` the body of every reply. An error from the kernel is no reply.
    fn ask(&mut self, body: &[u8], flags: i32, mut each: impl FnMut(&[u8])) {
        let length = (HEADER_LENGTH + body.len()) as u32;
        let all_flags = (libc::NLM_F_REQUEST | flags) as u16;
        let (kind, sequence_and_port) = (SOCK_DIAG_BY_FAMILY.to_ne_bytes(), [0; 8]);
        let message = [
            &length.to_ne_bytes()[..],
            &kind,
            &all_flags.to_ne_bytes(),
            &sequence_and_port,
            body,
        ];
        if rustix::net::send(&self.socket, &message.concat(), SendFlags::empty()).is_err() {
            return;
        }
        // The kernel answers inside `send` and `recv`, so there is never anything to wait for.
        while let Ok((length, _)) =
            rustix::net::recv(&self.socket, &mut self.buffer[..], RecvFlags::DONTWAIT)
        {
            let mut rest = &self.buffer[..length];
            while let Some(reply) = rest.get(HEADER_LENGTH..u32_at(rest, 0) as usize) {
                if u16::from_ne_bytes(bytes_at(rest, 4)) != SOCK_DIAG_BY_FAMILY {
                    return;
                }
                each(reply);
                rest = rest
                    .get((HEADER_LENGTH + reply.len()).next_multiple_of(4)..)
                    .unwrap_or_default();
            }
            if flags == 0 {
                return;
            }
        }
    }
}

fn tcp_request(TcpId(family, id): TcpId) -> Vec<u8> {
    let states: u32 = !(1 << TCP_TIME_WAIT | 1 << TCP_CLOSE);
    let head = [
        family,
        libc::IPPROTO_TCP as u8,
        1 << (INET_DIAG_INFO - 1),
        0,
    ];
    [&head[..], &states.to_ne_bytes(), &id].concat()
}

/// Reads an `inet_diag_msg` and the `tcp_info` after it.
fn parse_tcp(reply: &[u8]) -> Option<TcpSocket> {
    let (_, info) = attributes(reply.get(72..)?).find(|(kind, _)| *kind == INET_DIAG_INFO)?;
    let address = |port_at, ip_at| {
        let ip = match i32::from(reply[0]) {
            libc::AF_INET => IpAddr::from(bytes_at::<4>(reply, ip_at)),
            _ => IpAddr::from(bytes_at::<16>(reply, ip_at)).to_canonical(),
        };
        SocketAddr::new(ip, u16::from_be_bytes(bytes_at(reply, port_at)))
    };
    Some(TcpSocket {
        id: TcpId(reply[0], bytes_at(reply, 4)),
        state: reply[1],
        local: address(4, 8),
        remote: address(6, 24),
        unread_bytes: u32_at(reply, 56),
        inode: u32_at(reply, 68).into(),
        traffic: Traffic {
            retransmits: bytes_at::<1>(info, 2)[0],
            unacked_segments: u32_at(info, 24),
            since_sent_ms: u32_at(info, 44),
            since_received_ms: u32_at(info, 52),
            unsent_bytes: u32_at(info, 144),
            segments_received: u32_at(info, 152),
            segments_sent: u32_at(info, 156),
        },
    })
}

fn attributes(mut rest: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let length = usize::from(u16::from_ne_bytes(bytes_at(rest, 0)));
        let attribute = (u16::from_ne_bytes(bytes_at(rest, 2)), rest.get(4..length)?);
        rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some(attribute)
    })
}

/// Zeroes past the end, since an older kernel sends shorter structures.
fn bytes_at<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    let field = bytes.get(at..).and_then(<[u8]>::first_chunk);
    field.copied().unwrap_or([0; N])
}

fn u32_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_ne_bytes(bytes_at(bytes, at))
}
