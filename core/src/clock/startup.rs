//! Whether a child that is not on the timeline has finished starting.
//!
//! A program that starts a server and then sleeps, or tries its port until a deadline, is waiting
//! for that child, though nothing says so. A child has started once it and its descendants rest.

/// A process that is off its processor only for this long is still at work.
#[cfg(target_os = "linux")]
const LEAST_REST_NS: i64 = 2_000_000;

#[derive(Debug)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) struct Startup {
    pid: i32,
    /// The processor time used when they were found asleep, and the real time then.
    rest: Option<(i64, i64)>,
}

impl Startup {
    pub fn new(pid: i32) -> Self {
        Self { pid, rest: None }
    }

    #[cfg(target_os = "linux")]
    pub fn is_over(&mut self) -> bool {
        let real_ns = crate::os::real_ns();
        let is_too_soon = |(_, since_ns)| real_ns - since_ns < LEAST_REST_NS;
        if self.rest.is_some_and(is_too_soon) {
            return false;
        }
        let before = self.rest.map(|(cpu_ns, _)| cpu_ns);
        let cpu_ns = cpu_if_asleep_ns(self.pid);
        self.rest = cpu_ns.map(|cpu_ns| (cpu_ns, real_ns));
        // One that has been reaped has used none.
        cpu_ns.is_some_and(|cpu_ns| cpu_ns == 0 || before == Some(cpu_ns))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn is_over(&mut self) -> bool {
        true
    }
}

/// The processor time of `pid` and its descendants, unless one of their threads is at work.
#[cfg(target_os = "linux")]
fn cpu_if_asleep_ns(pid: i32) -> Option<i64> {
    use crate::os::procfs::{ProcFile, Stat, number, process_cpu_ns, words};
    let mut cpu_ns = process_cpu_ns(pid).unwrap_or(0);
    let threads = ProcFile::new(format!("/proc/{pid}/task")).entries();
    for tid in threads.unwrap_or_default() {
        let stat = Stat::read(&mut ProcFile::of_thread(pid, tid, "stat"));
        if stat.is_some_and(|stat| matches!(stat.state, b'R' | b'D')) {
            return None;
        }
        let children = ProcFile::of_thread(pid, tid, "children").read_all();
        for child in words(&children.unwrap_or_default()).filter_map(number) {
            cpu_ns += cpu_if_asleep_ns(child)?;
        }
    }
    Some(cpu_ns)
}
