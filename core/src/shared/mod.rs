//! One timeline for many processes: a private directory that holds a memory-mapped page.
//!
//! All that is particular to an operating system is in `platform`.

mod contents;
mod firing;
mod launch;
mod link;
mod members;
mod name;
#[cfg_attr(all(target_os = "linux", feature = "shared"), path = "linux/mod.rs")]
#[cfg_attr(
    not(all(target_os = "linux", feature = "shared")),
    path = "unsupported.rs"
)]
pub(crate) mod platform;
mod preload;
mod programs;
mod refusal;
#[cfg_attr(
    not(all(target_os = "linux", feature = "shared", feature = "recording")),
    path = "untraced.rs"
)]
mod trace;

pub(crate) use firing::Next;
pub use launch::Launch;
pub(crate) use link::Link;
pub(crate) use members::lives;
pub use name::checked_name;
pub use platform::{CAN_SHARE, Directory};
pub use preload::set_preload_path;
pub use programs::Exit;
pub(crate) use programs::Programs;
pub use refusal::{check_command, check_program};

/// What a new timeline starts as.
#[derive(Clone, Debug, Default)]
pub struct Founding<'a> {
    /// Its name, or `None` for one made up.
    pub name: Option<&'a str>,
    /// Now.
    pub now_ns: i64,
    /// Its seed.
    pub seed: u64,
    /// Whether now follows real elapsed time.
    pub live: bool,
    /// Whether it outlives this process.
    pub lasting: bool,
    /// Its hosts and their faults.
    pub walls: crate::wall::Walls,
}
