//! Runs a blocking call until a deadline on the timeline.
//!
//! The real call is made with a timeout that never comes. When the deadline does, the reserved
//! signal interrupts it. The handler makes a futex report a timeout; any other call is made once
//! more with no time left, so its results are the real thing's.
//!
//! Nothing may sleep once its time is up. The kernel stretches even a timeout of zero to the
//! thread's timer slack, and the census would take that for a wait and move time on.
//!
//! A real timer raises the same signal now and then, so that the handler can notice a timeline
//! that has gone, or a live wall that has reached its date, without the program seeing a wake-up.
//!
//! Only its own thread touches a [`Wait`]: in the handler, or outside it with signals blocked.

mod abseil;
mod interpreter_lock;
pub mod ipc;
mod locks;
pub mod polls;
pub mod sleeps;

pub use abseil::BackOff;

use core::cell::Cell;
use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;
use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use libc::{clockid_t, itimerspec, siginfo_t, sigset_t, timespec, ucontext_t};

use crate::alarm::{Alarm, Due, LOOK_NS};
use crate::clock::{ZERO, to_timespec};
use crate::signal::{self, Mask};
use crate::timeline::{self, Timeline};
use crate::{kernel, processor};

/// Out of reach both as a duration and as a date.
pub const FAR: timespec = timespec {
    tv_sec: 1 << 33,
    tv_nsec: 0,
};

/// glibc's `_pthread_cleanup_buffer`. Its routine runs on cancellation and on `longjmp`.
type Cleanup = MaybeUninit<[usize; 4]>;

#[expect(improper_ctypes, reason = "libc only hands the wait back")]
unsafe extern "C" {
    fn _pthread_cleanup_push(buffer: *mut Cleanup, run: extern "C" fn(&Wait), wait: &Wait);
    fn _pthread_cleanup_pop(buffer: *mut Cleanup, should_run: c_int);
}

/// A deadline that the timeline, and not the kernel, has to keep.
#[derive(Clone, Copy)]
pub struct Limit {
    pub timeline: &'static Timeline,
    pub due: Due,
}

/// A wait that is under way, on the waiting thread's stack.
pub struct Wait {
    timeline: &'static Timeline,
    alarm: Cell<Alarm>,
    timeout: Cell<timespec>,
    look_timer: c_int,
    /// The reserved signal, and no other, cut the call short.
    was_interrupted: Cell<bool>,
    /// The reserved signal came. A call that has done part of its work shows no other sign.
    was_disturbed: Cell<bool>,
    /// The advancer's signal has arrived.
    was_signalled: Cell<bool>,
    outer: *const Wait,
}

impl Limit {
    /// `None`, here and below, means that the call should be made as it is.
    pub fn after(duration_ns: i128) -> Option<Self> {
        let timeline = timeline::joined()?;
        Some(Self {
            timeline,
            due: timeline.due_after(duration_ns)?,
        })
    }

    /// # Safety
    /// `time` is null or valid.
    pub unsafe fn on(clock: clockid_t, is_absolute: bool, time: *const timespec) -> Option<Self> {
        // SAFETY: the caller's promise.
        let (time, timeline) = (unsafe { time.as_ref() }?, timeline::joined()?);
        Some(Self {
            timeline,
            due: timeline.due(clock, is_absolute, time)?,
        })
    }

