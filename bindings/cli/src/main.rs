//! The `tickline` command. Data goes to standard output, and messages to standard error.
#![cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "much serves only `run`")
)]

#[macro_use]
mod message;

mod arguments;
mod commands;
mod gate;
mod json;
mod log;
mod program;
mod progress;
#[cfg(target_os = "linux")]
mod relay;
#[cfg_attr(not(target_os = "linux"), path = "elsewhere/signals.rs")]
mod signals;
mod table;
mod wall_report;

use std::io;
use std::process::ExitCode;

use clap::Parser;

use commands::Command;

/// Like `grep`, the command keeps 1 for a line that did not come.
const FAILED: u8 = 2;
/// The same on every Unix. Windows has no name for it.
const SIGPIPE: i32 = 13;

/// Run programs on one virtual timeline, and make their dates wrong in ways that repeat exactly
#[derive(Parser)]
#[command(
    name = "tickline",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  tickline run -- bash -c 'date; sleep 3600; date'
  tickline create demo --at 2030-01-01
  tickline run --timeline demo --host db --detach -- redis-server
  tickline clock demo drift +300ppm --host db
  tickline advance demo 1h30m
  tickline remove demo"
)]
struct Tickline {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let command = Tickline::parse().command;
    let failed = match command {
        Command::Run(_) => program::FAILED,
        _ => FAILED,
    };
    command.execute().unwrap_or_else(|error| {
        let kind = error.downcast_ref().map(io::Error::kind);
        if kind == Some(io::ErrorKind::BrokenPipe) {
            // The reader, such as `head`, has all that it wants.
            signals::die_of(SIGPIPE);
        }
        say!("error: {error:#}");
        let unstarted = error.downcast_ref().map(program::Unstarted::status);
        unstarted.unwrap_or(failed).into()
    })
}
