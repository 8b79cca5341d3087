//! Threads that share one processor-time clock: a whole process, or one thread of our own.
//!
//! The clock shows that some of them have run, and their own times show which. Nothing shows that
//! one has been woken and has yet to run, short of asking about that thread. So each is asked about
//! only when something could have woken it: see [`Reach`].

mod reach;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use reach::Reach;
use tickline_model::page::Page;

use super::call::Call;
use super::descriptors::Descriptors;
use super::thread::{State, Thread, ticket_of};
use crate::census::Subject;
use crate::os::procfs::{self, DescriptorTable, ProcFile};

/// How many of the threads that ran last are the first suspects when the clock has moved.
const RECENT: usize = 8;
#[derive(Debug)]
pub struct Group {
    pub pid: i32,
    pub threads: BTreeMap<i32, Thread>,
    /// `None` for a single thread of this process.
    tasks: Option<ProcFile>,
    /// A time at which the process lived, to tell a reused pid.
    seen_ns: i64,
    pub may_be_replaced: bool,
    cpu_ns: Option<i64>,
    /// The times of its threads as last read, plus that of the threads which have ended.
    explained_ns: i64,
    /// It has run, or may be about to, since a look last found everything asleep.
    pub is_astir: bool,
    /// Any of its threads may have been woken, with no word of which.
    is_all_astir: bool,
    /// Threads that have run or been announced, and whether each has been seen asleep anew since.
    suspects: BTreeMap<i32, bool>,
    recent: VecDeque<i32>,
    by_reach: [BTreeSet<i32>; 3],
    /// Threads whose calls may yet matter.
    pub unjudged: BTreeSet<i32>,
    /// By the thread that started them.
    pub children: BTreeMap<i32, Vec<i32>>,
    pub descriptors: Descriptors,
    /// It reads the timeline's time.
    pub has_joined: bool,
    pub is_preloaded: bool,
}

/// Why a group cannot be called asleep.
#[derive(Clone, Copy)]
pub enum Unrest {
    /// It changed under the look, which must start again.
    Changed,
    Gone,
    Awake {
        tid: i32,
        state: State,
    },
}

