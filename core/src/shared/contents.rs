//! What a timeline holds, for a process that need not have joined it: now, hosts and walls.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tickline_model::page::{Identity, Seat, WRITER_PATIENCE};

use super::Founding;
use super::platform::Directory;
use crate::error::Result;
use crate::os;
use crate::wall::Walls;

impl Directory {
    /// The timeline's name.
    pub fn name(&self) -> String {
        self.path()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// The timeline's now.
    pub fn now_ns(&self) -> i64 {
        self.page().now_ns(os::real_ns)
    }

    /// Whether the timeline has been closed or removed.
    pub fn is_closed(&self) -> bool {
        self.page().is_closed()
    }

    /// The process whose end is the timeline's end. `None` if it lasts until it is removed.
    pub fn owner_pid(&self) -> Option<i32> {
        self.page().header.owner.get().map(Identity::pid)
    }

    /// The timeline's time, seed and faults as they stand, from which a copy can be made.
    pub fn snapshot(&self) -> Founding<'static> {
        Founding {
            // Walls come first, so that none of their faults is dated after now.
            walls: Walls::load(self.page()),
            now_ns: self.now_ns(),
            seed: self.page().header.seed.load(SeqCst),
            live: self.page().is_live(),
            ..Founding::default()
        }
    }

    pub(super) fn edit_walls<T>(
        &self,
        patience: Duration,
        edit: impl FnOnce(&mut Walls) -> Result<T>,
    ) -> Result<T> {
        let _writer = self.lock_for_writing(patience)?;
        let mut walls = Walls::load(self.page());
        let result = edit(&mut walls)?;
        walls.store(self.page());
        Ok(result)
    }

    /// The index of `host`, which is added if it is new.
    pub(crate) fn host_index(&self, host: &str) -> Result<u32> {
        let known = self.page().walls.find(host.as_bytes());
        known.map_or_else(
            || self.edit_walls(WRITER_PATIENCE, |walls| walls.index(host)),
            Ok,
        )
    }

    /// A seat on `host` that comes after all those given out so far.
    pub(crate) fn new_seat(&self, host: &str) -> Result<Seat> {
        let host = self.host_index(host)?;
        Ok(Seat {
            host,
            rank: self.page().header.last_rank.fetch_add(1, SeqCst) + 1,
        })
    }
}
