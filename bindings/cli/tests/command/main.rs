//! The command, run as a user runs it. `make test-cli` builds the preload that it needs.

mod advance;
mod clock;
mod examples;
mod gate;
mod help;
mod logs;
mod run;
mod safety;
mod sandbox;
mod status;
mod trace;
