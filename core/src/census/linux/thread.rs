//! One thread as the kernel sees it: running, or asleep in which call.

use once_cell::sync::Lazy;
use rustix::io::Errno;

use super::real_waits::TimedCall;
use crate::os::procfs::{self, ProcFile, Stat, number, words};
use crate::os::real_ns;

/// Parts of the names of kernel functions in which a thread waits for the program, not for a disk.
const PLAIN_WAITS: [&str; 4] = ["futex", "poll", "select", "nanosleep"];

/// The system calls whose arguments matter to the census.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Read {
        fd: i32,
    },
    /// A `poll` of one descriptor, which is how libraries put a timeout on a read.
    PollOne {
        address: u64,
    },
    Write {
        fd: i32,
    },
    /// `None` is any child.
    WaitForChild {
        pid: Option<i32>,
    },
    Sleep {
        timespec: u64,
    },
    TimedFutex {
        timespec: u64,
    },
    UntimedFutex,
    Other,
}

impl Call {
    /// Reads a `syscall` file: the call's number, then its arguments in hexadecimal.
    fn parse(text: &[u8]) -> Option<(Self, Option<TimedCall>)> {
        let mut fields = words(text);
        let call: libc::c_long = number(fields.next()?)?;
        let mut arguments = [0; 5];
        for argument in &mut arguments {
            let digits = std::str::from_utf8(fields.next()?.get(2..)?).ok()?;
            *argument = u64::from_str_radix(digits, 16).ok()?;
        }
        let [first, second, third, fourth, _] = arguments;
        let child = |pid: u64| Some(pid as i32).filter(|&pid| pid > 0);
        let timed = TimedCall::of(call, &arguments);
        let call = match call {
            libc::SYS_read | libc::SYS_readv | libc::SYS_recvfrom | libc::SYS_recvmsg => {
                Self::Read { fd: first as i32 }
            }
            libc::SYS_write | libc::SYS_writev | libc::SYS_sendto | libc::SYS_sendmsg => {
                Self::Write { fd: first as i32 }
            }
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll if second == 1 => Self::PollOne { address: first },
            libc::SYS_ppoll if second == 1 => Self::PollOne { address: first },
            libc::SYS_wait4 => Self::WaitForChild { pid: child(first) },
            libc::SYS_waitid => Self::WaitForChild {
                pid: child(second).filter(|_| first == u64::from(libc::P_PID)),
            },
            libc::SYS_nanosleep => Self::Sleep { timespec: first },
            libc::SYS_clock_nanosleep => Self::Sleep { timespec: third },
            libc::SYS_futex if fourth != 0 => Self::TimedFutex { timespec: fourth },
            libc::SYS_futex => Self::UntimedFutex,
            _ => Self::Other,
        };
        Some((call, timed))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// On a processor, waiting for one, or waiting for a disk.
    Running,
    Stopped,
    Debugged,
    Asleep,
    Unreadable,
    Gone,
}

#[derive(Debug)]
pub struct Thread {
    pub pid: i32,
    pub tid: i32,
    state: State,
    /// What it sleeps in. The census sets this to `Other` once it knows that it does not matter.
    pub call: Call,
    /// The same call, if it has a timeout, until the census has looked at that.
    pub timed_call: Option<TimedCall>,
    /// The real time at which it was first seen in that call.
    pub since_ns: i64,
    /// Set each time that the thread is seen asleep after running.
    pub is_fresh: bool,
    /// It is a main thread that has exited, and lingers for its process.
    pub has_ended: bool,
    is_napping: bool,
    /// How long its naps have held time since it was seen in any other call.
    napped_ns: i128,
    turns: Option<u64>,
    /// `None` where the kernel will not show us the calls.
    syscall: Option<ProcFile>,
    schedstat: ProcFile,
    stat: ProcFile,
    wchan: ProcFile,
    children: ProcFile,
}

impl Thread {
    pub fn new(pid: i32, tid: i32) -> Self {
        let file = |name| ProcFile::of_thread(pid, tid, name);
        Self {
            pid,
            tid,
            state: State::Running,
            call: Call::Other,
            timed_call: None,
            since_ns: 0,
            is_fresh: false,
            has_ended: false,
            is_napping: false,
            napped_ns: 0,
            turns: None,
            syscall: Some(file("syscall")),
            schedstat: file("schedstat"),
            stat: file("stat"),
            wchan: file("wchan"),
            children: file("children"),
        }
    }

