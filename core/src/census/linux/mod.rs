//! The kernel census.
//!
//! A look reads every group's processor time, then sees each thread asleep, then reads the times
//! again. If nobody ran in between, nobody can have woken a thread that was already passed, so at
//! the end of the look all were asleep at once.

mod blocked;
mod connections;
mod descriptors;
mod group;
mod real_waits;
mod roll;
mod thread;

use std::sync::atomic::Ordering::SeqCst;

use connections::{Connections, Side};
use descriptors::Descriptors;
use group::{Group, Verdict};
use real_waits::RealWaits;
use roll::Roll;
pub use roll::leads_to_timeline;
pub use thread::Sleeper;
#[cfg(feature = "shared")]
pub use thread::children_of;
use thread::{Call, State};

use super::{Finding, OwnSockets, RealWait, Scope, Subject};
use crate::driver::Observation;
use crate::os::procfs::{ProcFile, number, words};

/// A look starts again when processes or threads come or go; this often, before it reports them.
const MOST_RESTARTS: usize = 8;

#[derive(Debug, Default)]
pub struct Census {
    roll: Roll,
    connections: Connections,
    real_waits: RealWaits,
    own_descriptors: Option<Descriptors>,
    epoll: Option<(i32, ProcFile)>,
    /// Threads that have reported a spin at `spins_now_ns`, and their streaks.
    spins: Vec<(i32, u32)>,
    spins_now_ns: i64,
    stirs: u64,
}

/// Why a look ended early.
enum Break {
    Restart,
    Found(Finding),
}

impl Census {
    /// Changes whenever something that is counted has run.
    pub fn stirs(&self) -> u64 {
        self.stirs
    }

    /// The real timed waits that have been found since this was last called.
    pub fn take_real_waits(&mut self) -> Vec<RealWait> {
        std::mem::take(&mut self.real_waits.untold)
    }

    pub fn look(&mut self, scope: &Scope<'_>) -> Finding {
        if let Some(own) = &mut self.own_descriptors {
            own.are_stale |= scope.advancer_ran;
        }
        let mut finding = self.read_reports(scope);
        if finding.observation == Observation::Held {
            return finding;
        }
        for _ in 0..MOST_RESTARTS {
            match self.try_look(scope) {
                Ok(found) | Err(Break::Found(found)) => {
                    finding.merge(found);
                    if finding.observation < Observation::Running {
                        self.spins.clear();
                    }
                    return finding;
                }
                Err(Break::Restart) => self.stirs += 1,
            }
        }
        let subject = Subject::Named("a process that keeps starting others".into());
        Finding::running(subject)
    }

    /// What processes and threads have said about themselves.
    fn read_reports(&mut self, scope: &Scope<'_>) -> Finding {
        let is_new_instant =
            std::mem::replace(&mut self.spins_now_ns, scope.now_ns) != scope.now_ns;
        let are_old = is_new_instant || scope.is_first;
        if are_old {
            self.spins.clear();
        }
        let mut spins: Vec<_> = scope
            .threads
            .iter()
            .filter_map(|t| Some((t.tid, t.spin_streak?)))
            .collect();
        let mut finding = Finding::IDLE;
        let members = scope.sharing.iter().flat_map(|sharing| {
            let members = sharing.page.members().iter().enumerate();
            members.filter(|(index, member)| *index != sharing.own_member && member.pid() != 0)
        });
        for (_, member) in members {
            let pid = member.pid();
            if member.spin_tid.load(SeqCst) != 0 {
                let spin = (
                    member.spin_tid.swap(0, SeqCst),
                    member.spin_streak.load(SeqCst),
                );
                spins.extend(Some(spin).filter(|_| !are_old));
            }
            let subject = || Subject::Thread { pid, tid: pid };
            let is_alive = || member.identity().is_some_and(roll::is_alive);
            if member.holds.load(SeqCst) > 0 && is_alive() {
                finding.merge(Finding::new(Observation::Held, subject(), "has had a hold"));
            } else if member.awaited.load(SeqCst) > 0 && is_alive() {
                let awaiting = Observation::Awaiting {
                    since_ns: member.awaited_since_ns.load(SeqCst),
                };
                finding.merge(Finding::new(
                    awaiting,
                    subject(),
                    "has been waiting for an answer from outside",
                ));
            }
        }
        self.spins
            .retain(|old| spins.iter().all(|new| new.0 != old.0));
        self.spins.append(&mut spins);
        finding
    }

