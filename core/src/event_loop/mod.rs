//! When an advancer that runs on a libuv loop, as JavaScript does, has nothing left to do.
//!
//! A binding reports what the loop holds. The rules that make an observation of that are here.

#[cfg(test)]
mod tests;
#[cfg(target_os = "linux")]
mod workers;

#[cfg(target_os = "linux")]
use workers::Workers;

use crate::{Own, OwnSockets};

/// A program that queues immediates for this many turns without a break is polling for something,
/// which may well be a timer.
const MOST_TURNS_FOR_IMMEDIATES: u32 = 1000;

const IO: Own<'_> = Own::Running("this thread's file, network or crypto work (see `waitForIo`)");
const COMPILING: Own<'_> = Own::Running("a compilation of WebAssembly (see `waitForIo`)");
const WORKER: Own<'_> = Own::Running("a worker thread (see `waitForIo`)");
const CONNECTING: Own<'_> = Own::Awaiting("a connection or a name look-up by this thread");
const CHILD: Own<'_> = Own::Awaiting("the output of a child process");

/// The advancer's loop. The last two methods are slower, and are called less often.
pub trait EventLoop {
    /// How many requests are in flight.
    fn requests(&self) -> u32;
    /// How many handles keep the loop alive.
    fn handles(&self) -> u32;
    /// Whether I/O has arrived that the loop has not served.
    fn has_io(&self) -> bool;
    /// Whether the engine has background work that will end in a callback.
    fn is_compiling(&self) -> bool;
    /// The sockets that the loop watches.
    fn sockets(&self) -> OwnSockets;
    /// What the handles that keep the loop alive are.
    fn kinds(&self) -> Kinds;
    /// What the requests, immediates and children are.
    fn waits(&self) -> Waits;
}

/// Which kinds of handle keep a loop alive.
#[derive(Clone, Copy, Debug, Default)]
pub struct Kinds {
    /// A TCP connection, a UDP socket, or a Unix socket that is connected to a server.
    pub connection: bool,
    /// One by which another thread calls in: a worker, a message port or a native addon's.
    pub doorbell: bool,
    /// A child process.
    pub child: bool,
    /// The one that runs immediates.
    pub immediates: bool,
    /// One that is closing, and calls back at the end of this turn.
    pub closing: bool,
}

/// What only the language knows of a loop's work.
#[derive(Clone, Copy, Debug, Default)]
pub struct Waits {
    /// Requests to connect, or to look up a name.
    pub connects: u32,
    /// Requests to write to a socket or a pipe, or to shut one down.
    pub writes: u32,
    /// Immediates that are queued, the advancer's own included.
    pub immediates: u32,
    /// Children, not on the timeline, whose whole output is awaited.
    pub children: u32,
}

/// Where in the loop the advancer stands, and what it is doing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Turn {
    /// The loop has polled for I/O since the last judgement.
    pub has_polled: bool,
    /// Immediates that this thread's advances have queued for their next steps.
    pub own_immediates: u32,
    /// Other work in hand: immediates of the runtime's own, or modules that a test runner fetches.
    pub runtime_work: u32,
    /// Workers that this thread is known to have, whether or not they keep the loop alive.
    pub workers: u32,
    /// The program's immediates are timers on the clock, so real ones are none of its work.
    pub has_fake_immediates: bool,
    /// The advance skips.
    pub skips: bool,
    /// The clock is shared.
    pub is_shared: bool,
}

/// What the advancer does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Turn the loop once more.
    TurnAgain,
    /// Take a step with this observation, watching these sockets.
    Step(Own<'static>, OwnSockets),
}

/// What is remembered of one thread's loop.
#[derive(Debug, Default)]
pub struct LoopWatch {
    handles_at_poll: u32,
    kinds: Option<Kinds>,
    turns_for_immediates: u32,
    workers: Workers,
}

