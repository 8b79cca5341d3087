use std::os::unix::process::CommandExt;
use std::process::{Child, ExitCode, ExitStatus};

use anyhow::Result;
use tickline::{Goal, Manner, Scheduler, Step};

use crate::arguments::{Patience, Start, Timeline};
use crate::program::{Program, release_streams};
use crate::signals::{self, Caught, Forwarder};

/// Run a program, and all that it starts, on a timeline
///
/// With no --timeline it gets one of its own, which skips every wait and ends with it. Its exit
/// status and signals are passed on; 125 means that tickline failed, 126 that the program could
/// not be run, and 127 that it was not found.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickline run -- bash -c 'date; sleep 3600; date'
  tickline run --live --at 2038-01-19T03:14:00Z -- ./server
  tickline run --timeline demo --host db --detach -- redis-server")]
pub struct Run {
    #[command(flatten)]
    start: Start,
    #[command(flatten)]
    patience: Patience,
    /// Join this timeline, whose time moves with `tickline advance`
    #[arg(long, value_name = "NAME", conflicts_with_all = ["at", "seed", "live", "trace", "stall_limit"])]
    timeline: Option<Timeline>,
    /// Run in the background, print the pid, and keep the output for `tickline logs`
    #[arg(short, long, requires = "timeline")]
    detach: bool,
    #[command(flatten)]
    program: Program,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        match &self.timeline {
            None => self.run_alone().map(signals::end_as),
            Some(timeline) if self.detach => crate::relay::detach(timeline, &self.program),
            Some(timeline) => {
                let timeline = timeline.open()?;
                let (mut command, launch) = self.program.prepare(&timeline)?;
                timeline.enter(std::process::id(), &launch)?;
                Err(self.program.unstarted(command.exec()).into())
            }
        }
    }

    fn run_alone(&self) -> Result<ExitStatus> {
        let clock = match self.start.live {
            true => Scheduler::new_live(self.start.now_ns()),
            false => Scheduler::new_virtual(self.start.now_ns()),
        }?;
        clock.set_seed(self.start.seed.unwrap_or_default());
        self.patience.apply_to(&clock);
        let (forwarder, child_signals) = (Forwarder::new()?, Caught::any_of([libc::SIGCHLD])?);
        let timeline = clock.share()?;
        if let Some(path) = &self.start.trace {
            timeline.directory().trace_to(path)?;
        }
        let (command, launch) = self.program.prepare(timeline.directory())?;
        let mut child = self.program.start(command)?;
        timeline.spawned(&launch, child.id(), &self.program.name())?;
        forwarder.forward_to(&child)?;
        release_streams(false)?;
        let status = match self.start.live {
            true => child.wait()?,
            false => skip_until_it_ends(&clock, &mut child, &child_signals)?,
        };
        timeline.close();
        Ok(status)
    }
}

fn skip_until_it_ends(
    clock: &Scheduler,
    child: &mut Child,
    signals: &Caught,
) -> Result<ExitStatus> {
    let mut advance = clock.begin(Goal::Skip, Manner::Sync)?;
    loop {
        let pause = match advance.step()? {
            Step::Wait(pause) => Some(pause),
            _ => None,
        };
        // The signal saves a system call a step, but whoever started this command may have blocked it.
        let has_time = pause.is_some_and(|pause| !pause.is_zero());
        if (signals.take().is_some() || has_time)
            && let Some(status) = child.try_wait()?
        {
            return Ok(status);
        }
        pause.into_iter().for_each(tickline::os::sleep);
    }
}