    /// # Safety
    /// `duration` is null or valid.
    pub unsafe fn within(duration: *const timespec) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::on(libc::CLOCK_MONOTONIC, false, duration) }
    }

    pub fn left_ns(self) -> i128 {
        self.timeline.left_ns(self.due).max(0)
    }

    /// Runs a call that takes a timeout, relative or absolute. `at_once` is the same call with no
    /// time left.
    pub fn wait<R: PartialEq + From<i8>>(
        self,
        at_once: impl Fn() -> R,
        call: impl Fn(*const timespec) -> R,
    ) -> R {
        if self.left_ns() == 0 {
            return at_once();
        }
        self.run(|wait, mask| {
            signal::set_mask(mask);
            wait.repeat(|| match wait.is_over() {
                true => at_once(),
                false => call(wait.timeout.as_ptr()),
            })
        })
    }

    /// [`Self::wait_masked`], after one try that does not block. That spares a busy server the
    /// system calls that a wait takes to set up.
    pub fn wait_for_readiness(
        self,
        mask: Option<&sigset_t>,
        mut call: impl FnMut(bool, *const sigset_t) -> c_int,
    ) -> c_int {
        match call(false, mask.map_or(core::ptr::null(), |mask| mask)) {
            0 if self.left_ns() > 0 => self.wait_masked(mask, call),
            result => result,
        }
    }

    /// Runs a call that swaps the signal mask for `mask` while it blocks, and so misses no signal.
    /// It is told whether to block for ever or not at all.
    pub fn wait_masked(
        self,
        mask: Option<&sigset_t>,
        mut call: impl FnMut(bool, *const sigset_t) -> c_int,
    ) -> c_int {
        if self.left_ns() == 0 {
            return call(false, mask.map_or(core::ptr::null(), |mask| mask));
        }
        self.run(|wait, own_mask| {
            let mask = mask.map_or(own_mask, signal::from_set);
            let mask = signal::to_set(mask & !signal::bit(self.timeline.signal));
            wait.repeat(|| call(!wait.is_over(), &mask))
        })
    }

    /// `block` starts with all signals blocked, and is given the mask to go back to.
    pub fn run<R>(self, block: impl FnOnce(&Wait, Mask) -> R) -> R {
        let Self { timeline, due } = self;
        // The reserved signal stays unblocked afterwards, so that a late one is never left
        // pending for the program's `sigwait` to find.
        let mask = signal::block_all() & !signal::bit(timeline.signal);
        let (tid, innermost) = (kernel::tid(), &processor::local().wait);
        let wait = Wait {
            timeline,
            alarm: Cell::new(Alarm::set(timeline, due, tid)),
            timeout: Cell::new(FAR),
            look_timer: create_look_timer(timeline, tid),
            was_interrupted: Cell::new(false),
            was_disturbed: Cell::new(false),
            was_signalled: Cell::new(false),
            outer: innermost.get(),
        };
        wait.look();
        innermost.set(&wait);
        let mut cleanup = Cleanup::uninit();
        // SAFETY: the buffer and the wait outlive the pop, or the unwinding that replaces it.
        unsafe { _pthread_cleanup_push(&mut cleanup, abandon, &wait) };
        let result = block(&wait, mask);
        signal::block_all();
        // SAFETY: it is the buffer that this thread pushed last.
        unsafe { _pthread_cleanup_pop(&mut cleanup, 0) };
        wait.finish();
        signal::set_mask(mask);
        result
    }
}

impl Wait {
    pub fn is_over(&self) -> bool {
        compiler_fence(SeqCst);
        self.timeout.get().tv_sec == 0
    }

    /// Whether the reserved signal is why the call just made stopped early.
    pub fn take_interruption(&self, is_partial: bool) -> bool {
        compiler_fence(SeqCst);
        let was_disturbed = self.was_disturbed.replace(false);
        self.was_interrupted.replace(false) || (is_partial && was_disturbed)
    }

    fn repeat<R: PartialEq + From<i8>>(&self, mut call: impl FnMut() -> R) -> R {
        let errno = kernel::errno();
        loop {
            let result = call();
            let is_eintr = result == R::from(-1) && kernel::errno() == libc::EINTR;
            if !(self.take_interruption(false) && is_eintr) {
                return result;
            }
            kernel::set_errno(errno);
        }
    }

