//! Finds the timed waits that a preloaded process has made without libc, which stay real.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;

use tickline_model::page::{Page, Wake};

use super::call::read_timespec_ns;
use super::thread::Thread;
use crate::census::RealWait;
use crate::os;

/// A blocked system call that has a timeout.
#[derive(Clone, Copy, Debug)]
pub struct TimedCall {
    name: &'static str,
    /// The timeout's address, unless it is a number of milliseconds.
    timespec: Option<u64>,
}

impl TimedCall {
    pub fn of(call: libc::c_long, arguments: &[u64; 5]) -> Option<Self> {
        let by_address = |name, index: usize| {
            let timespec = Some(arguments[index]);
            (arguments[index] != 0).then_some(Self { name, timespec })
        };
        let in_ms = |name, index: usize| {
            let timespec = None;
            (arguments[index] as i32 > 0).then_some(Self { name, timespec })
        };
        match call {
            libc::SYS_nanosleep => by_address("nanosleep", 0),
            libc::SYS_clock_nanosleep => by_address("clock_nanosleep", 2),
            libc::SYS_futex => by_address("futex", 3),
            libc::SYS_futex_waitv => by_address("futex_waitv", 3),
            libc::SYS_ppoll => by_address("ppoll", 2),
            libc::SYS_pselect6 => by_address("pselect6", 4),
            libc::SYS_epoll_pwait => in_ms("epoll_pwait", 3),
            libc::SYS_epoll_pwait2 => by_address("epoll_pwait2", 3),
            libc::SYS_rt_sigtimedwait => by_address("sigtimedwait", 2),
            libc::SYS_semtimedop => by_address("semtimedop", 3),
            libc::SYS_mq_timedsend => by_address("mq_timedsend", 4),
            libc::SYS_mq_timedreceive => by_address("mq_timedreceive", 4),
            libc::SYS_io_getevents => by_address("io_getevents", 4),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll => in_ms("poll", 2),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_select => by_address("select", 4),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_epoll_wait => in_ms("epoll_wait", 3),
            _ => None,
        }
    }
}

#[derive(Debug, Default)]
pub struct RealWaits {
    /// Each is told once for a process and a call.
    seen: HashSet<(i32, &'static str)>,
    pub untold: Vec<RealWait>,
}

impl RealWaits {
    /// Looks at the call that `thread` has gone to sleep in since it was last asked.
    pub fn note(&mut self, thread: &mut Thread, page: &Page) {
        let Some(call) = thread.timed_call.take() else {
            return;
        };
        let (pid, tid) = (thread.pid, thread.tid);
        let is_the_preloads = || {
            let mut slots = page.slots().iter();
            slots.any(|slot| slot.tid() == tid && slot.pid() == pid && slot.wake() != Wake::Pipe)
        };
        let is_preloaded = || {
            let mut members = page.members().iter();
            members.any(|member| member.pid() == pid && member.preloaded.load(SeqCst) != 0)
        };
        let is_a_linked_copys = || {
            let timeout_ns = call.timespec.and_then(|at| read_timespec_ns(tid, at));
            timeout_ns.is_some_and(|timeout_ns| os::is_own_timeout((timeout_ns % 1000) as i64))
        };
        let is_news = !is_the_preloads()
            && !self.seen.contains(&(pid, call.name))
            && is_preloaded()
            && !is_a_linked_copys();
        // If it has woken since, it may have given back the slot that it had.
        if is_news && thread.has_slept_on() {
            self.seen.insert((pid, call.name));
            let call = call.name;
            self.untold.push(RealWait { pid, tid, call });
        }
    }
}
