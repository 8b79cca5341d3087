//! All that a clock's lock guards.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;

use tickline_model::time::Class;

use super::claim::Claims;
use super::date_timers::DateTimers;
use super::pump::Pump;
use super::role::Roles;
use super::roster::Roster;
use super::threads::Thread;
use super::timer::Entry;
use super::turns::Turns;
use crate::census::OwnSockets;
use crate::driver::{DEFAULT_STALL_LIMIT, Driver, Goal, Manner};
use crate::error::{Error, Notice};
use crate::os;
use crate::queue::Due;
use crate::shared::{Link, Programs};
use crate::timeline::Timeline;
use crate::wall::Walls;

pub type NoticeHandler = Arc<dyn Fn(&Notice) + Send + Sync>;
pub type TokenHandler = Arc<dyn Fn(u64, i64) + Send + Sync>;

pub struct State {
    pub timeline: Timeline<Entry>,
    /// Callbacks that have fired, and wait for their thread to run them.
    pub due: VecDeque<Due>,
    /// To wake once the lock is released.
    pub to_wake: Vec<Waker>,
    /// Counts fired timers, so that one advance can tell that another has acted.
    pub firings: u64,
    /// How many timers wake a task or a thread.
    pub sleepers: usize,

    /// Whether real time, another process or an event loop must hear of each change.
    pub is_watched: bool,
    /// The thread that has taken the descriptor, and with it the callbacks.
    pub dispatcher: Option<Thread>,
    #[cfg(unix)]
    pub readiness: Option<os::Readiness>,
    pub due_waker: Option<Waker>,
    pub is_signalled: bool,
    /// The real time at which there last began to be something to dispatch.
    pub signalled_at_ns: i64,
    pub pump: Option<Pump>,
    pub link: Option<Arc<Link>>,
    /// The earliest deadline, as the link or the pump last heard it.
    pub published: Option<(i64, Class)>,
    pub programs: Option<Arc<Programs>>,
    /// Why the clock can no longer be waited on.
    pub lost: Option<Error>,
    pub forks: u32,
    pub is_guarded_against_forks: bool,

    pub roles: Roles,
    pub roster: Roster,
    pub turns: Turns,
    pub claims: Claims,
    /// Changes whenever the roster or the claims do, which spoils a census in progress.
    pub activity: u64,
    pub is_under_watchdog: bool,
    pub was_told_unattended: bool,
    /// What the threads that skip from their waits remember between them.
    pub waiters_driver: Driver,
    /// No advance takes now past this.
    pub limit_ns: i64,
    pub skips_in_background: bool,
    pub ran_at_real_speed: bool,

    /// A private clock's walls. A shared clock's are on the page.
    pub walls: Walls,
    pub walls_version: u64,
    pub date_timers: DateTimers,

    pub seed: u64,
    pub stall_limit_ns: i64,
    pub own_sockets: OwnSockets,
    pub exchanges: BTreeMap<i32, bool>,
    pub has_interpreter_lock: bool,
    pub on_notice: Option<NoticeHandler>,
    pub on_token: Option<TokenHandler>,
}

impl State {
    pub fn new(now_ns: i64) -> Self {
        Self {
            timeline: Timeline::new(now_ns),
            due: VecDeque::new(),
            to_wake: Vec::new(),
            firings: 0,
            sleepers: 0,
            is_watched: false,
            dispatcher: None,
            #[cfg(unix)]
            readiness: None,
            due_waker: None,
            is_signalled: false,
            signalled_at_ns: 0,
            pump: None,
            link: None,
            published: None,
            programs: None,
            lost: None,
            forks: os::fork_count(),
            is_guarded_against_forks: false,
            roles: Roles::default(),
            roster: Roster::default(),
            turns: Turns::default(),
            claims: Claims::default(),
            activity: 0,
            is_under_watchdog: false,
            was_told_unattended: false,
            waiters_driver: Driver::new(Goal::Skip, Manner::Sync, 0),
            limit_ns: i64::MAX,
            skips_in_background: false,
            ran_at_real_speed: false,
            walls: Walls::default(),
            walls_version: 0,
            date_timers: DateTimers::default(),
            seed: 0,
            stall_limit_ns: DEFAULT_STALL_LIMIT.as_nanos() as i64,
            own_sockets: OwnSockets::Default,
            exchanges: BTreeMap::new(),
            has_interpreter_lock: false,
            on_notice: None,
            on_token: None,
        }
    }

    pub fn check_not_lost(&self) -> Result<(), Error> {
        self.lost
            .as_ref()
            .map_or(Ok(()), |error| Err(error.clone()))
    }
}
