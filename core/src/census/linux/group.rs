//! Threads that share one processor-time clock: a whole process, or one thread of our own.

use std::collections::HashMap;

use super::descriptors::Descriptors;
use super::thread::{State, Thread};
use crate::os::procfs::{self, ProcFile};

#[derive(Debug)]
pub struct Group {
    pub pid: i32,
    pub threads: Vec<Thread>,
    /// `None` for a single thread of this process.
    tasks: Option<ProcFile>,
    cpu_ns: Option<i64>,
    /// It has run since its threads were last all seen asleep.
    pub has_run: bool,
    pub descriptors: Descriptors,
}

/// What examining a group showed.
pub enum Verdict {
    Asleep,
    /// Its set of threads changed, so the look must start again.
    Changed,
    Gone,
    Awake {
        tid: i32,
        state: State,
    },
}

impl Group {
    pub fn process(pid: i32) -> Self {
        let tasks = Some(ProcFile::new(format!("/proc/{pid}/task")));
        Self {
            tasks,
            ..Self::thread(pid, pid)
        }
    }

    pub fn thread(pid: i32, tid: i32) -> Self {
        Self {
            pid,
            threads: vec![Thread::new(pid, tid)],
            tasks: None,
            cpu_ns: None,
            has_run: true,
            descriptors: Descriptors::new(pid),
        }
    }

    /// Reads the clock, and says whether the group has run or ended since the last reading.
    pub fn read_clock(&mut self) -> bool {
        let cpu_ns = match self.tasks {
            Some(_) => procfs::process_cpu_ns(self.pid),
            None => procfs::thread_cpu_ns(self.threads[0].tid),
        };
        let moved = std::mem::replace(&mut self.cpu_ns, cpu_ns) != cpu_ns;
        self.has_run |= moved;
        self.descriptors.are_stale |= moved;
        moved
    }

    /// Looks at each thread, passing over the running ones that `excuses` names, and adds the
    /// children of those that have run to `children`.
    pub fn examine(&mut self, excuses: impl Fn(i32) -> bool, children: &mut Vec<i32>) -> Verdict {
        if self.cpu_ns.is_none() {
            return Verdict::Gone;
        }
        let known = self.threads.len();
        let mut excused = false;
        for index in 0..known {
            let thread = &mut self.threads[index];
            let tid = thread.tid;
            match thread.examine(self.has_run) {
                State::Asleep => {}
                State::Gone => return self.list_threads(),
                State::Running if excuses(tid) => excused = true,
                state => {
                    // It is the likeliest to be awake at the next look too.
                    self.threads.swap(0, index);
                    return Verdict::Awake { tid, state };
                }
            }
            if std::mem::take(&mut thread.is_fresh) && self.tasks.is_some() {
                children.extend(thread.children());
            }
        }
        if let Some(tasks) = self.tasks.as_mut().filter(|_| self.has_run) {
            match tasks.count_subdirectories() {
                Some(1) if known == 1 && self.threads[0].has_ended => return Verdict::Gone,
                Some(count) if count == known => {}
                _ => return self.list_threads(),
            }
        }
        self.has_run = excused;
        Verdict::Asleep
    }

    fn list_threads(&mut self) -> Verdict {
        let tids = self.tasks.as_mut().and_then(|tasks| tasks.entries().ok());
        let Some(tids) = tids.filter(|tids| !tids.is_empty()) else {
            // One that is there but cannot be read, for want of descriptors, must not be passed over.
            self.read_clock();
            let (tid, state) = (self.threads[0].tid, State::Unreadable);
            return self
                .cpu_ns
                .map_or(Verdict::Gone, |_| Verdict::Awake { tid, state });
        };
        let mut known: HashMap<i32, Thread> = self.threads.drain(..).map(|t| (t.tid, t)).collect();
        known.retain(|_, thread| !thread.is_gone());
        let thread = |tid| {
            known
                .remove(&tid)
                .unwrap_or_else(|| Thread::new(self.pid, tid))
        };
        self.threads = tids.into_iter().map(thread).collect();
        self.has_run = true;
        Verdict::Changed
    }
}
