//! Where a page's pids and real times have a meaning: one run of one machine, in one pid namespace.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering::Relaxed;

use tickline_model::page::{Header, boot_mark};

/// Either part is 0 if it is not known.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    boot: u64,
    pid_namespace: u64,
}

impl Site {
    pub fn here() -> Self {
        Self {
            boot: fs::read("/proc/sys/kernel/random/boot_id").map_or(0, |id| boot_mark(&id)),
            pid_namespace: fs::metadata("/proc/self/ns/pid").map_or(0, |link| link.ino()),
        }
    }

    pub fn write_to(self, header: &Header) {
        header.boot.store(self.boot, Relaxed);
        header.pid_namespace.store(self.pid_namespace, Relaxed);
    }

    /// Why the page's pids would name strangers here, if they would.
    pub fn mismatch(self, header: &Header) -> Option<&'static str> {
        let differ = |own: u64, found: u64| own != 0 && found != 0 && own != found;
        if differ(self.boot, header.boot.load(Relaxed)) {
            Some(
                "it was made before this machine last started, or on another\nhelp: remove it, and make it again",
            )
        } else if differ(self.pid_namespace, header.pid_namespace.load(Relaxed)) {
            Some("it belongs to another PID namespace\nhelp: give the container --pid=host")
        } else {
            None
        }
    }
}
