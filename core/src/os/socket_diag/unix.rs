//! Unix sockets.

use super::{ESTABLISHED, LISTENING, SocketDiag, attributes, bytes_at, u32_at};

const UNIX_DIAG_NAME: u16 = 0;
const UNIX_DIAG_PEER: u16 = 2;
const UNIX_DIAG_ICONS: u16 = 3;
const UNIX_DIAG_RQLEN: u16 = 4;
const UNIX_DIAG_SHUTDOWN: u16 = 6;
const SHOW_NAME_PEER_AND_QUEUES: u32 = 0x01 | 0x04 | 0x10;
const SHOW_PENDING_CONNECTIONS: u32 = 0x08;
const RCV_SHUTDOWN: u8 = 1;
const MESSAGE_LENGTH: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
pub struct UnixSocket {
    is_datagram: bool,
    state: u8,
    /// 0 until the connection is accepted, and once the other end has closed.
    pub peer_inode: u64,
    /// True of a server's end of a connection.
    pub is_named: bool,
    /// Something that it sent has yet to be read.
    pub has_sent_unread: bool,
    /// Nothing more can arrive.
    pub is_shut: bool,
}

impl UnixSocket {
    pub fn is_connection(&self) -> bool {
        !self.is_datagram && self.state == ESTABLISHED
    }

    pub fn may_yet_connect(&self) -> bool {
        !self.is_datagram && ![ESTABLISHED, LISTENING].contains(&self.state)
    }
}

impl SocketDiag {
    pub fn unix(&mut self, inode: u64) -> Option<UnixSocket> {
        let mut found = None;
        let request = request(u32::MAX, inode, SHOW_NAME_PEER_AND_QUEUES);
        self.ask(&request, 0, |reply| {
            let [_, kind, state] = bytes_at(reply, 0);
            let socket = found.insert(UnixSocket {
                is_datagram: i32::from(kind) == libc::SOCK_DGRAM,
                state,
                ..UnixSocket::default()
            });
            for (kind, value) in attributes(reply, MESSAGE_LENGTH) {
                match kind {
                    UNIX_DIAG_NAME => socket.is_named = true,
                    UNIX_DIAG_PEER => socket.peer_inode = u32_at(value, 0).into(),
                    UNIX_DIAG_RQLEN => socket.has_sent_unread = u32_at(value, 4) > 0,
                    UNIX_DIAG_SHUTDOWN => {
                        socket.is_shut = bytes_at::<1>(value, 0)[0] & RCV_SHUTDOWN != 0
                    }
                    _ => {}
                }
            }
        });
        found
    }

    /// The inodes of the listeners whose backlogs have no room.
    pub fn full_unix_listeners(&mut self) -> Vec<u64> {
        let mut found = Vec::new();
        let request = request(1 << LISTENING, 0, SHOW_NAME_PEER_AND_QUEUES);
        self.ask(&request, libc::NLM_F_DUMP, |reply| {
            let mut queues = attributes(reply, MESSAGE_LENGTH).filter(|it| it.0 == UNIX_DIAG_RQLEN);
            if queues.any(|(_, lengths)| u32_at(lengths, 0) > u32_at(lengths, 4)) {
                found.push(u32_at(reply, 4).into());
            }
        });
        found
    }

    /// The inode of the listener that has yet to accept the connection `inode`.
    pub fn unix_listener(&mut self, inode: u64) -> Option<u64> {
        let mut found = None;
        let request = request(1 << LISTENING, 0, SHOW_PENDING_CONNECTIONS);
        self.ask(&request, libc::NLM_F_DUMP, |reply| {
            let lists = attributes(reply, MESSAGE_LENGTH).filter(|list| list.0 == UNIX_DIAG_ICONS);
            let mut pending = lists.flat_map(|(_, inodes)| inodes.chunks(4));
            if pending.any(|client| u64::from(u32_at(client, 0)) == inode) {
                found = Some(u32_at(reply, 4).into());
            }
        });
        found
    }
}

fn request(states: u32, inode: u64, shown: u32) -> Vec<u8> {
    let no_cookie = u32::MAX;
    let fields = [0, states, inode as u32, shown, no_cookie, no_cookie];
    let mut request = fields.map(u32::to_ne_bytes).concat();
    request[0] = libc::AF_UNIX as u8;
    request
}
