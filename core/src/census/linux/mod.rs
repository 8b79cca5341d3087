//! The kernel census.
//!
//! A look reads every group's processor time, then sees asleep each thread that could be awake, then
//! reads the times again. If nobody ran in between, nobody can have woken a thread that was already
//! passed, so at the end of the look all were asleep at once.

mod blocked;
mod call;
mod descriptors;
mod group;
mod holders;
mod lineage;
mod output;
mod patience;
mod real_waits;
mod reports;
mod roll;
mod sockets;
mod terminal;
mod thread;

use group::{Group, Round, Unrest};
use holders::Holders;
pub use lineage::leads_to_timeline;
#[cfg(feature = "tokio")]
pub use lineage::may_join;
use output::Outputs;
use patience::Patience;
use real_waits::RealWaits;
use reports::Reports;
use roll::Roll;
use sockets::{Found, Sockets, Survey};
pub use thread::Sleeper;
use thread::{State, Thread};

use super::{Finding, OwnSockets, RealWait, Scope, Subject};
use crate::driver::Observation;
use crate::os::procfs;

/// A look starts again when processes or threads come or go; this often, before it reports them.
const MOST_RESTARTS: usize = 8;

#[derive(Debug, Default)]
pub struct Census {
    roll: Roll,
    reports: Reports,
    holders: Holders,
    sockets: Sockets,
    outputs: Outputs,
    patience: Patience,
    real_waits: RealWaits,
    /// The group and the thread at which the last look ended.
    last_awake: Option<(i32, i32)>,
    stirs: u64,
}

