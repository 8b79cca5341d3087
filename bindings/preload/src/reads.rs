//! The functions that read a clock.

use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed};

use libc::{clockid_t, time_t, timespec, timeval};

use crate::clock::{Clock, to_timespec, to_timeval};
use crate::timeline::{self, Timeline};
use crate::{kernel, live_wall, processor};

const TIME_UTC: c_int = 1;

/// Reads `clock` for the program.
#[inline(always)]
fn read(timeline: &Timeline, clock: Clock) -> timespec {
    match (clock, timeline.is_live) {
        (Clock::Wall, true) => read_live_wall(timeline),
        (Clock::Wall, false) => read_virtual_wall(timeline),
        (Clock::Monotonic, _) => read_monotonic(timeline),
        (Clock::Tai, _) => read_tai(timeline),
    }
}

// Each kind of read is compiled by itself, so that it pays for none of the others.

#[inline(never)]
fn read_live_wall(timeline: &Timeline) -> timespec {
    live_wall::read(timeline)
}

#[inline(never)]
fn read_virtual_wall(timeline: &Timeline) -> timespec {
    to_timespec(timeline.wall_ns(|| counted_now_ns(timeline)))
}

#[inline(never)]
fn read_monotonic(timeline: &Timeline) -> timespec {
    to_timespec(i128::from(counted_now_ns(timeline)) + timeline.lead_ns(Clock::Monotonic))
}

#[cold]
fn read_tai(timeline: &Timeline) -> timespec {
    let date = if timeline.is_live {
        read_live_wall(timeline)
    } else {
        read_virtual_wall(timeline)
    };
    let tv_sec = date.tv_sec + to_timespec(timeline.lead_ns(Clock::Tai)).tv_sec;
    timespec { tv_sec, ..date }
}

/// A virtual timeline's now. It tells the advancer if the thread does nothing but read it.
#[inline(always)]
fn counted_now_ns(timeline: &Timeline) -> i64 {
    let now_ns = timeline.page.header.now_ns.load(Acquire);
    // A signal handler that reads the clock in between can only spoil the count.
    let spins = &processor::local().spins;
    let mut counter = spins.get();
    let streak = counter.read(now_ns, voluntary_switches);
    spins.set(counter);
    if let Some(streak) = streak {
        report_spin(timeline, streak);
    }
    now_ns
}

#[cold]
fn report_spin(timeline: &Timeline, streak: u32) {
    /// Looking costs microseconds, so a thread that spins looks about once a second.
    const REPORTS_PER_LOOK: u32 = 1 << 16;
    static REPORTS: AtomicU32 = AtomicU32::new(1);
    if !timeline.is_apart() {
        timeline.member().report_spin(kernel::tid(), streak);
    }
    if REPORTS
        .fetch_add(1, Relaxed)
        .is_multiple_of(REPORTS_PER_LOOK)
    {
        timeline.check_is_open();
    }
}

#[cold]
#[inline(never)]
fn voluntary_switches() -> u64 {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    let arguments = [libc::RUSAGE_THREAD as usize, usage.as_mut_ptr() as usize];
    // SAFETY: the kernel fills `usage`, and zeroes are a valid one if it does not.
    unsafe {
        kernel::call(libc::SYS_getrusage, arguments);
        usage.assume_init().ru_nvcsw as u64
    }
}

#[inline(always)]
fn date() -> Option<timespec> {
    timeline::joined().map(|timeline| read(timeline, Clock::Wall))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_gettime(id: clockid_t, time: *mut timespec) -> c_int {
    if let Some(timeline) = timeline::joined()
        && let Some(clock) = timeline.clock(id)
        && !time.is_null()
    {
        // SAFETY: the caller's contract.
        unsafe { time.write(read(timeline, clock)) };
        return 0;
    }
    // SAFETY: the caller's contract.
    unsafe { next!(clock_gettime(id, time)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gettimeofday(time: *mut timeval, zone: *mut c_void) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        let Some(date) = date() else {
            return next!(gettimeofday(time, zone));
        };
        if let Some(time) = time.as_mut() {
            *time = to_timeval(date);
        }
        if zone.is_null() {
            return 0;
        }
        kernel::with_errno(kernel::call(libc::SYS_gettimeofday, [0, zone as usize])) as c_int
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn time(out: *mut time_t) -> time_t {
    // SAFETY: the caller's contract.
    unsafe {
        let Some(date) = date() else {
            return next!(time(out));
        };
        let seconds = date.tv_sec;
        if let Some(out) = out.as_mut() {
            *out = seconds;
        }
        seconds
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timespec_get(time: *mut timespec, base: c_int) -> c_int {
    // Each base of C23 is its clock's number plus one.
    // SAFETY: the caller's contract.
    unsafe {
        match next!(timespec_get(time, base)) {
            TIME_UTC.. if clock_gettime(base - 1, time) == 0 => base,
            _ => 0,
        }
    }
}

#[repr(C)]
struct Timeb {
    seconds: time_t,
    milliseconds: u16,
    zone: [i16; 2],
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ftime(out: *mut Timeb) -> c_int {
    let mut time = crate::clock::ZERO;
    // SAFETY: the caller's contract.
    unsafe {
        clock_gettime(libc::CLOCK_REALTIME, &mut time);
        let milliseconds = (time.tv_nsec / 1_000_000) as u16;
        out.write(Timeb {
            seconds: time.tv_sec,
            milliseconds,
            zone: [0; 2],
        });
    }
    0
}

/// The result is elapsed time, in hundredths of a second. The CPU times stay real.
#[unsafe(no_mangle)]
unsafe extern "C" fn times(cpu: *mut libc::tms) -> libc::clock_t {
    // SAFETY: the caller's contract.
    let real = unsafe { next!(times(cpu)) };
    match timeline::virtual_time() {
        Some(timeline) if real != -1 => {
            let time = read_monotonic(timeline);
            time.tv_sec * 100 + time.tv_nsec / 10_000_000
        }
        _ => real,
    }
}
