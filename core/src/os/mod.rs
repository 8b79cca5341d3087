//! tickline's own clock reads and timed waits.
//!
//! On Linux these are raw system calls, so that they stay real inside a preloaded process.

#[cfg(all(target_os = "linux", feature = "shared"))]
mod file_lock;
#[cfg(target_os = "linux")]
mod give_way;
mod parker;
#[cfg(target_os = "linux")]
pub(crate) mod procfs;
#[cfg(unix)]
mod readiness;
#[cfg(target_os = "linux")]
pub(crate) mod socket_diag;
mod thread;
mod time;
#[cfg(target_os = "linux")]
pub(crate) mod tripwires;

#[cfg(all(target_os = "linux", feature = "shared"))]
pub(crate) use file_lock::FileLock;
pub(crate) use parker::Herald;
pub use parker::Parker;
#[cfg(unix)]
pub use readiness::{Readiness, wait_readable};
pub(crate) use thread::{
    NOT_KNOWN_ALONE, fork_count, only_thread_flag, spawn, thread_id, times_waited,
};
#[cfg(target_os = "linux")]
pub(crate) use time::is_own_timeout;
#[cfg(unix)]
pub use time::own_timeout;
pub(crate) use time::system_now_ns;
pub use time::{real_date_ns, real_ns, sleep, system_wall_ns};
