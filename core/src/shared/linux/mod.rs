//! Sharing on Linux.

mod carried;
mod directory;
mod draft;
mod process;
mod root;
mod site;
mod wake;

pub(crate) use carried::carried_preload;
pub use directory::Directory;
pub(crate) use process::{Process, Standing, own_module};
pub(crate) use wake::{Doorbell, Ringer};

pub(crate) use crate::os::procfs::{boottime_ns, is_alive};

/// Whether this build can share a timeline between processes.
pub const CAN_SHARE: bool = true;
