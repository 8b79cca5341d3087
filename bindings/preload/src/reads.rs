//! The functions that read a clock.

use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;

use libc::{clockid_t, time_t, timespec, timeval};

use crate::clock::{Clock, to_timespec, to_timeval};
use crate::timeline::{self, Timeline};
use crate::{kernel, processor};

const TIME_UTC: c_int = 1;

/// Reads `clock` for the program, and tells the advancer if the thread does nothing else.
#[inline(always)]
fn read_ns(timeline: &Timeline, clock: Clock) -> i128 {
    let now_ns = timeline.now_ns();
    if !timeline.is_live {
        // A signal handler that reads the clock in between can only spoil the count.
        let spins = &processor::local().spins;
        let mut counter = spins.get();
        let streak = counter.read(now_ns, voluntary_switches);
        spins.set(counter);
        if let Some(streak) = streak {
            report_spin(timeline, streak);
        }
    }
    timeline.reading_ns(clock, now_ns)
}

#[cold]
fn report_spin(timeline: &Timeline, streak: u32) {
    /// Looking costs microseconds, so a thread that spins looks about once a second.
    const REPORTS_PER_LOOK: u32 = 1 << 16;
    static REPORTS: core::sync::atomic::AtomicU32 = core::sync::atomic::AtomicU32::new(1);
    timeline.member().report_spin(kernel::tid(), streak);
    if REPORTS
        .fetch_add(1, core::sync::atomic::Ordering::Relaxed)
        .is_multiple_of(REPORTS_PER_LOOK)
    {
        timeline.check_is_open();
    }
}

#[cold]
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
fn date_ns() -> Option<i128> {
    timeline::joined().map(|timeline| read_ns(timeline, Clock::Wall))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_gettime(id: clockid_t, time: *mut timespec) -> c_int {
    if let Some(timeline) = timeline::joined()
        && let Some(clock) = timeline.clock(id)
        && !time.is_null()
    {
        // SAFETY: the caller's contract.
        unsafe { time.write(to_timespec(read_ns(timeline, clock))) };
        return 0;
    }
    // SAFETY: the caller's contract.
    unsafe { next!(clock_gettime(id, time)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gettimeofday(time: *mut timeval, zone: *mut c_void) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        let Some(date_ns) = date_ns() else {
            return next!(gettimeofday(time, zone));
        };
        if let Some(time) = time.as_mut() {
            *time = to_timeval(date_ns);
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
        let Some(date_ns) = date_ns() else {
            return next!(time(out));
        };
        let seconds = to_timespec(date_ns).tv_sec;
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
        Some(timeline) if real != -1 => (read_ns(timeline, Clock::Monotonic) / 10_000_000) as _,
        _ => real,
    }
}
