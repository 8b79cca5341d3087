//! One clock's place on a shared timeline: its entry and its slot.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tickline_model::page::{
    Deadline, Entrant, Identity, MAX_SLOTS, Member, Page, Seat, Slot, Wake,
};
use tickline_model::time::Class;

use super::members::{enter, identify, lives, or_after_evicting};
use super::platform::{Directory, Doorbell, Ringer};
use super::trace::Trace;
use crate::census::Sharing;
use crate::error::{Error, Result};
use crate::os;
use crate::wall::Walls;

/// No descriptor tells of the end of a timeline that has no owner, and whoever ends it may be killed
/// before it rings.
const CLOSED_CHECK: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Link {
    pub directory: Directory,
    pub seat: Seat,
    pub(super) identity: Identity,
    member: usize,
    pub(super) slot: usize,
    doorbell: Doorbell,
    pub(super) ringer: Ringer,
    pub(super) has_role: AtomicBool,
    pub(super) has_missed_a_wake: AtomicBool,
    pub trace: Trace,
}

impl Link {
    pub fn join(directory: Directory, seat: Seat) -> Result<Self> {
        // A preload that has yet to start would take what is claimed here for something left over
        // from before an `exec`, and free it. Its first read starts it.
        os::system_wall_ns();
        let (page, identity) = (directory.page(), identify(std::process::id()));
        let member = enter(
            page,
            Entrant {
                identity,
                seat,
                is_preloaded: false,
            },
        )?;
        let claim = || page.claim_slot(identity, os::thread_id(), seat, Wake::Pipe);
        let slot = or_after_evicting(page, claim).ok_or_else(|| {
            Error::OutOfRange(format!(
                "the timeline is full: it holds {MAX_SLOTS} waits at once"
            ))
        });
        let doorbell = slot.and_then(|slot| {
            let doorbell =
                Doorbell::open(&directory, slot).inspect_err(|_| page.slots()[slot].free());
            Ok((slot, doorbell?))
        });
        let (slot, doorbell) = doorbell.inspect_err(|_| page.members()[member].free(identity))?;
        let entry = &page.members()[member];
        for (field, fd) in entry.doorbell.iter().zip(doorbell.descriptors()) {
            field.store(fd, SeqCst);
        }
        entry.joined.store(1, SeqCst);
        Ok(Self {
            directory,
            seat,
            identity,
            member,
            slot,
            doorbell,
            ringer: Ringer::default(),
            has_role: false.into(),
            has_missed_a_wake: false.into(),
            trace: Trace::default(),
        })
    }

    #[inline]
    pub fn page(&self) -> &Page {
        self.directory.page()
    }

    pub fn member(&self) -> &Member {
        &self.page().members()[self.member]
    }

    pub fn slot(&self) -> &Slot {
        &self.page().slots()[self.slot]
    }

    pub fn sharing(&self) -> Sharing<'_> {
        Sharing {
            page: self.page(),
            directory: self.directory.path(),
            own_member: self.member,
        }
    }

    #[inline]
    pub fn now_ns(&self) -> i64 {
        self.page().now_ns(os::real_ns)
    }

    pub fn publish(&self, first: Option<(i64, Class)>) {
        match first {
            Some((deadline_ns, class)) => {
                self.page()
                    .arm(self.slot(), Deadline::Now(deadline_ns), class)
            }
            None => drop(self.slot().disarm()),
        }
    }

    /// The hosts that have a preloaded program.
    pub fn preloaded_hosts(&self) -> Vec<u32> {
        let members = self.page().members().iter();
        let preloaded =
            members.filter(|member| member.preloaded.load(SeqCst) != 0 && lives(member));
        preloaded.map(|member| member.seat().host).collect()
    }

    /// Blocks until this link's slot is rung, for at most `limit`. Fails if the timeline has ended.
    pub fn wait(&self, limit: Option<Duration>) -> Result<()> {
        let (page, owner) = (self.page(), self.directory.owner_pid());
        let limit = limit
            .into_iter()
            .chain(owner.is_none().then_some(CLOSED_CHECK))
            .min();
        let waited = if page.is_closed() {
            Ok(true)
        } else {
            self.doorbell.wait(limit)
        };
        let how = match waited {
            _ if page.is_closed() => "has been closed".into(),
            Ok(true) => return Ok(()),
            Ok(false) => {
                self.directory.remove_files();
                format!("has ended: its owner (pid {}) died", owner.unwrap_or(0))
            }
            Err(cause) => format!("can no longer be heard: {cause}"),
        };
        let name = self.directory.name();
        Err(Error::TimelineLost(format!("timeline {name:?} {how}")))
    }

    pub fn ring_own(&self) {
        self.doorbell.ring();
    }

    /// Changes the walls for every process, and has each look at its waits for a date.
    pub fn edit_walls<T>(
        &self,
        patience: Duration,
        edit: impl FnOnce(&mut Walls) -> Result<T>,
    ) -> Result<T> {
        let result = self.directory.edit_walls(patience, edit)?;
        self.tell_of_walls();
        if self.advancer().is_none() {
            self.release_overdue();
        }
        Ok(result)
    }

    /// Ends the timeline for every process.
    pub fn close(&self) {
        self.trace.end(self);
        self.page().close(|bell| self.wake_if_alive(bell));
        self.directory.remove_files();
    }
}

impl os::Herald for Link {
    fn futex_value(&self) -> u32 {
        self.page().announced_futex_value()
    }

    fn announce(&self, tid: i32) {
        self.page().announce_wake(self.identity.pid(), tid);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // In a forked child, the entry and the slot are still the parent's.
        if self.identity.pid() == std::process::id() as i32 {
            self.give_up_advancer_role();
            self.slot().free();
            self.member().free(self.identity);
        }
    }
}
