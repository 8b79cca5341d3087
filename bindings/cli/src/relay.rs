//! The process that stays behind with a detached program, to log its output and how it ends.
//!
//! It is on the timeline, so time cannot move until it has stamped what the program wrote. The
//! program writes to a pipe, because `> /dev/stderr` in a script would truncate a file.

use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use tickline::shared::Exit;

use crate::arguments::Timeline;
use crate::log::{Detached, Writer};
use crate::program::{Program, release_streams};

/// Marks the copy of this command that is the relay. Programs do not inherit it.
const ROLE_VARIABLE: &str = "TICKLINE_RELAY";
/// Without these, a line written to a pipe would show only once a buffer had filled.
const UNBUFFERED: [(&str, &str); 2] = [("PYTHONUNBUFFERED", "1"), ("TICKLINE_LINE_BUFFERED", "1")];

/// Starts `program` in the background, and prints its pid once it holds time.
pub fn detach(timeline: &Timeline, program: &Program) -> Result<ExitCode> {
    if std::env::var_os(ROLE_VARIABLE).is_some() {
        return relay(timeline, program);
    }
    let mut relay = Command::new(std::env::current_exe()?);
    relay
        .args(std::env::args_os().skip(1))
        .env(ROLE_VARIABLE, "1");
    // If this command is itself on a timeline, the relay must not inherit that place.
    relay.env("TICKLINE_TIMELINE", "");
    let relay = relay.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let mut relay = relay.context("cannot start the process that logs the output")?;
    let pid = io::read_to_string(relay.stdout.take().expect("it is piped"))?;
    if pid.is_empty() {
        // It has said why on standard error.
        return Ok(crate::signals::end_as(relay.wait()?));
    }
    io::stdout().write_all(pid.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn relay(timeline: &Timeline, program: &Program) -> Result<ExitCode> {
    rustix::process::setsid()?;
    let directory = timeline.open()?;
    let (mut command, launch) = program.prepare(&directory)?;
    let (output, writer) = io::pipe()?;
    command.env_remove(ROLE_VARIABLE).envs(UNBUFFERED);
    command
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .process_group(0);
    directory.enter(std::process::id(), &launch)?;
    let mut child = program.start(command)?;
    let detached = Detached {
        program: program.name(),
        host: program.host().into(),
        pid: child.id(),
        relay_pid: std::process::id(),
    };
    let log = (|| {
        directory.enter(child.id(), &launch)?;
        let log = Writer::new(directory, launch.rank(), &detached)?;
        writeln!(io::stdout(), "{}", child.id())?;
        release_streams(true)?;
        anyhow::Ok(log)
    })();
    let log = log.inspect_err(|_| drop(child.kill()))?;
    std::thread::scope(|scope| {
        scope.spawn(|| copy(output, &log));
        let status = child.wait()?;
        let exit = status.signal().map(Exit::Signal);
        match exit.or(status.code().map(Exit::Code)) {
            None | Some(Exit::Code(0)) => Ok(()),
            Some(exit) => log.failure(&exit.to_string()),
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

fn copy(mut output: impl Read, log: &Writer) {
    let mut buffer = vec![0; 1 << 16];
    loop {
        match output.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => return,
            // With the disk full, the program's next write fails, as it would have on a file.
            Ok(length) if log.output(&buffer[..length]).is_err() => return,
            Ok(_) => {}
        }
    }
}