/// Why a look ended early.
enum Break {
    /// With whoever caused it.
    Restart(Subject),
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
        self.holders.own.are_stale |= scope.advancer_ran;
        self.roll.has_advancer_run |= scope.advancer_ran;
        self.roll.is_outdated |= scope.is_first;
        let mut finding = self.reports.read(scope);
        if finding.observation == Observation::Held {
            return finding;
        }
        procfs::take_shortage();
        let mut found = self.try_look(scope);
        for _ in 0..MOST_RESTARTS {
            if let Err(Break::Restart(_)) = found {
                self.stirs += 1;
                found = self.try_look(scope);
            }
        }
        finding.merge(match found {
            _ if procfs::take_shortage() => self.start_afresh(),
            Ok(found) | Err(Break::Found(found)) => found,
            Err(Break::Restart(subject)) => Finding::running(subject),
        });
        if finding.observation < Observation::Running {
            self.reports.spins.clear();
        }
        finding
    }

    /// Any file that could not be opened may have hidden a thread, a child or a socket.
    fn start_afresh(&mut self) -> Finding {
        *self = Self {
            real_waits: std::mem::take(&mut self.real_waits),
            stirs: self.stirs + 1,
            ..Self::default()
        };
        let subject = Subject::Named("this process".into());
        let doing = "has been out of descriptors, and so unable to see the others,";
        Finding::new(Observation::Running, subject, doing)
    }

    fn try_look(&mut self, scope: &Scope<'_>) -> Result<Finding, Break> {
        let spinners = self.reports.spins.clone();
        let mut round = Round {
            page: scope.sharing.map(|sharing| sharing.page),
            spinners: &spinners,
            spinning: None,
            children: Vec::new(),
        };
        let found = self.examine_all(scope, &mut round);
        let has_adopted = (scope.sharing).is_some_and(|it| self.roll.adopt(&round.children, it));
        let finding = found?;
        if let Some((pid, tid, streak)) = round.spinning {
            let (spinning, subject) = (
                Observation::Spinning { streak },
                Subject::Thread { pid, tid },
            );
            let spin = Finding::new(spinning, subject, "has been spinning on the clock");
            return (!has_adopted)
                .then_some(spin)
                .ok_or_else(|| Break::Restart(churn()));
        }
        if has_adopted {
            return Err(Break::Restart(churn()));
        }
        if let Some(runner) = self.read_clocks() {
            self.stirs += 1;
            return Ok(Finding::running(runner));
        }
        let groups = self.roll.groups.values_mut();
        groups.filter(|group| group.is_astir).for_each(Group::rest);
        Ok(finding)
    }

    /// The part of a look that lies between the two readings of the clocks.
    fn examine_all(&mut self, scope: &Scope<'_>, round: &mut Round<'_>) -> Result<Finding, Break> {
        // While one thread works, a look costs the same however many others there are.
        if let Some((id, tid)) = self.last_awake.take().filter(|_| !self.roll.is_outdated) {
            self.visit(&[id], scope, |group| match group.threads.get_mut(&tid) {
                Some(thread) => match thread.is_running() && round.spinners.is_empty() {
                    true => Err(Unrest::Awake {
                        tid,
                        state: State::Running,
                    }),
                    false => Ok(()),
                },
                None => Ok(()),
            })?;
        }
        let is_overdue = self.roll.call(scope);
        self.stirs += u64::from(self.read_clocks().is_some());
        self.roll.hear_announcements(scope);
        let (mut astir, mut resting) = (Vec::new(), Vec::new());
        for (&id, group) in &mut self.roll.groups {
            group.may_be_replaced |= is_overdue && group.is_astir;
            [&mut resting, &mut astir][usize::from(group.is_astir)].push(id);
        }
        self.visit(&astir, scope, |group| group.catch_up(round))?;
        // Sockets come before the other threads, so that what arrives meanwhile is seen to wake them.
        let mut found = Found::NOTHING;
        if round.spinning.is_none() {
            found = self.survey_sockets(&astir, scope);
        }
        self.visit(&astir, scope, |group| group.probe(round, !found.asked))?;
        self.visit(&resting, scope, |group| group.probe(round, false))?;
        let mut finding = found.finding;
        if round.spinning.is_none() {
            finding.merge(self.judge_calls(scope));
            finding.merge(self.judge_outputs(scope));
        }
        if found.advancer_owes.observation > finding.observation {
            // A thread that is not on the clock may be working on the answer.
            let mut others = self.roll.other_own_threads().into_iter();
            if others.any(|tid| !Sleeper::new(tid).is_asleep()) {
                finding.merge(found.advancer_owes);
            }
        }
        Ok(finding)
    }

    /// Names one of the groups that have run since the last reading.
    fn read_clocks(&mut self) -> Option<Subject> {
        let groups = self.roll.groups.values_mut();
        groups.fold(None, |runner, group| match group.read_clock() {
            true => Some(group.subject()),
            false => runner,
        })
    }

    /// Ends the look at the first thread that is awake. All that have come or gone are dealt with
    /// before it starts again, so that a crowd of them costs no more restarts than one.
    fn visit(
        &mut self,
        ids: &[i32],
        scope: &Scope<'_>,
        mut examine: impl FnMut(&mut Group) -> Result<(), Unrest>,
    ) -> Result<(), Break> {
        let mut restart = Ok(());
        for &id in ids {
            let Some(group) = self.roll.groups.get_mut(&id) else {
                continue;
            };
            let Err(unrest) = examine(group) else {
                continue;
            };
            restart = Err(Break::Restart(group.subject()));
            let pid = group.pid;
            match unrest {
                Unrest::Changed => {}
                Unrest::Gone => self.roll.bury(id, scope),
                Unrest::Awake { .. } if self.roll.dismiss_if_stranger(pid, scope) => {}
                Unrest::Awake { tid, state } => {
                    self.last_awake = Some((id, tid));
                    return Err(Break::Found(awake(Subject::Thread { pid, tid }, state)));
                }
            }
        }
        restart
    }

    fn survey_sockets(&mut self, astir: &[i32], scope: &Scope<'_>) -> Found {
        let own_pid = self.roll.own_pid;
        let mut have_changed = std::mem::take(&mut self.roll.has_shrunk);
        if have_changed {
            self.forget_outputs();
        }
        for id in astir {
            let Some(group) = self.roll.groups.get_mut(id) else {
                continue;
            };
            self.holders.forget_waits(*id);
            self.outputs.to_judge.insert(*id);
            if group.pid == own_pid {
                self.holders.own.are_stale |= std::mem::take(&mut group.descriptors.are_stale);
            } else if group.descriptors.are_stale {
                have_changed |= group.descriptors.scan(None);
                self.sockets.update(group.pid, &group.descriptors);
            }
        }
        if have_changed {
            self.holders.index(&self.roll.groups);
        }
        if scope.sharing.is_none() && scope.own_sockets == OwnSockets::Default {
            return Found::NOTHING;
        }
        // A thread that is not counted may have accepted a new connection.
        if self.holders.own.are_stale || self.sockets.has_unmet() {
            have_changed |= self.holders.scan_own(scope.own_sockets);
            self.sockets.update(own_pid, &self.holders.own);
        }
        if have_changed {
            self.sockets.forget_closed(&self.holders);
        }
        let mut survey = Survey {
            scope,
            groups: &self.roll.groups,
            holders: &mut self.holders,
            patience: &mut self.patience,
            own_pid,
            found: Found::NOTHING,
        };
        self.sockets.survey(&mut survey);
        self.stirs += u64::from(survey.found.advancer_received);
        survey.found
    }
}

fn churn() -> Subject {
    Subject::Named("a process that keeps starting others".into())
}

fn awake(subject: Subject, state: State) -> Finding {
    let (observation, doing) = match state {
        State::Debugged => (Observation::Held, "has been stopped in a debugger"),
        State::Stopped => (Observation::Running, "has been stopped by a signal"),
        _ => return Finding::running(subject),
    };
    Finding::new(observation, subject, doing)
}
