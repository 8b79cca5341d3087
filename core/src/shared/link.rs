//! One clock's place on a shared timeline: its entry, its slot, and the advancer's view of all slots.

use std::cmp::Ordering;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::time::Duration;

use tickline_model::page::{
    Armed, Deadline, MAX_MEMBERS, MAX_SLOTS, Member, Page, Seat, Slot, Wake,
};
use tickline_model::time::Class;

use super::Founding;
use super::platform::{self, Directory, Doorbell, Ringer};
use super::trace::Trace;
use crate::census::Sharing;
use crate::error::{Error, Result};
use crate::os;
use crate::wall::Walls;

/// The slot that fires next.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Next {
    pub deadline_ns: i64,
    pub pid: i32,
    pub is_own: bool,
    index: usize,
    pub(super) armed: Armed,
}

#[derive(Debug)]
pub(crate) struct Link {
    pub directory: Directory,
    pub seat: Seat,
    pid: i32,
    member: usize,
    slot: usize,
    doorbell: Doorbell,
    ringer: Ringer,
    has_missed_a_wake: AtomicBool,
    pub trace: Trace,
}

impl Link {
    pub fn join(directory: Directory, seat: Seat) -> Result<Self> {
        // A preload that has yet to start would take what is claimed here for something left over
        // from before an `exec`, and free it. Its first read starts it.
        os::system_wall_ns();
        let (page, pid) = (directory.page(), std::process::id() as i32);
        let member = enter(page, pid, seat)?;
        let claim = || page.claim_slot(pid, os::thread_id(), seat, Wake::Pipe);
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
        let (slot, doorbell) = doorbell.inspect_err(|_| page.members()[member].free())?;
        let entry = &page.members()[member];
        for (field, fd) in entry.doorbell.iter().zip(doorbell.descriptors()) {
            field.store(fd, SeqCst);
        }
        entry.joined.store(1, SeqCst);
        Ok(Self {
            directory,
            seat,
            pid,
            member,
            slot,
            doorbell,
            ringer: Ringer::default(),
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

    /// For the advancer alone.
    pub fn set_now(&self, now_ns: i64) {
        self.trace.leave(self, now_ns);
        self.page().header.now_ns.store(now_ns, Release);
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
        let name = self.directory.name();
        let is_closed = || self.page().header.closed.load(SeqCst) != 0;
        let owner_lives = is_closed() || self.doorbell.wait(limit);
        if is_closed() {
            return Err(Error::TimelineLost(format!(
                "timeline {name:?} has been closed"
            )));
        }
        if !owner_lives {
            let owner = self.page().header.owner_pid.load(Relaxed);
            self.directory.remove_files();
            return Err(Error::TimelineLost(format!(
                "timeline {name:?} has ended: its owner (pid {owner}) died"
            )));
        }
        Ok(())
    }

    pub fn ring_own(&self) {
        self.doorbell.ring();
    }

    /// Every armed slot, with its deadline on now.
    pub fn pending(&self, now_ns: i64) -> impl Iterator<Item = Next> {
        let page = self.page();
        page.slots()
            .iter()
            .enumerate()
            .filter_map(move |(index, slot)| {
                let armed = slot.armed()?;
                let deadline_ns = match armed.deadline {
                    Deadline::Now(deadline_ns) => deadline_ns,
                    Deadline::Wall(wall_ns) => page
                        .walls
                        .read(armed.seat.host)
                        .reaches(wall_ns.into(), now_ns)?,
                };
                Some(Next {
                    deadline_ns,
                    pid: slot.pid(),
                    is_own: index == self.slot,
                    index,
                    armed,
                })
            })
    }

    pub fn next(&self, now_ns: i64) -> Option<Next> {
        self.pending(now_ns).min_by(|a, b| self.compare(a, b))
    }

    /// Law 1.
    fn compare(&self, a: &Next, b: &Next) -> Ordering {
        let name = |next: &Next| self.page().walls.name(next.armed.seat.host);
        let place = |next: &Next| (next.armed.seat.rank, next.armed.ticket);
        (a.deadline_ns, a.armed.class)
            .cmp(&(b.deadline_ns, b.armed.class))
            .then_with(|| name(a).as_bytes().cmp(name(b).as_bytes()))
            .then_with(|| place(a).cmp(&place(b)))
    }

    pub fn fire(&self, next: Next) -> Result<()> {
        self.trace.fire(self, next);
        if !self.page().slots()[next.index].fire(next.armed.ticket) {
            return Ok(());
        }
        self.wake(next.index)
            .map_err(Error::os(format_args!("wake pid {}", next.pid)))
    }

    /// After a failure, this link's next advance wakes every fired slot again.
    fn wake(&self, index: usize) -> std::io::Result<()> {
        let woken = self.ringer.wake(&self.directory, index);
        woken.inspect_err(|_| self.has_missed_a_wake.store(true, SeqCst))
    }

    /// Fires what is due in other processes when no advancer will.
    fn release_overdue(&self) {
        let now_ns = self.now_ns();
        let overdue = self
            .pending(now_ns)
            .filter(|next| next.deadline_ns <= now_ns && !next.is_own)
            .filter(|next| self.may_wake(&self.page().slots()[next.index]));
        overdue.for_each(|next| drop(self.fire(next)));
    }

    /// The living process that has the advancer's role.
    pub fn advancer(&self) -> Option<i32> {
        let pid = self.page().header.advancer_pid.load(SeqCst);
        let mut entries = self
            .page()
            .members()
            .iter()
            .filter(|member| member.pid() == pid);
        (pid != 0 && entries.any(lives)).then_some(pid)
    }

    pub fn take_advancer_role(&self) -> Result<()> {
        let role = &self.page().header.advancer_pid;
        loop {
            let holder = role.load(SeqCst);
            if let Some(pid) = self.advancer() {
                return Err(Error::AlreadyAdvancing(format!(
                    "timeline {:?} is already being advanced, by pid {pid}",
                    self.directory.name()
                )));
            }
            if role
                .compare_exchange(holder, self.pid, SeqCst, SeqCst)
                .is_ok()
            {
                if self.has_missed_a_wake.swap(false, SeqCst) || holder != 0 {
                    // The dead advancer may have fired a slot and not woken it.
                    self.wake_where(Slot::has_fired);
                }
                return Ok(());
            }
        }
    }

    pub fn give_up_advancer_role(&self) {
        self.trace.look(self);
        self.page().header.advancer_pid.store(0, SeqCst);
        self.release_overdue();
    }

    /// Outside an advance nobody clears the dead away, and a signal would kill a stranger that has
    /// been given a dead process's pid.
    fn may_wake(&self, slot: &Slot) -> bool {
        let pid = slot.pid();
        let mut entries = self.page().members().iter();
        pid != 0
            && (slot.wake() == Wake::Pipe
                || entries.any(|member| member.pid() == pid && lives(member)))
    }

    fn wake_where(&self, chosen: impl Fn(&Slot) -> bool) {
        let slots = self.page().slots().iter().enumerate();
        for (index, _) in slots.filter(|(_, slot)| chosen(slot) && self.may_wake(slot)) {
            drop(self.wake(index));
        }
    }

    /// Changes the walls for every process, and has each look at its waits for a date.
    pub fn edit_walls<T>(&self, edit: impl FnOnce(&mut Walls) -> Result<T>) -> Result<T> {
        let result = self.directory.edit_walls(edit)?;
        self.wake_where(Slot::follows_walls);
        if self.advancer().is_none() {
            self.release_overdue();
        }
        Ok(result)
    }

    /// Ends the timeline for every process.
    pub fn close(&self) {
        self.trace.end(self);
        self.page().header.closed.store(1, SeqCst);
        self.wake_where(|slot| slot.wake() == Wake::Pipe || slot.armed().is_some());
        self.directory.remove_files();
    }
}

impl os::Herald for Link {
    fn futex_value(&self) -> u32 {
        self.page().announced_futex_value()
    }

    fn announce(&self, tid: i32) {
        self.page().announce_wake(self.pid, tid);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // In a forked child, the entry and the slot are still the parent's.
        if self.pid == std::process::id() as i32 {
            self.slot().free();
            self.member().free();
        }
    }
}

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
        self.page().header.closed.load(SeqCst) != 0
    }

    /// The process whose end is the timeline's end. `None` if it lasts until it is removed.
    pub fn owner_pid(&self) -> Option<i32> {
        Some(self.page().header.owner_pid.load(SeqCst)).filter(|&pid| pid != 0)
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

    fn edit_walls<T>(&self, edit: impl FnOnce(&mut Walls) -> Result<T>) -> Result<T> {
        let _writer = self.lock_for_writing()?;
        let mut walls = Walls::load(self.page());
        let result = edit(&mut walls)?;
        walls.store(self.page());
        Ok(result)
    }

    /// The index of `host`, which is added if it is new.
    pub(crate) fn host_index(&self, host: &str) -> Result<u32> {
        let known = self.page().walls.find(host.as_bytes());
        known.map_or_else(|| self.edit_walls(|walls| walls.index(host)), Ok)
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

pub(crate) fn lives(member: &Member) -> bool {
    let seen_ns = member.seen_ns.load(SeqCst);
    seen_ns == 0 || platform::is_alive(member.pid(), seen_ns)
}

pub(super) fn enter(page: &Page, pid: i32, seat: Seat) -> Result<usize> {
    or_after_evicting(page, || {
        page.claim_member(pid, seat, platform::boottime_ns())
    })
    .ok_or_else(|| {
        Error::OutOfRange(format!(
            "the timeline is full: it holds {} processes at once",
            MAX_MEMBERS / 2
        ))
    })
}

/// The advancer clears the dead away, but a timeline can fill up while nobody advances.
fn or_after_evicting(page: &Page, claim: impl Fn() -> Option<usize>) -> Option<usize> {
    claim().or_else(|| {
        let dead = page.members().iter().filter(|member| !lives(member));
        dead.for_each(|member| page.evict(member.pid()));
        claim()
    })
}
