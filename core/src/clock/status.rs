//! A snapshot of a clock, for people.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;

use super::observe::{Observer, Own};
use super::report::kernel_name;
use super::scheduler::Scheduler;
use super::threads::current_key;
use crate::driver::{Manner, Observation};
use crate::shared::lives;

/// A process on a shared timeline.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Participant {
    /// Its process id.
    pub pid: i32,
    /// Its program's name.
    pub program: String,
    /// Its host, which is empty if it has none.
    pub host: String,
    /// Breaks ties within the host.
    pub rank: u32,
    /// False until it attaches or loads the preload.
    pub has_joined: bool,
    /// Its earliest deadline.
    pub next_deadline_ns: Option<i64>,
}

/// A snapshot of a clock.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Now.
    pub now_ns: i64,
    /// The earliest deadline in any process.
    pub next_deadline_ns: Option<i64>,
    /// What would keep an advance from moving time at this moment.
    pub held_by: Option<String>,
    /// Whether time has had to run at real speed, after which a run may not repeat exactly.
    pub ran_at_real_speed: bool,
    /// The process that is advancing a shared timeline.
    pub advancer_pid: Option<i32>,
    /// The other processes on the timeline, in the order that their ties fire.
    pub participants: Vec<Participant>,
}

impl Scheduler {
    /// Looks at the clock and at everything on it, without moving time.
    pub fn status(&self) -> Status {
        let own_deadline_ns = self.next_deadline_ns();
        let mut state = self.lock();
        let mut observer = Observer::new(current_key(), Manner::Sync, state.own_sockets);
        let finding = observer.observe(self, &mut state, Own::Idle);
        let now_ns = state.timeline.now_ns();
        let mut status = Status {
            now_ns,
            next_deadline_ns: own_deadline_ns,
            held_by: (finding.observation != Observation::Idle).then(|| state.describe(&finding)),
            ran_at_real_speed: state.ran_at_real_speed,
            advancer_pid: None,
            participants: Vec::new(),
        };
        let Some(link) = &state.link else {
            return status;
        };
        let pending: Vec<_> = link.pending(now_ns).collect();
        let mut participants = BTreeMap::new();
        let members = link
            .page()
            .members()
            .iter()
            .filter(|member| !std::ptr::eq(*member, link.member()));
        for member in members.filter(|member| member.pid() != 0 && lives(member)) {
            let pid = member.pid();
            let participant = participants.entry(pid).or_insert_with(|| Participant {
                pid,
                program: kernel_name(pid, pid),
                host: state.host_of(pid).unwrap_or_default(),
                rank: member.seat().rank,
                has_joined: false,
                next_deadline_ns: pending
                    .iter()
                    .filter(|next| next.pid == pid)
                    .map(|next| next.deadline_ns)
                    .min(),
            });
            participant.has_joined |= member.joined.load(SeqCst) != 0;
        }
        status.participants = participants.into_values().collect();
        status
            .participants
            .sort_by(|a, b| (&a.host, a.rank).cmp(&(&b.host, b.rank)));
        let deadlines = status
            .participants
            .iter()
            .filter_map(|participant| participant.next_deadline_ns);
        status.next_deadline_ns = deadlines.chain(own_deadline_ns).min();
        status.ran_at_real_speed |= link.page().header.ran_at_real_speed.load(SeqCst) != 0;
        status.advancer_pid = link.advancer();
        status
    }

    /// The threads that wait on the clock, and the timer that is next, in words.
    pub fn describe_waiters(&self) -> String {
        self.lock().describe_waiters()
    }
}