/// What one look tells each group, and gathers from all.
pub struct Round<'a> {
    pub page: Option<&'a Page>,
    /// Running threads to pass over, each with its streak of spins.
    pub spinners: &'a [(i32, u32)],
    /// The process, thread and streak of one that was passed over.
    pub spinning: Option<(i32, i32, u32)>,
    /// Of the threads that have run.
    pub children: Vec<i32>,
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
            threads: [(tid, Thread::new(pid, tid))].into(),
            tasks: None,
            seen_ns: procfs::boottime_ns(),
            may_be_replaced: false,
            cpu_ns: None,
            explained_ns: 0,
            is_astir: true,
            is_all_astir: false,
            suspects: [(tid, false)].into(),
            recent: VecDeque::new(),
            by_reach: Default::default(),
            unjudged: BTreeSet::new(),
            children: BTreeMap::new(),
            descriptors: Descriptors::new(DescriptorTable::new(pid, tid)),
            has_joined: false,
            is_preloaded: false,
        }
    }

    /// The thread that ran last, as far as is known.
    fn likeliest_runner(&self) -> i32 {
        let mut tids = self.recent.iter().chain(self.threads.keys());
        tids.next().copied().unwrap_or(self.pid)
    }

    pub fn subject(&self) -> Subject {
        let (pid, tid) = (self.pid, self.likeliest_runner());
        Subject::Thread { pid, tid }
    }

    /// Reads the clock, and says whether the group has run or ended since the last reading.
    pub fn read_clock(&mut self) -> bool {
        let cpu_ns = match self.tasks {
            Some(_) => procfs::process_cpu_ns(self.pid),
            None => procfs::thread_cpu_ns(self.likeliest_runner()),
        };
        let moved = std::mem::replace(&mut self.cpu_ns, cpu_ns) != cpu_ns;
        self.is_astir |= moved;
        self.descriptors.are_stale |= moved;
        moved
    }

    /// Whether its pid has passed to another process.
    fn is_replaced(&self) -> bool {
        self.tasks.is_some() && !procfs::is_alive(self.pid, self.seen_ns)
    }

    /// Thread `tid` is about to be woken. 0 stands for any.
    pub fn expect_wake(&mut self, tid: i32) {
        self.is_astir = true;
        match self.threads.contains_key(&tid) {
            true => drop(self.suspects.insert(tid, false)),
            false => self.is_all_astir = true,
        }
    }

    /// A look has found everything asleep, so no wake-up is on its way.
    pub fn rest(&mut self) {
        (self.is_astir, self.is_all_astir) = (false, false);
        // An announcement can come from a process that is not counted, and has yet to act on it.
        for (tid, has_run) in std::mem::take(&mut self.suspects) {
            if !has_run && self.threads.contains_key(&tid) {
                self.file(tid, Reach::Anyone);
            }
        }
    }

    /// The threads that may be waiting for descriptors.
    pub fn waiters(&self) -> impl Iterator<Item = &Thread> {
        let tids = self.by_reach[Reach::Anyone as usize].iter();
        tids.filter_map(|tid| self.threads.get(tid))
    }

    /// Brings what is known of a group that is astir up to date.
    pub fn catch_up(&mut self, round: &mut Round<'_>) -> Result<(), Unrest> {
        if self.cpu_ns.is_none()
            || (std::mem::take(&mut self.may_be_replaced) && self.is_replaced())
        {
            return Err(Unrest::Gone);
        }
        // These come first, since they are the likeliest to be running still.
        for tid in self.suspects.keys().copied().collect::<Vec<_>>() {
            self.read_usage(tid);
            self.examine(tid, round)?;
        }
        let count = self.tasks.as_mut().map(ProcFile::count_subdirectories);
        if count.is_some_and(|count| count != Some(self.threads.len())) {
            self.list_threads()?;
        }
        self.find_runners(round)?;
        let is_news = |thread: &Thread| thread.is_fresh || !thread.seems_asleep();
        let has_news = |tid: &i32| self.threads.get(tid).is_some_and(is_news);
        for tid in self
            .suspects
            .keys()
            .copied()
            .filter(has_news)
            .collect::<Vec<_>>()
        {
            self.examine(tid, round)?;
        }
        let living = self.threads.values().find(|thread| !thread.has_ended);
        let living = living.map(|thread| thread.tid).ok_or_else(|| self.fate())?;
        self.descriptors.read_through(self.pid, living);
        Ok(())
    }

    /// Reads threads' times until they add up to the group's.
    fn find_runners(&mut self, round: &Round<'_>) -> Result<(), Unrest> {
        let is_explained = |group: &Self| group.cpu_ns == Some(group.explained_ns);
        for tid in self.recent.clone() {
            if !is_explained(self) && !self.suspects.contains_key(&tid) {
                self.read_usage(tid);
            }
        }
        if is_explained(self) {
            return Ok(());
        }
        // Sums mean nothing if a thread has run since the clock was read, as a spinner has.
        let spins = round.spinning.is_some_and(|(pid, ..)| pid == self.pid);
        if !spins && self.read_clock() {
            return Err(Unrest::Changed);
        }
        for tid in self.threads.keys().copied().collect::<Vec<_>>() {
            self.read_usage(tid);
            if is_explained(self) {
                return Ok(());
            }
        }
        if !spins {
            if self.read_clock() {
                return Err(Unrest::Changed);
            }
            // The rest was used by threads that have ended.
            self.explained_ns = self.cpu_ns.unwrap_or(0);
        }
        Ok(())
    }

    fn read_usage(&mut self, tid: i32) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            self.explained_ns += thread.read_usage();
            if !thread.seems_asleep() {
                self.suspects.entry(tid).or_default();
            }
        }
    }

    /// Succeeds if thread `tid` is asleep, or only spins.
    pub fn examine(&mut self, tid: i32, round: &mut Round<'_>) -> Result<(), Unrest> {
        let Some(thread) = self.threads.get_mut(&tid) else {
            return Ok(());
        };
        let state = thread.examine();
        if state == State::Asleep {
            if std::mem::take(&mut thread.is_fresh) {
                self.note_new_sleep(tid, round);
            }
            return Ok(());
        }
        self.is_astir = true;
        self.suspects.entry(tid).or_default();
        match (state, round.spinners.iter().find(|spin| spin.0 == tid)) {
            (State::Gone, _) => self.list_threads().and(Err(Unrest::Changed)),
            (State::Running, Some(&(_, streak))) => {
                round.spinning = Some((self.pid, tid, streak));
                Ok(())
            }
            _ => Err(Unrest::Awake { tid, state }),
        }
    }

    fn note_new_sleep(&mut self, tid: i32, round: &mut Round<'_>) {
        let call = self.threads[&tid].call;
        let reach = Reach::of(call, round.page);
        if let (Call::Futex(futex), Reach::OwnProcess) = (call, reach) {
            self.is_all_astir |= futex.may_await_handlers();
        }
        // Two descriptors are what tickline's own thread waits for.
        let is_ours = tid != self.pid && matches!(call, Call::Poll { count: ..=2, .. });
        if reach == Reach::Anyone && !is_ours {
            self.descriptors.distrust();
            let ticket = round.page.and_then(|page| ticket_of(tid, page));
            self.threads
                .entry(tid)
                .and_modify(|thread| thread.note_ticket(ticket));
        }
        self.file(tid, reach);
        self.suspects.insert(tid, true);
        self.unjudged.insert(tid);
        self.recent.retain(|&other| other != tid);
        self.recent.truncate(RECENT - 1);
        self.recent.push_front(tid);
        let children = self.threads.get_mut(&tid).map(Thread::children);
        match children.filter(|children| !children.is_empty()) {
            Some(children) => {
                round.children.extend(&children);
                self.children.insert(tid, children);
            }
            None => drop(self.children.remove(&tid)),
        }
    }

    /// For a group that shows no living thread. One may be in the middle of `exec`, or unreadable.
    fn fate(&self) -> Unrest {
        let tid = self.likeliest_runner();
        let is_gone = match self.tasks {
            Some(_) => self.is_replaced(),
            None => self.threads[&tid].has_ended || procfs::thread_cpu_ns(tid).is_none(),
        };
        [Unrest::Changed, Unrest::Gone][usize::from(is_gone)]
    }

    fn list_threads(&mut self) -> Result<(), Unrest> {
        let tids = self.tasks.as_mut().and_then(|tasks| tasks.entries().ok());
        let Some(tids) = tids.filter(|tids| !tids.is_empty()) else {
            return Err(self.fate());
        };
        let mut known = std::mem::take(&mut self.threads);
        let mut has_lost_any = false;
        for tid in tids {
            let old = known.remove(&tid);
            has_lost_any |= old.as_ref().is_some_and(Thread::is_gone);
            let old = old.filter(|thread| !thread.is_gone());
            let is_new = old.is_none();
            let thread = old.unwrap_or_else(|| Thread::new(self.pid, tid));
            self.threads.insert(tid, thread);
            if is_new {
                self.read_usage(tid);
            }
        }
        if has_lost_any || !known.is_empty() {
            self.forget_ended_threads();
        }
        Ok(())
    }

    fn forget_ended_threads(&mut self) {
        let is_left = |tid: &i32| self.threads.contains_key(tid);
        self.suspects.retain(|tid, _| is_left(tid));
        self.children.retain(|tid, _| is_left(tid));
        self.recent.retain(is_left);
        self.unjudged.retain(is_left);
        self.by_reach
            .iter_mut()
            .for_each(|tids| tids.retain(is_left));
        // An `exec` ends all threads but one, and closes descriptors that were thought to stay.
        self.descriptors.distrust();
        // Their children have passed to the oldest thread.
        let heir = self.threads.values_mut().find(|thread| !thread.has_ended);
        if let Some(heir) = heir {
            heir.is_fresh = true;
            self.suspects.entry(heir.tid).or_default();
        }
    }
}
