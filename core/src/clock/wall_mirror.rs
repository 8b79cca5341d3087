//! A copy of a private clock's walls that is read without the clock's lock.
//!
//! It is written under that lock. A reader that meets a write falls back on taking it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use once_cell::race::OnceBox;
use tickline_model::wall::{RecordCell, date_ns};

use crate::wall::{MAX_HOSTS, Walls};

#[derive(Default)]
pub(super) struct WallMirror {
    /// Odd during a write, and 0 until the first fault.
    version: AtomicU64,
    common: RecordCell,
    /// Most clocks never have a host, and should not pay for the table.
    hosts: OnceBox<[OnceBox<RecordCell>; MAX_HOSTS]>,
}

impl WallMirror {
    /// `None` if a write got in the way.
    #[inline]
    pub fn wall_ns(&self, host: u32, now_ns: i64) -> Option<i128> {
        let version = self.version.load(Acquire);
        if version == 0 {
            return Some(now_ns.into());
        }
        let own = || {
            self.hosts
                .get()?
                .get((host as usize).wrapping_sub(1))?
                .get()
        };
        let wall_ns = date_ns(&self.common, own(), now_ns);
        fence(Acquire);
        (version.is_multiple_of(2) && self.version.load(Relaxed) == version).then_some(wall_ns)
    }

    pub fn copy_from(&self, walls: &Walls) {
        let version = self.version.load(Relaxed) | 1;
        self.version.store(version, Relaxed);
        fence(Release);
        self.common.store(&walls.wall(0).common);
        for host in walls.hosts().skip(1) {
            let table = || Box::new([const { OnceBox::new() }; MAX_HOSTS]);
            let cell = self.hosts.get_or_init(table)[host as usize - 1].get_or_init(Box::default);
            cell.store(&walls.wall(host).own);
        }
        self.version.store(version + 1, Release);
    }
}
