//! Whether a runtime that is not ours has a blocking task running. Stable tokio does not say, so
//! its threads are known by their name. Those of other runtimes in the process count too.

use std::collections::BTreeMap;

use crate::census::Sleeper;
use crate::os::procfs::{self, ProcFile};

/// What `tokio-rt-worker` and the older `tokio-runtime-worker` start with.
const NAME: &str = "tokio-r";
/// A thread has its creator's name at first, and sets its own within this much processor time.
const NAMING_NS: i64 = 1_000_000;

enum Thread {
    Unnamed(Sleeper),
    Tokio(Sleeper),
    Other,
}

pub struct BlockingPool {
    executor: i32,
    listing: ProcFile,
    threads: BTreeMap<i32, Thread>,
}

impl BlockingPool {
    /// `executor` is the thread that runs the runtime's tasks.
    pub fn new(executor: i32) -> Self {
        Self {
            executor,
            listing: ProcFile::new("/proc/self/task".into()),
            threads: BTreeMap::from([(executor, Thread::Other)]),
        }
    }

    pub fn is_running(&mut self) -> bool {
        let mut tids = self.listing.entries().unwrap_or_default();
        tids.sort_unstable();
        self.threads
            .retain(|tid, _| tids.binary_search(tid).is_ok());
        tids.into_iter().any(|tid| {
            let thread = match self.threads.remove(&tid) {
                None => self.identify(tid, Sleeper::new(tid)),
                Some(Thread::Unnamed(sleeper)) => self.identify(tid, sleeper),
                Some(known) => known,
            };
            match self.threads.entry(tid).or_insert(thread) {
                Thread::Unnamed(sleeper) | Thread::Tokio(sleeper) => !sleeper.is_asleep(),
                Thread::Other => false,
            }
        })
    }

    fn identify(&self, tid: i32, sleeper: Sleeper) -> Thread {
        let name_of = |tid| procfs::thread_name(std::process::id() as i32, tid);
        let is_new = procfs::thread_cpu_ns(tid).is_some_and(|used_ns| used_ns < NAMING_NS);
        match name_of(tid) {
            name if name.starts_with(NAME) => Thread::Tokio(sleeper),
            name if is_new && name == name_of(self.executor) => Thread::Unnamed(sleeper),
            _ => Thread::Other,
        }
    }
}
