//! The machine's clocks.
#![allow(
    clippy::disallowed_methods,
    reason = "this is where the real clock is read"
)]

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use once_cell::sync::Lazy;

/// The machine's monotonic clock, which nothing can fake. Only differences mean anything.
#[inline]
pub fn real_ns() -> i64 {
    platform::real_ns()
}

/// The machine's date, which nothing can fake.
pub fn real_date_ns() -> i64 {
    platform::real_date_ns()
}

/// Waits in real time. A zero wait only lets others run. A signal may end it early.
pub fn sleep(duration: Duration) {
    if duration.is_zero() {
        #[cfg(target_os = "linux")]
        super::give_way::give_way();
        #[cfg(not(target_os = "linux"))]
        std::thread::yield_now();
    } else {
        platform::sleep(duration);
    }
}

/// The digits below a microsecond in each of our own timeouts, by which another process's census
/// tells them from a program's.
#[cfg(unix)]
const OWN_TIMEOUT_NS: u32 = 613;

/// `limit` for the kernel, marked as ours. `None` if it is as good as for ever.
#[cfg(unix)]
pub fn own_timeout(limit: Duration) -> Option<rustix::time::Timespec> {
    let mark_ns = (1000 + OWN_TIMEOUT_NS - limit.subsec_nanos() % 1000) % 1000;
    let mark = Duration::from_nanos(if limit.is_zero() { 0 } else { mark_ns.into() });
    limit.checked_add(mark)?.try_into().ok()
}

/// Whether a timeout with these nanoseconds came from [`own_timeout`].
#[cfg(target_os = "linux")]
pub fn is_own_timeout(tv_nsec: i64) -> bool {
    tv_nsec % 1000 == i64::from(OWN_TIMEOUT_NS)
}

/// The system clock's now: the date at the first read, plus the time elapsed since.
///
/// It is read through libc, so that it follows a timeline when the process is preloaded.
#[inline]
pub fn system_now_ns() -> i64 {
    static OFFSET_NS: Lazy<i64> = Lazy::new(|| system_wall_ns() as i64 - platform::elapsed_ns());
    *OFFSET_NS + platform::elapsed_ns()
}

/// The system clock's wall: the date as libc gives it.
pub fn system_wall_ns() -> i128 {
    match SystemTime::now().duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    }
}

#[cfg(target_os = "linux")]
pub(super) mod platform {
    use std::time::Duration;

    use rustix::time::{ClockId, clock_gettime};
    use tickline_model::time::SECOND_NS;

    #[inline]
    pub fn read_ns(clock: ClockId) -> i64 {
        let time = clock_gettime(clock);
        time.tv_sec * SECOND_NS + time.tv_nsec
    }

    #[inline]
    pub fn real_ns() -> i64 {
        read_ns(ClockId::Monotonic)
    }

    pub fn real_date_ns() -> i64 {
        read_ns(ClockId::Realtime)
    }

    pub fn sleep(duration: Duration) {
        if let Some(duration) = super::own_timeout(duration) {
            let _ = rustix::thread::nanosleep(&duration);
        }
    }

    /// `None` if there is no such clock.
    #[inline]
    pub fn read_through_libc_ns(clock: libc::clockid_t) -> Option<i64> {
        let mut time = std::mem::MaybeUninit::uninit();
        // SAFETY: the pointer is valid for a write, and is read only if the call has filled it.
        let time = unsafe {
            (libc::clock_gettime(clock, time.as_mut_ptr()) == 0).then(|| time.assume_init())?
        };
        #[allow(
            clippy::unnecessary_cast,
            reason = "the fields are narrower on 32-bit targets"
        )]
        Some(time.tv_sec as i64 * SECOND_NS + time.tv_nsec as i64)
    }

    #[inline]
    pub fn elapsed_ns() -> i64 {
        read_through_libc_ns(libc::CLOCK_MONOTONIC).expect("Linux has a monotonic clock")
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    pub use std::thread::sleep;
    use std::time::Instant;

    use once_cell::sync::Lazy;
    pub use real_ns as elapsed_ns;

    pub fn real_ns() -> i64 {
        static ORIGIN: Lazy<Instant> = Lazy::new(Instant::now);
        ORIGIN.elapsed().as_nanos() as i64
    }

    pub fn real_date_ns() -> i64 {
        super::system_wall_ns() as i64
    }
}
