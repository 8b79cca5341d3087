//! The system call that a thread sleeps in.

use super::real_waits::TimedCall;
use crate::os::procfs::{self, hexadecimal, number, words};

/// The calls whose arguments matter to the census.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Read {
        fd: i32,
    },
    Write {
        fd: i32,
    },
    Connect {
        fd: i32,
    },
    /// With one descriptor, this is how libraries put a timeout on a read.
    Poll {
        address: u64,
        count: usize,
    },
    /// The address is that of the set to read from.
    Select {
        address: u64,
        count: usize,
    },
    Epoll {
        fd: i32,
    },
    /// `None` is any child.
    WaitForChild {
        pid: Option<i32>,
    },
    /// The address is 0 where the call is hidden.
    Sleep {
        timespec: u64,
    },
    /// Only a signal ends it. Preloaded sleeps are of this kind.
    Pause,
    Futex(Futex),
    /// A wait for descriptors that cannot be listed, or a call that the kernel will not show us.
    Hidden {
        may_read_a_terminal: bool,
    },
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Futex {
    operation: i32,
    pub value: u32,
    pub timespec: Option<u64>,
}

impl Futex {
    /// Whether only threads of the same process can wake it.
    pub fn is_private(&self) -> bool {
        self.operation & libc::FUTEX_PRIVATE_FLAG != 0
    }

    /// How glibc waits for the threads that it has signalled, as in `setuid`. Conditions and
    /// semaphores use another operation.
    pub fn may_await_handlers(&self) -> bool {
        self.operation & libc::FUTEX_CMD_MASK == libc::FUTEX_WAIT && self.timespec.is_none()
    }
}

impl Call {
    /// Reads a `syscall` file: the call's number, then its arguments in hexadecimal.
    pub fn parse(text: &[u8]) -> Option<(Self, Option<TimedCall>)> {
        let mut fields = words(text);
        let call: libc::c_long = number(fields.next()?)?;
        let mut arguments = [0; 5];
        for argument in &mut arguments {
            *argument = hexadecimal(fields.next()?)?;
        }
        Some((Self::of(call, arguments), TimedCall::of(call, &arguments)))
    }

    fn of(call: libc::c_long, [first, second, third, fourth, _]: [u64; 5]) -> Self {
        // The upper half of a register that holds an `int` may be anything.
        let (fd, count) = (first as i32, |count: u64| count as u32 as usize);
        let child = |pid: u64| Some(pid as i32).filter(|&pid| pid > 0);
        let poll = Self::Poll {
            address: first,
            count: count(second),
        };
        let select = Self::Select {
            address: second,
            count: count(first),
        };
        match call {
            libc::SYS_read | libc::SYS_readv | libc::SYS_preadv2 => Self::Read { fd },
            libc::SYS_recvfrom | libc::SYS_recvmsg | libc::SYS_recvmmsg => Self::Read { fd },
            libc::SYS_write | libc::SYS_writev | libc::SYS_pwritev2 => Self::Write { fd },
            libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => Self::Write { fd },
            libc::SYS_connect => Self::Connect { fd },
            libc::SYS_ppoll if count(second) == 0 && third == 0 => Self::Pause,
            libc::SYS_ppoll => poll,
            libc::SYS_pselect6 => select,
            libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => Self::Epoll { fd },
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll => poll,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_select => select,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_epoll_wait => Self::Epoll { fd },
            // After a stop and a continuation, a timed `poll` goes on under the second number.
            libc::SYS_io_uring_enter | libc::SYS_restart_syscall => Self::Hidden {
                may_read_a_terminal: false,
            },
            libc::SYS_wait4 => Self::WaitForChild { pid: child(first) },
            libc::SYS_waitid => Self::WaitForChild {
                pid: child(second).filter(|_| first as u32 == libc::P_PID),
            },
            libc::SYS_nanosleep => Self::Sleep { timespec: first },
            libc::SYS_clock_nanosleep => Self::Sleep { timespec: third },
            libc::SYS_futex => Self::Futex(Futex {
                operation: second as i32,
                value: third as u32,
                timespec: Some(fourth).filter(|&address| address != 0),
            }),
            _ => Self::Other,
        }
    }

    /// Goes by the kernel function that the thread waits in, which Yama does not hide.
    pub fn guess(channel: &str) -> Self {
        match channel {
            "do_wait" => Self::WaitForChild { pid: None },
            _ if channel.contains("nanosleep") => Self::Sleep { timespec: 0 },
            _ if channel.contains("futex") => Self::Other,
            _ => Self::Hidden {
                may_read_a_terminal: matches!(channel, "wait_woken" | "n_tty_read"),
            },
        }
    }

    /// The descriptors that thread `tid` waits to read from, if the call itself lists them.
    pub fn awaited_descriptors(self, tid: i32) -> Vec<i32> {
        const MOST: usize = 1 << 20;
        let peek = |address, length: usize| {
            let mut bytes = vec![0; length.min(MOST)];
            procfs::peek(tid, address, &mut bytes).map_or(Vec::new(), |()| bytes)
        };
        match self {
            Self::Read { fd } | Self::Epoll { fd } => vec![fd],
            Self::Poll { address, count } => {
                let entries = peek(address, count * size_of::<libc::pollfd>());
                let awaited = |&[a, b, c, d, e, f, ..]: &[u8; 8]| {
                    let reads = i16::from_ne_bytes([e, f]) & (libc::POLLIN | libc::POLLRDNORM) != 0;
                    Some(i32::from_ne_bytes([a, b, c, d])).filter(|&fd| reads && fd >= 0)
                };
                entries.as_chunks().0.iter().filter_map(awaited).collect()
            }
            Self::Select { address, count } if address != 0 => {
                let set = peek(address, count.div_ceil(64) * 8);
                let words = set.as_chunks().0;
                let has = |fd: &usize| u64::from_ne_bytes(words[fd / 64]) >> (fd % 64) & 1 != 0;
                let all = 0..count.min(words.len() * 64);
                all.filter(has).map(|fd| fd as i32).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// The nanoseconds in a `timespec` of thread `tid`.
pub fn read_timespec_ns(tid: i32, address: u64) -> Option<i128> {
    let mut fields = [[0; 8]; 2];
    procfs::peek(tid, address, fields.as_flattened_mut())?;
    let [seconds, nanoseconds] = fields.map(|field| i128::from(i64::from_ne_bytes(field)));
    Some(seconds * 1_000_000_000 + nanoseconds)
}
