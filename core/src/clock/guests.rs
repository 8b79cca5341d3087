//! Threads that have not waited on a clock themselves, but may be handed its work.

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
            self.enter_guests(waiting.into_iter().cloned());
        }
    }

    /// Puts on the clock the pool that the calling thread is part of, which is known by its name.
    /// Members take that name only once they have started, so it waits briefly for `size` of them.
    #[cfg(all(feature = "tokio", target_os = "linux"))]
    pub(crate) fn enter_pool(&self, size: usize) {
        use crate::os::procfs::{ProcFile, thread_name};
        use crate::os::{self, real_ns};
        const PATIENCE_NS: i64 = 200_000_000;
        let (pid, start_ns) = (std::process::id() as i32, real_ns());
        let name = thread_name(pid, os::thread_id());
        loop {
            let mut tids = ProcFile::new("/proc/self/task".into())
                .entries()
                .unwrap_or_default();
            tids.retain(|&tid| thread_name(pid, tid) == name);
            if tids.len() >= size || real_ns() - start_ns > PATIENCE_NS {
                return self.enter_guests(tids.into_iter().map(|tid| (tid, name.clone())));
            }
            os::sleep(crate::driver::pause(real_ns() - start_ns));
        }
    }

    #[cfg(target_os = "linux")]
    fn enter_guests(&self, threads: impl Iterator<Item = (i32, String)>) {
        let mut state = self.lock();
        let mut known: std::collections::BTreeSet<_> =
            (state.roster.iter().map(|known| known.thread.tid())).collect();
        for (tid, name) in threads.filter(|(tid, _)| known.insert(*tid)) {
            let guest = super::threads::Thread::guest(tid, name);
            state.roster.enter(&guest);
        }
        state.activity += 1;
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
