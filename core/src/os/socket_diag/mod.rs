//! Asks the kernel about sockets of any process, through `sock_diag(7)`. It needs no privilege.

mod inet;
mod unix;

use std::os::fd::OwnedFd;

pub use inet::{InetId, InetSocket, Traffic};
use rustix::io::Result;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};
pub use unix::UnixSocket;

use super::procfs::noting_shortage;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const HEADER_LENGTH: usize = 16;
/// The most that the kernel puts in one datagram of a dump.
const LONGEST_REPLY: usize = 32 * 1024;
/// Sockets of every family use TCP's numbers for their states.
const ESTABLISHED: u8 = 1;
const LISTENING: u8 = 10;

/// It opens its socket when it is first asked. If it cannot, it finds nothing.
#[derive(Debug, Default)]
pub struct SocketDiag {
    socket: Option<OwnedFd>,
    buffer: Vec<u8>,
}

impl SocketDiag {
    /// Gives `each` the body of every reply. An error from the kernel is no reply.
    fn ask(&mut self, body: &[u8], flags: i32, each: impl FnMut(&[u8])) {
        if noting_shortage(self.try_ask(body, flags, each)).is_err() {
            // What is left of its replies must not be taken for those to the next request.
            self.socket = None;
        }
    }

    fn try_ask(&mut self, body: &[u8], flags: i32, mut each: impl FnMut(&[u8])) -> Result<()> {
        let socket = match &mut self.socket {
            Some(socket) => socket,
            none => none.insert(rustix::net::socket_with(
                AddressFamily::NETLINK,
                SocketType::DGRAM,
                SocketFlags::CLOEXEC,
                Some(netlink::SOCK_DIAG),
            )?),
        };
        self.buffer.resize(LONGEST_REPLY, 0);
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
        rustix::net::send(&*socket, &message.concat(), SendFlags::empty())?;
        loop {
            // The kernel answers inside `send` and `recv`, so there is never anything to wait for.
            let (length, _) =
                rustix::net::recv(&*socket, &mut self.buffer[..], RecvFlags::DONTWAIT)?;
            let mut rest = &self.buffer[..length];
            while let Some(reply) = rest.get(HEADER_LENGTH..u32_at(rest, 0) as usize) {
                if u16::from_ne_bytes(bytes_at(rest, 4)) != SOCK_DIAG_BY_FAMILY {
                    return Ok(());
                }
                each(reply);
                rest = rest
                    .get((HEADER_LENGTH + reply.len()).next_multiple_of(4)..)
                    .unwrap_or_default();
            }
            if flags == 0 {
                return Ok(());
            }
        }
    }
}

/// The attributes that follow a reply's first `skipped` bytes.
fn attributes(reply: &[u8], skipped: usize) -> impl Iterator<Item = (u16, &[u8])> {
    let mut rest = reply.get(skipped..).unwrap_or_default();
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
