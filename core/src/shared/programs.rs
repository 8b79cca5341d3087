//! The programs that a timeline has spawned: how they ended, and ending them.

use std::fmt::{self, Display};
use std::time::Duration;

use parking_lot::Mutex;
use tickline_model::page::{Identity, Page};

use super::members::may_be_launched;
use super::platform::{Process, Standing};
use crate::error::{Error, Result};
use crate::os;

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It exited with this status.
    Code(i32),
    /// This signal killed it.
    Signal(i32),
}

impl Exit {
    /// SIGINT, SIGKILL and SIGTERM: what a test sends when it means to end a program.
    fn looks_intended(self) -> bool {
        matches!(self, Self::Signal(2 | 9 | 15))
    }
}

impl Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "exited with status {code}"),
            Self::Signal(signal) => write!(formatter, "was killed by signal {signal}"),
        }
    }
}

#[derive(Debug)]
struct Program {
    pid: i32,
    description: String,
    process: Process,
    exit: Option<Exit>,
}

#[derive(Debug, Default)]
pub(crate) struct Programs {
    running: Mutex<Vec<Program>>,
    /// Children inherit a rank, so it finds them even after their parent has ended.
    ranks: Mutex<Vec<u32>>,
}

impl Programs {
    pub fn add(&self, pid: i32, rank: u32, description: String) {
        self.ranks.lock().push(rank);
        let program = Process::open(pid).map(|process| Program {
            pid,
            description,
            process,
            exit: None,
        });
        self.running.lock().extend(program);
    }

    /// For a program that may have ended long ago, and whose pid a stranger may have by now.
    pub fn adopt(&self, page: &Page, pid: i32, rank: u32) {
        let is_launched = |found| may_be_launched(page, found);
        let mut members = page.members().iter();
        if members.any(|m| {
            m.pid() == pid && m.seat().rank == rank && m.identity().is_some_and(is_launched)
        }) {
            self.add(pid, rank, format!("pid {pid}"));
        } else {
            self.ranks.lock().push(rank);
        }
    }

    /// For a launcher that reaps its children itself, after which the kernel cannot tell us.
    pub fn report_exit(&self, pid: i32, exit: Exit) {
        let mut running = self.running.lock();
        running
            .iter_mut()
            .filter(|program| program.pid == pid)
            .for_each(|program| program.exit = Some(exit));
    }

    /// Notes how programs have ended, before anyone reaps them.
    pub fn poll(&self) {
        for program in self
            .running
            .lock()
            .iter_mut()
            .filter(|program| program.exit.is_none())
        {
            if let Standing::Ended(exit) = program.process.standing() {
                program.exit = Some(exit);
            }
        }
    }

    /// Forgets the programs whose launcher has seen them end.
    pub fn forget_reaped(&self) {
        self.running
            .lock()
            .retain(|program| program.process.standing() != Standing::Reaped);
    }

    /// Reports each failure once. Until time has moved, a kill is taken to be the caller's doing.
    pub fn check(&self, time_has_moved: bool) -> Result<()> {
        self.poll();
        let mut running = self.running.lock();
        let is_fine =
            |exit: Exit| exit == Exit::Code(0) || (exit.looks_intended() && !time_has_moved);
        running.retain(|program| !program.exit.is_some_and(is_fine));
        match running
            .extract_if(.., |program| program.exit.is_some())
            .next()
        {
            Some(Program {
                description,
                exit: Some(exit),
                ..
            }) => Err(Error::ProgramFailed(format!(
                "{description} {exit} before the condition held"
            ))),
            _ => Ok(()),
        }
    }

    pub fn ask_to_end(&self) {
        self.running
            .lock()
            .iter()
            .for_each(|program| program.process.terminate());
    }

    pub fn have_ended(&self) -> bool {
        self.running
            .lock()
            .iter()
            .all(|program| program.process.standing() != Standing::Running)
    }

    /// Gives them `limit` of real time to end.
    pub fn wait(&self, limit: Duration) {
        let start_ns = os::real_ns();
        let waited_ns = || os::real_ns() - start_ns;
        while !self.have_ended() && (waited_ns() as u128) < limit.as_nanos() {
            os::sleep(crate::driver::pause(waited_ns()));
        }
    }

    /// Kills them, with all that they started.
    pub fn kill(&self, page: &Page) {
        let ranks = std::mem::take(&mut *self.ranks.lock());
        let programs = std::mem::take(&mut *self.running.lock());
        let mut doomed: Vec<_> = programs
            .into_iter()
            .map(|program| program.process)
            .collect();
        let mut known = Vec::new();
        // A process can start another between the listing and its own end.
        loop {
            for member in page.members() {
                let found = member.identity().filter(|found| {
                    ranks.contains(&member.seat().rank)
                        && member.identity() == Some(*found)
                        && !known.contains(found)
                });
                known.extend(found);
                // Once it is open, its pid can no longer come to mean another.
                let open = |found: Identity| {
                    Process::open(found.pid()).filter(|_| may_be_launched(page, found))
                };
                doomed.extend(found.and_then(open));
            }
            if doomed.is_empty() {
                return;
            }
            Process::kill_trees(std::mem::take(&mut doomed));
        }
    }
}
