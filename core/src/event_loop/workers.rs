//! The other threads of this process that may be working for a loop.
//!
//! For the main thread that is all of them. A worker may have siblings that run unrelated tests, so
//! it counts only the threads that were there when it started a worker of its own, which include
//! the pools that do that worker's I/O, less those that have named other ancestors.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::census::Sleeper;
use crate::os::procfs::{ProcFile, thread_cpu_ns};
use crate::os::thread_id;

/// The ancestors of each worker that has named them.
static ANCESTORS: Mutex<BTreeMap<i32, Vec<i32>>> = Mutex::new(BTreeMap::new());

#[derive(Debug)]
pub(super) struct Workers {
    tid: i32,
    /// For a worker: the threads that were there when it last started one.
    candidates: Option<Vec<i32>>,
    /// Each thread, and its processor time at the last look.
    watched: BTreeMap<i32, (Sleeper, Option<i64>)>,
}

impl Default for Workers {
    fn default() -> Self {
        Self {
            tid: thread_id(),
            candidates: None,
            watched: BTreeMap::new(),
        }
    }
}

fn list_threads() -> Vec<i32> {
    let mut directory = ProcFile::new("/proc/self/task".into());
    directory.entries().unwrap_or_default()
}

impl Workers {
    pub fn begin_as_worker(&mut self, ancestors: &[i32]) -> Vec<i32> {
        self.candidates.get_or_insert_default();
        let mut known = ANCESTORS.lock();
        let ancestors = known.entry(self.tid).or_insert_with(|| ancestors.to_vec());
        [ancestors.as_slice(), &[self.tid]].concat()
    }

    pub fn started_one(&mut self) {
        if let Some(candidates) = &mut self.candidates {
            *candidates = list_threads();
        }
    }

    pub fn are_all_ours(&self) -> bool {
        self.candidates.is_none()
    }

    fn ours(&self) -> Vec<i32> {
        let mut threads = match &self.candidates {
            None => list_threads(),
            Some(candidates) if candidates.is_empty() => Vec::new(),
            Some(candidates) => {
                let (known, main) = (ANCESTORS.lock(), std::process::id() as i32);
                let unnamed = candidates
                    .iter()
                    .filter(|&&tid| tid != main && !known.contains_key(&tid));
                let descendants = known.iter().filter(|(_, line)| line.contains(&self.tid));
                (unnamed.chain(descendants.map(|(tid, _)| tid)).copied()).collect()
            }
        };
        threads.retain(|&tid| tid != self.tid);
        threads
    }

    /// Whether any is awake, or has run since the last look and so may have sent the loop a message.
    ///
    /// Processor times are read after every thread has been seen asleep. If none has changed, nobody
    /// can have woken a thread that was already passed.
    #[cold]
    pub fn have_stirred(&mut self) -> bool {
        let threads = self.ours();
        let known = self.watched.len();
        self.watched.retain(|tid, _| threads.contains(tid));
        let mut have_stirred = self.watched.len() != known;
        for tid in threads {
            let (sleeper, cpu_ns) =
                (self.watched.entry(tid)).or_insert_with(|| (Sleeper::new(tid), None));
            // One that has ended has no time, and is not asleep.
            have_stirred = have_stirred || (cpu_ns.is_some() && !sleeper.is_asleep());
        }
        for (&tid, (_, cpu_ns)) in &mut self.watched {
            have_stirred |= std::mem::replace(cpu_ns, thread_cpu_ns(tid)) != *cpu_ns;
        }
        have_stirred
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        ANCESTORS.lock().remove(&self.tid);
    }
}
