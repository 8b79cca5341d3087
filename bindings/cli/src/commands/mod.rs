//! One file for each subcommand.

mod advance;
mod clock;
mod completions;
mod create;
mod gate;
mod list;
mod logs;
mod man;
mod remove;
#[cfg_attr(not(target_os = "linux"), path = "../elsewhere/run.rs")]
mod run;
mod status;
mod suspend;
mod trace;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Run),
    Create(create::Create),
    Advance(advance::Advance),
    Suspend(suspend::Suspend),
    Clock(clock::Clock),
    Status(status::Status),
    Logs(logs::Logs),
    List(list::List),
    Remove(remove::Remove),
    #[command(subcommand)]
    Trace(trace::Trace),
    Gate(gate::Gate),
    Completions(completions::Completions),
    Man(man::Man),
}

impl Command {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let done = |()| ExitCode::SUCCESS;
        match self {
            Self::Run(command) => command.execute(),
            Self::Create(command) => command.execute().map(done),
            Self::Advance(command) => command.execute(),
            Self::Suspend(command) => command.execute(),
            Self::Clock(command) => command.execute().map(done),
            Self::Status(command) => command.execute().map(done),
            Self::Logs(command) => command.execute().map(done),
            Self::List(command) => command.execute().map(done),
            Self::Remove(command) => command.execute(),
            Self::Trace(command) => command.execute(),
            Self::Gate(command) => command.execute(),
            Self::Completions(command) => command.execute().map(done),
            Self::Man(command) => command.execute().map(done),
        }
    }
}