    fn look(&self) {
        let (mut alarm, was_over) = (self.alarm.get(), self.is_over());
        if alarm.has_come(self.timeline) {
            self.timeout.set(ZERO);
        }
        self.alarm.set(alarm);
        // It goes on after the end, for a call that had not yet blocked when the signal came.
        let in_ns = match (was_over, self.is_over()) {
            (true, _) => LOOK_NS,
            (false, true) => LOOK_NS / 100,
            (false, false) => alarm.look_in_ns(self.timeline),
        };
        let when = itimerspec {
            it_value: to_timespec(in_ns.into()),
            it_interval: ZERO,
        };
        let arguments = [self.look_timer as usize, 0, &raw const when as usize, 0];
        // SAFETY: the setting is valid, and the old one is not asked for.
        unsafe { kernel::call(libc::SYS_timer_settime, arguments) };
    }

    /// All signals must be blocked.
    fn finish(&self) {
        processor::local().wait.set(self.outer);
        // SAFETY: it takes no pointer.
        unsafe { kernel::call(libc::SYS_timer_delete, [self.look_timer as usize]) };
        // The advancer fires and then signals. Left to arrive later, its signal would interrupt
        // a call that we do not repeat.
        if self.alarm.get().withdraw() && !self.was_signalled.get() {
            signal::take(self.timeline.signal, LOOK_NS);
        }
        self.alarm.get().release();
    }
}

extern "C" fn abandon(wait: &Wait) {
    let mask = signal::block_all();
    wait.finish();
    signal::set_mask(mask);
}

fn create_look_timer(timeline: &Timeline, tid: i32) -> c_int {
    // SAFETY: zeroes are a valid event.
    let mut event: libc::sigevent = unsafe { core::mem::zeroed() };
    event.sigev_notify = libc::SIGEV_THREAD_ID;
    event.sigev_signo = timeline.signal;
    event.sigev_notify_thread_id = tid;
    let mut id: c_int = 0;
    let clock = libc::CLOCK_MONOTONIC as usize;
    let arguments = [clock, &raw const event as usize, &raw mut id as usize];
    // SAFETY: the event is valid, and the kernel's timer ids are `int`s.
    match unsafe { kernel::call(libc::SYS_timer_create, arguments) } {
        0 => id,
        error => fail!(
            "a wait needs a kernel timer, and timer_create failed with error {}\n\
             help: check `ulimit -i`, and any seccomp filter",
            -error
        ),
    }
}

/// The handler of the reserved signal.
pub extern "C" fn on_signal(_: c_int, info: &siginfo_t, context: *mut c_void) {
    if info.si_code == libc::SI_TIMER {
        // Otherwise the census would search all threads for the one that has run.
        crate::thread_signals::announce(kernel::pid(), kernel::tid());
    }
    // SAFETY: a wait is in the list only while its frame lives.
    let follow = |wait: *const Wait| unsafe { wait.as_ref() };
    let innermost = follow(processor::local().wait.get());
    for wait in core::iter::successors(innermost, |wait| follow(wait.outer)) {
        wait.look();
        if info.si_code != libc::SI_TIMER {
            wait.was_signalled.set(wait.alarm.get().has_fired());
        }
        if !wait.is_over() && !wait.timeline.is_live {
            wait.timeline.check_is_open();
            if info.si_code == libc::SI_TIMER && !matches!(wait.alarm.get().due, Due::Real(_)) {
                wait.timeline.hint_if_unattended();
            }
        }
    }
    let Some(wait) = innermost else { return };
    wait.was_disturbed.set(true);
    // SAFETY: the kernel passes the interrupted context.
    let mut call = processor::Interrupted(unsafe { &mut *context.cast::<ucontext_t>() });
    if call.was_cut_short() {
        // glibc's locks would call the futex again by themselves.
        match wait.is_over() && call.fourth_argument() == wait.timeout.as_ptr() as usize {
            true => call.fail_with(libc::ETIMEDOUT),
            false => wait.was_interrupted.set(true),
        }
    }
}