    pub fn examine(&mut self, may_have_run: bool) -> State {
        let mut unchanged = self.state == State::Asleep;
        if may_have_run {
            let turns = self.count_turns();
            unchanged &= turns.is_some() && turns == self.turns;
            self.turns = turns;
        }
        if unchanged && self.wait_channel(|_| true) {
            return State::Asleep;
        }
        // Reading `syscall` also finishes taking a thread off its queue, which `wchan` needs.
        let mut call = self.read_call();
        let is_a_plain_wait = |name: &str| PLAIN_WAITS.iter().any(|part| name.contains(part));
        self.state = match call {
            None => State::Running,
            Some(_) if self.wait_channel(is_a_plain_wait) => State::Asleep,
            // `stat` says "asleep" a moment before the thread leaves its processor, which `syscall`
            // waits for. `syscall` still shows the call of a thread whose wake-up is on its way to
            // another processor, which `stat` calls running. So both are read, in this order.
            Some(_) => match self.read_state() {
                State::Asleep => {
                    call = self.read_call();
                    call.map_or(State::Running, |_| State::Asleep)
                }
                state => state,
            },
        };
        if let (State::Asleep, Some(call), false) = (self.state, call, unchanged) {
            (self.call, self.timed_call) = call;
            (self.since_ns, self.is_fresh) = (real_ns(), true);
            self.is_napping = false;
            if !matches!(self.call, Call::Sleep { .. }) {
                self.napped_ns = 0;
            }
        }
        self.state
    }

    fn read_state(&mut self) -> State {
        let state = Stat::read(&mut self.stat).map(|stat| stat.state);
        self.has_ended = state == Some(b'Z');
        match state {
            Some(b'S' | b'Z') => State::Asleep,
            Some(b'T') => State::Stopped,
            Some(b't') => State::Debugged,
            Some(b'X') | None => State::Gone,
            Some(_) => State::Running,
        }
    }

    /// `None` if the thread is running.
    fn read_call(&mut self) -> Option<(Call, Option<TimedCall>)> {
        let mut buffer = [0; 256];
        let call = match self.syscall.as_mut().map(|file| file.read(&mut buffer)) {
            Some(Ok(text)) if text.starts_with(b"running") => return None,
            Some(Ok(text)) => Call::parse(text),
            Some(Err(Errno::PERM | Errno::ACCESS)) => {
                self.syscall = None;
                None
            }
            _ => None,
        };
        Some(call.unwrap_or((Call::Other, None)))
    }

    /// Whether the thread is blocked in a kernel function that `accepts` takes. This costs a third
    /// of `stat`. Since Linux 5.16 `wchan` names a function only for a thread that is not running,
    /// queued or being woken; its "0" proves nothing.
    fn wait_channel(&mut self, accepts: impl Fn(&str) -> bool) -> bool {
        static IS_EXACT: Lazy<bool> = Lazy::new(|| procfs::kernel_version() >= Some((5, 16)));
        let mut buffer = [0; 64];
        let name = IS_EXACT.then(|| std::str::from_utf8(self.wchan.read(&mut buffer).ok()?).ok());
        name.flatten()
            .is_some_and(|name| name.len() > 1 && accepts(name))
    }

    /// Whether it has had no turn since it was examined.
    pub fn has_slept_on(&mut self) -> bool {
        self.count_turns() == self.turns
    }

