//! One thread as the kernel sees it: running, or asleep in which call.

use once_cell::sync::Lazy;
use rustix::io::Errno;
use tickline_model::page::{Page, Wake};

use super::call::{Call, read_timespec_ns};
use super::real_waits::TimedCall;
use crate::census::Subject;
use crate::os::procfs::{self, ProcFile, Signals, Stat, number, words};
use crate::os::real_ns;

/// Parts of the names of kernel functions in which a thread waits for the program, not for a disk.
const PLAIN_WAITS: [&str; 7] = [
    "futex",
    "ep_poll",
    "do_epoll",
    "poll_schedule",
    "do_sys_poll",
    "do_select",
    "nanosleep",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// On a processor, waiting for one, or waiting for a disk.
    Running,
    Stopped,
    Debugged,
    Asleep,
    Gone,
}

/// What a thread has had of the processors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Usage {
    cpu_ns: i64,
    turns: u64,
}

#[derive(Debug)]
pub struct Thread {
    pub pid: i32,
    pub tid: i32,
    state: State,
    /// What it was last seen asleep in.
    pub call: Call,
    /// The same call, if it has a timeout, until the census has looked at that.
    pub timed_call: Option<TimedCall>,
    /// The real time at which it was first seen in that call.
    pub since_ns: i64,
    /// The arming of its slot that it was last seen to wait for, and since what real time.
    ticket: Option<(u64, i64)>,
    /// Set each time that the thread is seen asleep after running.
    pub is_fresh: bool,
    /// It is a main thread that has exited, and lingers for its process.
    pub has_ended: bool,
    is_napping: bool,
    /// How long its naps have held time since it was seen in any other call.
    napped_ns: i128,
    /// The part of that which is for the hidden sleep that it is in.
    charged_ns: i128,
    usage: Option<Usage>,
    /// Its usage when only `stat` said that it was asleep.
    usage_in_doubt: Option<Option<Usage>>,
    /// As it last fell asleep, once that has been asked.
    blocked_signals: Option<u64>,
    /// `None` where the kernel will not show us the calls.
    syscall: Option<ProcFile>,
    schedstat: ProcFile,
    stat: ProcFile,
    status: ProcFile,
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
            ticket: None,
            is_fresh: false,
            has_ended: false,
            is_napping: false,
            napped_ns: 0,
            charged_ns: 0,
            usage: None,
            usage_in_doubt: None,
            blocked_signals: None,
            syscall: Some(file("syscall")),
            schedstat: file("schedstat"),
            stat: file("stat"),
            status: file("status"),
            wchan: file("wchan").read_at_each_step(),
            children: file("children"),
        }
    }

    pub fn subject(&self) -> Subject {
        let (pid, tid) = (self.pid, self.tid);
        Subject::Thread { pid, tid }
    }

    /// False from when it is known to have run until it is examined and found asleep.
    pub fn seems_asleep(&self) -> bool {
        self.state == State::Asleep
    }

    /// False proves nothing.
    pub fn is_running(&mut self) -> bool {
        self.read_call().is_err()
    }

    pub fn is_gone(&self) -> bool {
        self.state == State::Gone
    }

    /// As [`Self::read_usage`] last found it.
    pub fn cpu_ns(&self) -> i64 {
        self.usage.map_or(0, |usage| usage.cpu_ns)
    }

    /// Finds out whether it has run, and gives the processor time that it has had since.
    pub fn read_usage(&mut self) -> i64 {
        let (before_ns, usage) = (self.cpu_ns(), self.current_usage());
        if std::mem::replace(&mut self.usage, usage) != usage || usage.is_none() {
            self.state = State::Running;
        }
        self.cpu_ns() - before_ns
    }

    fn current_usage(&mut self) -> Option<Usage> {
        let mut buffer = [0; 96];
        let mut fields = words(self.schedstat.read(&mut buffer).ok()?);
        let (cpu_ns, turns) = (number(fields.next()?)?, number(fields.nth(1)?)?);
        // A kernel that keeps no such figures gives zeroes.
        (turns > 0).then_some(Usage { cpu_ns, turns })
    }

    /// Whether it has had no turn since its usage was read.
    pub fn has_slept_on(&mut self) -> bool {
        self.current_usage() == self.usage
    }

    /// If the thread has run since it was last examined, [`Self::read_usage`] must come first for
    /// its call to be read anew.
    pub fn examine(&mut self) -> State {
        let (was_asleep, mut buffer) = (self.seems_asleep(), [0; 64]);
        if was_asleep && self.wait_channel(&mut buffer).is_some() {
            return State::Asleep;
        }
        let found = self.find_call();
        self.state = found.err().unwrap_or(State::Asleep);
        if let (Ok(call), false) = (found, was_asleep) {
            (self.call, self.timed_call) = call;
            (self.since_ns, self.is_fresh) = (real_ns(), true);
            (self.is_napping, self.charged_ns, self.blocked_signals) = (false, 0, None);
            if !matches!(self.call, Call::Sleep { .. }) {
                self.napped_ns = 0;
            }
        }
        self.state
    }

    /// The call that it sleeps in, or else its state.
    fn find_call(&mut self) -> Result<(Call, Option<TimedCall>), State> {
        self.has_ended = false;
        // Reading `syscall` also finishes taking a thread off its queue, which `wchan` needs.
        let call = self.read_call()?;
        let mut buffer = [0; 64];
        let channel = self.wait_channel(&mut buffer);
        let guessed = (Call::guess(channel.unwrap_or_default()), None);
        if channel.is_some_and(|name| PLAIN_WAITS.iter().any(|part| name.contains(part))) {
            return Ok(call.unwrap_or(guessed));
        }
        // `stat` says "asleep" a moment before the thread leaves its processor, which `syscall`
        // waits for. `syscall` still shows the call of a thread whose wake-up is on its way to
        // another processor, which `stat` calls running. So both are read, in this order.
        let state = Stat::read(&mut self.stat).map(|stat| stat.state);
        self.has_ended = state == Some(b'Z');
        match state {
            Some(b'S' | b'Z') => {}
            Some(b'T') => return Err(State::Stopped),
            Some(b't') => return Err(State::Debugged),
            Some(b'X') | None => return Err(State::Gone),
            Some(_) => return Err(State::Running),
        }
        if let Some(call) = self.read_call()? {
            return Ok(call);
        }
        // With neither of the other files to go by, it must be seen asleep twice.
        let usage = self.current_usage();
        match channel.is_some() || self.usage_in_doubt.replace(usage) == Some(usage) {
            true => Ok(guessed),
            false => Err(State::Running),
        }
    }

    /// `None` if the kernel will not say.
    fn read_call(&mut self) -> Result<Option<(Call, Option<TimedCall>)>, State> {
        let mut buffer = [0; 256];
        match self.syscall.as_mut().map(|file| file.read(&mut buffer)) {
            Some(Ok(text)) if text.starts_with(b"running") => Err(State::Running),
            Some(Ok(text)) => Ok(Some(Call::parse(text).unwrap_or((Call::Other, None)))),
            Some(Err(Errno::PERM | Errno::ACCESS)) => {
                self.syscall = None;
                Ok(None)
            }
            _ => Ok(None),
        }
    }

    /// The kernel function that the thread is blocked in. This costs half of `stat`. Since Linux
    /// 5.16 `wchan` names one only for a thread that is not running, queued or being woken; its
    /// "0" proves nothing.
    fn wait_channel<'a>(&mut self, buffer: &'a mut [u8]) -> Option<&'a str> {
        static IS_EXACT: Lazy<bool> = Lazy::new(|| procfs::kernel_version() >= Some((5, 16)));
        let name = IS_EXACT.then(|| self.wchan.read(buffer).ok())??;
        std::str::from_utf8(name).ok().filter(|name| name.len() > 1)
    }

    /// The preload wakes a wait now and then and makes its call again, which is no new wait.
    pub fn note_ticket(&mut self, ticket: Option<u64>) {
        if let Some((_, since_ns)) = self.ticket.filter(|old| Some(old.0) == ticket) {
            self.since_ns = since_ns;
        }
        self.ticket = ticket.map(|ticket| (ticket, self.since_ns));
    }

    pub fn children(&mut self) -> Vec<i32> {
        procfs::read_children(&mut self.children)
    }

    /// As they are now.
    pub fn signals(&mut self) -> Option<Signals> {
        let signals = Signals::read(&mut self.status);
        self.blocked_signals = signals.map(|signals| signals.blocked);
        signals
    }

    pub fn blocked_signals(&mut self) -> Option<u64> {
        self.blocked_signals
            .or_else(|| Some(self.signals()?.blocked))
    }

    /// Whether it is in a brief real sleep that is part of its work, such as the back-off on the
    /// way to a lock. A thread that goes on taking them is polling, and counts as asleep.
    pub fn naps(&mut self) -> bool {
        const LONGEST_NAP_NS: i128 = 128_000_000;
        const LEAST_CHARGE_NS: i128 = 1_000_000;
        const ALLOWANCE_NS: i128 = 400_000_000;
        let Call::Sleep { timespec } = self.call else {
            return false;
        };
        if timespec == 0 {
            // Its length is hidden, so it is a nap until it has lasted too long, and charged so far.
            let slept_ns = i128::from(real_ns() - self.since_ns).max(LEAST_CHARGE_NS);
            let charge_ns = slept_ns.min(LONGEST_NAP_NS);
            self.napped_ns += charge_ns - std::mem::replace(&mut self.charged_ns, charge_ns);
            return slept_ns <= LONGEST_NAP_NS && self.napped_ns < ALLOWANCE_NS;
        }
        if self.is_napping || self.napped_ns >= ALLOWANCE_NS {
            return self.is_napping;
        }
        let nap_ns = read_timespec_ns(self.tid, timespec);
        let nap_ns = nap_ns.filter(|nap_ns| (0..=LONGEST_NAP_NS).contains(nap_ns));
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
        let Call::Futex(futex) = self.call else {
            return false;
        };
        let end_ns = futex.timespec.and_then(|at| read_timespec_ns(self.tid, at));
        end_ns.is_some_and(|end_ns| {
            [real_ns(), crate::os::real_date_ns()]
                .iter()
                .any(|&now_ns| (end_ns - i128::from(now_ns)).abs() < LONGEST_TURN_NS)
        })
    }
}