    fn try_look(&mut self, scope: &Scope<'_>) -> Result<Finding, Break> {
        self.roll.call(scope);
        if self.read_clocks().is_some() {
            self.stirs += 1;
        }
        if let Some(spin) = self.examine_threads(scope)? {
            return Ok(spin);
        }
        if let Some(sharing) = scope.sharing {
            let threads = self
                .roll
                .groups
                .values_mut()
                .flat_map(|group| &mut group.threads);
            threads.for_each(|thread| self.real_waits.note(thread, sharing.page));
        }
        let mut finding = self.survey_connections(scope)?;
        finding.merge(self.judge_calls(scope));
        match self.read_clocks() {
            Some(runner) => {
                self.stirs += 1;
                Ok(Finding::running(runner))
            }
            None => Ok(finding),
        }
    }

    /// Names one of the groups that have run since the last reading.
    fn read_clocks(&mut self) -> Option<Subject> {
        let groups = self.roll.groups.values_mut();
        groups.fold(None, |runner, group| match group.read_clock() {
            true => Some(blocked::subject(&group.threads[0])),
            false => runner,
        })
    }

    /// Ends the look at the first thread that is awake, unless it only spins.
    fn examine_threads(&mut self, scope: &Scope<'_>) -> Result<Option<Finding>, Break> {
        let mut children = Vec::new();
        let spin = std::cell::Cell::new(None);
        let mut stop = None;
        // Those that have run come first, since they are the likeliest to be running still.
        let (mut groups, rested): (Vec<_>, Vec<_>) =
            self.roll.groups.iter_mut().partition(|(_, g)| g.has_run);
        groups.extend(rested);
        for (&id, group) in groups {
            let pid = group.pid;
            let spins = |tid| {
                let found = self.spins.iter().find(|spin| spin.0 == tid);
                found
                    .inspect(|&&(tid, streak)| spin.set(Some((pid, tid, streak))))
                    .is_some()
            };
            match group.examine(spins, &mut children) {
                Verdict::Asleep => {}
                verdict => {
                    stop = Some((id, pid, verdict));
                    break;
                }
            }
        }
        let adopted = scope
            .sharing
            .is_some_and(|sharing| self.roll.adopt(&children, sharing));
        match stop {
            Some((id, pid, verdict)) => Err(self.stop_at(id, pid, verdict, scope)),
            None if adopted => Err(Break::Restart),
            None => Ok(spin.get().map(|(pid, tid, streak)| {
                let doing = "has been spinning on the clock";
                Finding::new(
                    Observation::Spinning { streak },
                    Subject::Thread { pid, tid },
                    doing,
                )
            })),
        }
    }

    fn stop_at(&mut self, id: i32, pid: i32, verdict: Verdict, scope: &Scope<'_>) -> Break {
        let (tid, state) = match verdict {
            Verdict::Awake { tid, state } => (tid, state),
            Verdict::Gone => {
                self.roll.remove(id);
                if let Some(sharing) = scope.sharing.filter(|_| pid != self.roll.own_pid) {
                    (sharing.page)
                        .evict_where(|found| found.pid() == pid && !roll::is_alive(found));
                }
                return Break::Restart;
            }
            Verdict::Asleep | Verdict::Changed => return Break::Restart,
        };
        if scope
            .sharing
            .is_some_and(|sharing| self.roll.dismiss_if_stranger(pid, sharing))
        {
            return Break::Restart;
        }
        let subject = Subject::Thread { pid, tid };
        Break::Found(match state {
            State::Debugged => {
                Finding::new(Observation::Held, subject, "has been stopped in a debugger")
            }
            State::Stopped => Finding::new(
                Observation::Running,
                subject,
                "has been stopped by a signal",
            ),
            State::Unreadable => Finding::new(
                Observation::Running,
                subject,
                "has been unreadable in /proc (is this process out of descriptors?)",
            ),
            _ => Finding::running(subject),
        })
    }

    fn survey_connections(&mut self, scope: &Scope<'_>) -> Result<Finding, Break> {
        if scope.sharing.is_none() && scope.own_sockets == OwnSockets::Default {
            return Ok(Finding::IDLE);
        }
        let own_pid = self.roll.own_pid;
        let own = self
            .own_descriptors
            .get_or_insert_with(|| Descriptors::new(own_pid));
        for group in self
            .roll
            .groups
            .values_mut()
            .filter(|group| group.descriptors.are_stale)
        {
            if group.pid == own_pid {
                (own.are_stale, group.descriptors.are_stale) = (true, false);
            } else {
                group.descriptors.scan(None);
                self.connections.update(group.pid, &group.descriptors.open);
            }
        }
        if own.are_stale || self.connections.has_discovered() {
            own.scan(watched_descriptors(&mut self.epoll, scope.own_sockets));
            self.connections.update(own_pid, &own.open);
        }
        let groups = &self.roll.groups;
        let survey = self
            .connections
            .survey(scope, own_pid, |inode| side_of(inode, groups.values(), own));
        self.stirs += u64::from(survey.advancer_received);
        let mut finding = survey.finding;
        if let Some(owed) = survey.advancer_owes {
            // A thread that is not on the clock may be working on the answer.
            let mut others = self.roll.other_own_threads().into_iter();
            if others.any(|tid| !Sleeper::new(tid).is_asleep()) {
                finding.merge(owed);
            }
        }
        if survey.asked {
            self.examine_threads(scope)?;
        }
        Ok(finding)
    }

