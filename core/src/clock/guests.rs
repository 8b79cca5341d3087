//! Threads that were waiting before a clock came, and that may be handed work while it lasts.

use super::observe::InterpreterLock;
use super::scheduler::Scheduler;

impl Scheduler {
    /// Puts on the clock those of `threads`, given by kernel id and name, that are asleep or soon
    /// will be. Busy ones are left out, as all are where the kernel cannot be asked.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn adopt_waiting_threads(&self, threads: Vec<(i32, String)>, lock: InterpreterLock) {
        #[cfg(target_os = "linux")]
        {
            let mut waiting = Vec::new();
            lock(&mut || {
                waiting = threads
                    .iter()
                    .filter(|(tid, _)| comes_to_rest(*tid))
                    .collect()
            });
            let mut state = self.lock();
            for (tid, name) in waiting {
                if state
                    .roster
                    .threads
                    .iter()
                    .all(|known| known.thread.tid() != *tid)
                {
                    state
                        .roster
                        .enter(&super::threads::Thread::guest(*tid, name.clone()));
                }
            }
            state.activity += 1;
        }
    }
}

#[cfg(target_os = "linux")]
fn comes_to_rest(tid: i32) -> bool {
    use crate::os::{self, procfs::thread_cpu_ns};
    /// A thread on its way back to a wait needs less processor time than this.
    const MOST_CPU_NS: i64 = 5_000_000;
    const MOST_REAL_NS: i64 = 1_000_000_000;
    let (start_cpu_ns, start_ns) = (thread_cpu_ns(tid), os::real_ns());
    let mut sleeper = crate::census::Sleeper::new(tid);
    loop {
        let cpu_ns = thread_cpu_ns(tid);
        if sleeper.is_asleep() && !sleeper.queues_for_a_lock() && cpu_ns == thread_cpu_ns(tid) {
            return true;
        }
        let waited_ns = os::real_ns() - start_ns;
        let used_ns = cpu_ns.zip(start_cpu_ns).map(|(now, start)| now - start);
        if used_ns.is_none_or(|used_ns| used_ns >= MOST_CPU_NS) || waited_ns >= MOST_REAL_NS {
            return false;
        }
        os::sleep(crate::driver::pause(waited_ns));
    }
}