/// Names the deadline that the preloaded thread `tid` waits for, if it has one.
pub fn ticket_of(tid: i32, page: &Page) -> Option<u64> {
    let slots = page.slots().iter();
    let mut own = slots.filter(|slot| slot.tid() == tid && slot.wake() != Wake::Pipe);
    own.find_map(|slot| Some(slot.armed()?.ticket))
}

/// Tells whether one thread of this process is asleep in the kernel.
#[derive(Debug)]
pub struct Sleeper(Thread);

impl Sleeper {
    pub fn new(tid: i32) -> Self {
        Self(Thread::new(std::process::id() as i32, tid))
    }

    pub fn is_asleep(&mut self) -> bool {
        self.0.examine() == State::Asleep
    }

    /// The epoll descriptor that it is blocked on at this moment.
    pub fn epoll(&mut self) -> Option<i32> {
        match self.0.read_call() {
            Ok(Some((Call::Epoll { fd }, _))) => Some(fd),
            _ => None,
        }
    }

    /// Whether the sleep that it was last seen in is a wait for a lock or a condition.
    pub fn waits_for_a_lock(&self) -> bool {
        matches!(self.0.call, Call::Futex(_))
    }

    /// Whether the sleep that it was last seen in is a brief one, for an interpreter lock.
    pub fn queues_for_a_lock(&self) -> bool {
        self.0.queues_for_a_lock()
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    /// Runs `script` with its calls hidden, as Yama would, until it is seen in the call `expected`.
    fn see_hidden(script: &str, expected: Call, check: impl FnOnce(&mut Thread)) {
        if procfs::kernel_version() < Some((5, 16)) {
            return;
        }
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).stdin(Stdio::piped());
        let mut shell = shell.spawn().unwrap();
        let mut thread = Thread::new(shell.id() as i32, shell.id() as i32);
        thread.syscall = None;
        let end_ns = real_ns() + 20_000_000_000;
        while thread.find_call().map(|found| found.0) != Ok(expected) && real_ns() < end_ns {
            std::thread::yield_now();
        }
        thread.examine();
        shell.kill().and_then(|()| shell.wait()).unwrap();
        assert_eq!(thread.call, expected);
        check(&mut thread);
    }

    #[test]
    fn a_hidden_wait_for_a_child_is_seen() {
        see_hidden("cat; :", Call::WaitForChild { pid: None }, |_| {});
    }

    #[test]
    fn a_hidden_sleep_is_a_nap_until_it_has_lasted_too_long() {
        see_hidden("exec sleep 600", Call::Sleep { timespec: 0 }, |thread| {
            thread.since_ns = i64::MAX;
            assert!(thread.naps());
            thread.since_ns = real_ns() - 129_000_000;
            assert!(!thread.naps());
        });
    }
}