    pub fn is_gone(&self) -> bool {
        self.state == State::Gone
    }

    /// How many times the thread has been given a processor.
    fn count_turns(&mut self) -> Option<u64> {
        let mut buffer = [0; 96];
        number(words(self.schedstat.read(&mut buffer).ok()?).nth(2)?).filter(|&turns| turns > 0)
    }

    pub fn children(&mut self) -> Vec<i32> {
        words(&self.children.read_all().unwrap_or_default())
            .filter_map(number)
            .collect()
    }

    fn read_timespec_ns(&self, address: u64) -> Option<i128> {
        let bytes = procfs::peek::<16>(self.pid, address)?;
        let field =
            |at: usize| i128::from(i64::from_ne_bytes(std::array::from_fn(|i| bytes[at + i])));
        Some(field(0) * 1_000_000_000 + field(8))
    }

    /// Whether it is in a brief real sleep that is part of its work. Abseil, inside V8, takes those
    /// on its way to a lock and to measure the processor. A thread that goes on taking them is
    /// polling, and counts as asleep.
    pub fn naps(&mut self) -> bool {
        const LONGEST_NAP_NS: i128 = 128_000_000;
        const LEAST_CHARGE_NS: i128 = 1_000_000;
        const ALLOWANCE_NS: i128 = 400_000_000;
        let Call::Sleep { timespec } = self.call else {
            return false;
        };
        if self.is_napping || self.napped_ns >= ALLOWANCE_NS {
            return self.is_napping;
        }
        let nap_ns = self
            .read_timespec_ns(timespec)
            .filter(|nap_ns| (0..=LONGEST_NAP_NS).contains(nap_ns));
        // tickline's own threads sleep between their rounds.
        let nap_ns = nap_ns.filter(|&nap_ns| !crate::os::is_own_timeout(nap_ns as i64));
        // If it has run since, the length that was read may be anything.
        self.is_napping = nap_ns.is_some() || !self.has_slept_on();
        if self.is_napping {
            self.napped_ns += nap_ns.unwrap_or(0).max(LEAST_CHARGE_NS);
        }
        self.is_napping
    }

    /// Whether it sleeps for a few milliseconds at most, as a thread queueing for CPython's
    /// interpreter lock does.
    pub fn queues_for_a_lock(&self) -> bool {
        const LONGEST_TURN_NS: i128 = 20_000_000;
        let Call::TimedFutex { timespec } = self.call else {
            return false;
        };
        self.read_timespec_ns(timespec).is_some_and(|end_ns| {
            [real_ns(), crate::os::real_date_ns()]
                .iter()
                .any(|&now_ns| (end_ns - i128::from(now_ns)).abs() < LONGEST_TURN_NS)
        })
    }
}

/// The children of every thread of `pid`.
pub fn children_of(pid: i32) -> Vec<i32> {
    let threads = ProcFile::new(format!("/proc/{pid}/task"))
        .entries()
        .unwrap_or_default();
    threads
        .into_iter()
        .flat_map(|tid| Thread::new(pid, tid).children())
        .collect()
}

/// Tells whether one thread of this process is asleep in the kernel.
#[derive(Debug)]
pub struct Sleeper(Thread);

impl Sleeper {
    pub fn new(tid: i32) -> Self {
        Self(Thread::new(std::process::id() as i32, tid))
    }

    pub fn is_asleep(&mut self) -> bool {
        self.0.examine(false) == State::Asleep
    }

    /// Whether the sleep that it was last seen in is a wait for a lock or a condition.
    pub fn waits_for_a_lock(&self) -> bool {
        matches!(self.0.call, Call::TimedFutex { .. } | Call::UntimedFutex)
    }

    /// Whether the sleep that it was last seen in is a brief one, for an interpreter lock.
    pub fn queues_for_a_lock(&self) -> bool {
        self.0.queues_for_a_lock()
    }
}
