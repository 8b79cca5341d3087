//! Joins the timeline that the environment names, once, on first use.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicUsize};

use tickline_model::page::{self, Entrant, Identity, Member, Page, Seat};

use crate::directory::{Directory, MAX_DIRECTORY_BYTES};
use crate::{environment, kernel, report, signal};

const UNTRIED: u8 = 0;
const JOINING: u8 = 1;
const JOINED: u8 = 2;
const ABSENT: u8 = 3;

/// This process's place on its timeline.
pub struct Timeline {
    pub page: &'static Page,
    pub seat: Seat,
    pub is_live: bool,
    /// How far a live timeline's now is ahead of the machine's monotonic clock.
    pub live_lead_ns: i64,
    /// The pid that [`Self::is_apart`] last answered for, negated if it was apart.
    judged_pid: AtomicI32,
    /// The signal that ends waits.
    pub signal: i32,
    pub directory: Directory,
    member: AtomicUsize,
}

struct Joined {
    state: AtomicU8,
    timeline: UnsafeCell<MaybeUninit<Timeline>>,
}

// SAFETY: the timeline is written once, before `state` publishes it.
unsafe impl Sync for Joined {}

static PROCESS: Joined = Joined {
    state: AtomicU8::new(UNTRIED),
    timeline: UnsafeCell::new(MaybeUninit::uninit()),
};

/// The process's timeline. With none named, the library changes nothing.
#[inline(always)]
pub fn joined() -> Option<&'static Timeline> {
    let is_joined = PROCESS.state.load(Acquire) == JOINED || join_once();
    // SAFETY: `JOINED` is stored after the timeline is.
    is_joined.then(|| unsafe { (*PROCESS.timeline.get()).assume_init_ref() })
}

/// The process's timeline, unless its waits take real time.
#[inline]
pub fn virtual_time() -> Option<&'static Timeline> {
    joined().filter(|timeline| !timeline.is_live)
}

#[cold]
fn join_once() -> bool {
    if PROCESS.state.load(Acquire) == UNTRIED {
        // A handler that read the clock in here would wait for its own thread.
        let mask = signal::block_all();
        if (PROCESS
            .state
            .compare_exchange(UNTRIED, JOINING, Acquire, Acquire))
        .is_ok()
        {
            // SAFETY: only the thread that stored `JOINING` gets here, and nobody reads yet.
            let timeline = join().map(|joined| unsafe { (*PROCESS.timeline.get()).write(joined) });
            PROCESS
                .state
                .store(timeline.map_or(ABSENT, |_| JOINED), Release);
        }
        signal::set_mask(mask);
    }
    while PROCESS.state.load(Acquire) == JOINING {
        rustix::thread::sched_yield();
    }
    PROCESS.state.load(Acquire) == JOINED
}

fn join() -> Option<Timeline> {
    // SAFETY: the program has not begun, so nothing changes its variables.
    let variable = |name| unsafe { environment::get(environment::at_start(), name) };
    let name = variable(page::TIMELINE_VARIABLE).filter(|name| !name.is_empty())?;
    let Some(directory) = Directory::named(name, variable(page::ROOT_VARIABLE)) else {
        fail!("the timeline's path is too long: the limit is {MAX_DIRECTORY_BYTES} bytes");
    };
    if !name.contains(&b'/') && directory.is_another_users() {
        fail!("timeline {directory} belongs to another user");
    }
    let page = directory.map_page();
    if page.header.owner.get().is_none() && is_from_another_boot(page) {
        fail!("timeline {directory} was made before this machine last started, or on another");
    }
    let rank = variable(page::RANK_VARIABLE).map_or(Some(0), kernel::parse);
    let Some(rank) = rank else {
        fail!("{} must be a whole number", page::RANK_VARIABLE);
    };
    let host = directory.host_index(page, variable(page::HOST_VARIABLE).unwrap_or_default());
    let timeline = Timeline {
        page,
        seat: Seat { host, rank },
        is_live: page.is_live(),
        live_lead_ns: page.now_ns(|| 0),
        judged_pid: AtomicI32::new(0),
        signal: signal::reserve(),
        directory,
        member: AtomicUsize::new(usize::MAX),
    };
    if !timeline.is_apart() {
        page.forget_earlier_program(kernel::pid());
        timeline.member();
    }
    Some(timeline)
}

/// Its pids and real times would mean nothing.
fn is_from_another_boot(page: &Page) -> bool {
    let (mark, mut buffer) = (page.header.boot.load(Relaxed), [0; 64]);
    let id = kernel::read_proc(format_args!("sys/kernel/random/boot_id"), &mut buffer);
    mark != 0 && id.is_some_and(|id| page::boot_mark(id) != mark)
}