impl LoopWatch {
    /// Says that this thread is a worker, started through `ancestors`. Its process's other threads
    /// may then be unrelated tests. Gives the ancestors of any that it starts.
    pub fn begin_as_worker(&mut self, ancestors: &[i32]) -> Vec<i32> {
        self.workers.begin_as_worker(ancestors)
    }

    /// Says that this thread has just started a worker.
    pub fn started_worker(&mut self) {
        self.workers.started_one();
    }

    /// Judges the loop, just before a step.
    #[inline]
    pub fn judge(&mut self, event_loop: &impl EventLoop, turn: Turn) -> Verdict {
        let kinds = match self.kinds {
            // The handle that runs immediates cannot change while the advance has some queued.
            Some(kinds) if !turn.has_polled && turn.own_immediates > 0 => kinds,
            _ => *self.kinds.insert(event_loop.kinds()),
        };
        let has_immediates = kinds.immediates || turn.own_immediates > 0;
        // No I/O arrives for that handle, and the garbage collector starts it at any moment.
        let handles = event_loop.handles().saturating_sub(has_immediates.into());
        if turn.has_polled {
            self.handles_at_poll = handles;
        }
        // A handle that has started since the last poll is not yet among the descriptors probed.
        if handles != self.handles_at_poll
            || turn.runtime_work > 0
            || ((handles > 0 || turn.is_shared) && event_loop.has_io())
        {
            return Verdict::Step(IO, OwnSockets::Default);
        }
        if event_loop.is_compiling() {
            return Verdict::Step(COMPILING, OwnSockets::Default);
        }
        let requests = event_loop.requests();
        let has_workers = kinds.doorbell || turn.workers > 0;
        let minds_immediates = has_immediates && !turn.has_fake_immediates;
        // An explicit advance on a private clock is a drop-in for ticks that wait for no answer.
        let minds_children = kinds.child && (turn.skips || turn.is_shared);
        let waits = match requests > 0 || minds_immediates || minds_children {
            true => event_loop.waits(),
            false => Waits::default(),
        };
        if self.owes_a_turn(minds_immediates && waits.immediates > turn.own_immediates) {
            return Verdict::TurnAgain;
        }
        // Crypto and zlib work has no name, so work is whatever is left over. A write that is stuck
        // behind its reader may be waiting for a timer.
        let own = if kinds.closing || requests > waits.connects + waits.writes {
            IO
        } else if has_workers && self.workers.have_stirred() {
            WORKER
        } else if waits.connects > 0 {
            CONNECTING
        } else if minds_children && waits.children > 0 {
            CHILD
        } else {
            Own::Idle
        };
        let sockets = if !turn.skips && !turn.is_shared {
            OwnSockets::Default
        } else if has_workers && self.workers.are_all_ours() {
            OwnSockets::All
        } else if turn.is_shared {
            // Participants may talk to any of the process's sockets.
            match event_loop.sockets() {
                OwnSockets::InEpoll(fd) => OwnSockets::AwaitedIn(fd),
                all => all,
            }
        } else if kinds.connection {
            event_loop.sockets()
        } else {
            OwnSockets::Default
        };
        Verdict::Step(own, sockets)
    }

    #[inline]
    fn owes_a_turn(&mut self, has_immediates: bool) -> bool {
        self.turns_for_immediates = match has_immediates {
            true => self.turns_for_immediates.saturating_add(1),
            false => 0,
        };
        (1..=MOST_TURNS_FOR_IMMEDIATES).contains(&self.turns_for_immediates)
    }
}

/// Only Linux says whether another thread has work.
#[cfg(not(target_os = "linux"))]
#[derive(Debug, Default)]
struct Workers;

#[cfg(not(target_os = "linux"))]
impl Workers {
    fn begin_as_worker(&mut self, _ancestors: &[i32]) -> Vec<i32> {
        Vec::new()
    }

    fn started_one(&mut self) {}

    fn are_all_ours(&self) -> bool {
        false
    }

    fn have_stirred(&mut self) -> bool {
        false
    }
}