    fn judge_calls(&mut self, scope: &Scope<'_>) -> Finding {
        let own_pid = self.roll.own_pid;
        let groups = self.roll.groups.iter();
        let blocked: Vec<(i32, usize)> = groups
            .flat_map(|(&id, group)| {
                group
                    .threads
                    .iter()
                    .enumerate()
                    .map(move |(index, t)| (id, index, t.call))
            })
            .filter_map(|(id, index, call)| (call != Call::Other).then_some((id, index)))
            .collect();
        let mut finding = Finding::IDLE;
        for (id, index) in blocked {
            let found = self.judge_call(id, index, scope);
            let Some(group) = self.roll.groups.get_mut(&id) else {
                continue;
            };
            match found {
                Some(found) => finding.merge(found),
                // Whether our own thread owes a dispatch can change while it sleeps.
                None if group.pid == own_pid
                    && matches!(group.threads[index].call, Call::Sleep { .. }) => {}
                None => group.threads[index].call = Call::Other,
            }
        }
        finding
    }

    fn judge_call(&mut self, id: i32, index: usize, scope: &Scope<'_>) -> Option<Finding> {
        let own_pid = self.roll.own_pid;
        let group = self.roll.groups.get_mut(&id)?;
        if group.pid != own_pid && group.threads[index].naps() {
            return Some(Finding::running(blocked::subject(&group.threads[index])));
        }
        let descriptor = blocked::descriptor_number(&group.threads[index])
            .and_then(|fd| group.descriptors.get(fd));
        let thread = &self.roll.groups[&id].threads[index];
        let local = scope.threads.iter().find(|local| local.tid == thread.tid);
        match thread.call {
            Call::WaitForChild { pid } => blocked::judge_wait_for_child(thread, pid, scope),
            Call::Sleep { .. } if local?.owes_dispatch => Some(Finding::new(
                Observation::Running,
                blocked::subject(thread),
                "has had a timer to dispatch",
            )),
            Call::TimedFutex { .. } if local.is_some() && scope.has_interpreter_lock => thread
                .queues_for_a_lock()
                .then(|| Finding::running(blocked::subject(thread))),
            _ => {
                let descriptor = descriptor?;
                let own = self
                    .own_descriptors
                    .get_or_insert_with(|| Descriptors::new(own_pid));
                if own.are_stale {
                    own.scan(None);
                }
                let others = || {
                    self.roll
                        .groups
                        .values()
                        .filter(|group| group.pid != thread.pid)
                };
                let other_end = |inode| match side_of(inode, others(), own) {
                    Side::Advancer if thread.pid == own_pid => Side::Participant,
                    // Siblings share their output, so another writer proves nothing.
                    Side::Participant if own.has(inode) => Side::Advancer,
                    Side::Outside
                        if self.roll.groups[&id]
                            .descriptors
                            .holds_elsewhere(inode, descriptor.fd) =>
                    {
                        Side::Participant
                    }
                    side => side,
                };
                blocked::judge_descriptor(
                    thread,
                    descriptor,
                    scope,
                    self.connections.diag(),
                    other_end,
                )
            }
        }
    }
}

fn side_of<'a>(inode: u64, mut groups: impl Iterator<Item = &'a Group>, own: &Descriptors) -> Side {
    if groups.any(|group| group.descriptors.has(inode)) {
        Side::Participant
    } else if own.has(inode) {
        Side::Advancer
    } else {
        Side::Outside
    }
}

/// The descriptors in the advancer's epoll, if only those count.
fn watched_descriptors(
    epoll: &mut Option<(i32, ProcFile)>,
    sockets: OwnSockets,
) -> Option<Vec<i32>> {
    let OwnSockets::InEpoll(fd) = sockets else {
        return None;
    };
    epoll.take_if(|(known, _)| *known != fd);
    let (_, info) =
        epoll.get_or_insert_with(|| (fd, ProcFile::new(format!("/proc/self/fdinfo/{fd}"))));
    let text = info.read_all().ok()?;
    let lines = text.split(|&byte| byte == b'\n');
    Some(
        lines
            .filter_map(|line| number(words(line.strip_prefix(b"tfd:")?).next()?))
            .collect(),
    )
}