impl Timeline {
    /// Whether this process sees other pids than the page holds, as in a container. It may then
    /// read a live timeline, but must claim nothing and signal nobody. A forked child can be apart
    /// where its parent was not.
    pub fn is_apart(&self) -> bool {
        let (pid, judged_pid) = (kernel::pid(), self.judged_pid.load(Relaxed));
        if judged_pid.abs() == pid {
            return judged_pid < 0;
        }
        let namespace = self.page.header.pid_namespace.load(Relaxed);
        let is_apart = match rustix::fs::stat(c"/proc/self/ns/pid") {
            Ok(own) => namespace != 0 && own.st_ino != namespace,
            // No launched program is the first process of the timeline's namespace.
            Err(_) => judged_pid < 0 || pid == 1,
        };
        if is_apart && !self.is_live {
            fail!(
                "cannot join timeline {} from another PID namespace, where nobody could see \
                 this process wait\nhelp: give the container --pid=host, or use a live timeline",
                self.directory
            );
        }
        self.judged_pid
            .store(if is_apart { -pid } else { pid }, Relaxed);
        is_apart
    }

    /// For a forked child, which in a new namespace can even have its parent's pid.
    pub fn forget_parent(&self) {
        let judged_pid = self.judged_pid.load(Relaxed);
        self.judged_pid
            .store(judged_pid.signum() * i32::MAX, Relaxed);
    }

    /// This process's entry. A forked child gets its own the first time that it asks.
    pub fn member(&self) -> &'static Member {
        let pid = kernel::pid();
        let known = self.page.members().get(self.member.load(Relaxed));
        known
            .filter(|member| member.pid() == pid)
            .unwrap_or_else(|| {
                let index = self.enter(pid);
                self.member.store(index, Relaxed);
                self.mark_joined(true);
                &self.page.members()[index]
            })
    }

    /// What this process's slots are claimed under.
    pub fn identity(&self) -> Identity {
        let identity = self.member().identity();
        identity.unwrap_or_else(|| fail!("timeline {} is damaged", self.directory))
    }

    /// Gives the living process `pid` an entry, so that it holds time even if its parent exits.
    pub fn enter(&self, pid: i32) -> usize {
        let entrant = Entrant {
            identity: kernel::identify(pid),
            seat: self.seat,
            is_preloaded: false,
        };
        let is_its_own = |member: &Member| {
            member.identity().is_some_and(|found| {
                found.pid() == pid && member.seat() == self.seat && !kernel::has_ended(found)
            })
        };
        let known = self.page.members().iter().position(is_its_own);
        known.unwrap_or_else(|| {
            self.claim("processes", || {
                self.page
                    .claim_member(kernel::identify(kernel::pid()), entrant)
            })
        })
    }

    /// Says whether this process reads the timeline's time. A wait
    /// for a child that does not is a wait for the outside, which time must not skip.
    pub fn mark_joined(&self, is_joined: bool) {
        let pid = kernel::pid();
        for member in self
            .page
            .members()
            .iter()
            .filter(|member| member.pid() == pid)
        {
            member.preloaded.store(is_joined.into(), SeqCst);
            member.joined.store(is_joined.into(), SeqCst);
        }
    }

    /// Runs `claim`, and again after clearing out the dead: on a live timeline nobody else does.
    pub fn claim(&self, what: &str, claim: impl Fn() -> Option<usize>) -> usize {
        let claimed = claim().or_else(|| {
            self.page.evict_where(kernel::has_ended);
            claim()
        });
        claimed.unwrap_or_else(|| fail!("timeline {} has too many {what}", self.directory))
    }

    /// Says once why nothing happens, if that is because nobody is advancing. A timeline that has
    /// an owner tells the owner instead.
    pub fn hint_if_unattended(&self) {
        static HAS_HINTED: AtomicBool = AtomicBool::new(false);
        let header = &self.page.header;
        let is_unattended = header.owner.get().is_none() && self.page.advancer().is_none();
        if is_unattended && !HAS_HINTED.swap(true, Relaxed) {
            report::hint(format_args!(
                "it waits on timeline {}, which moves only on `tickline advance`",
                self.directory
            ));
        }
    }

    /// Ends the process if time will never move again.
    pub fn check_is_open(&self) {
        if self.page.is_closed() {
            fail!(
                "timeline {} was closed while this program waited on it",
                self.directory
            );
        }
        if let Some(owner) = self
            .page
            .header
            .owner
            .get()
            .filter(|&it| kernel::has_ended(it))
        {
            let owner = owner.pid();
            fail!(
                "the owner of timeline {} (pid {owner}) ended while this program waited on it",
                self.directory
            );
        }
    }
}
