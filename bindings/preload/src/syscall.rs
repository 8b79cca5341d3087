//! libc's `syscall`, through which Rust, C++ and others wait on futexes.

use core::ffi::{c_int, c_long};

use libc::{CLOCK_MONOTONIC, CLOCK_REALTIME, clockid_t, sigset_t, timespec};

use crate::clock::{ZERO, from_timespec, to_timespec};
use crate::timers::{fd, itimer, posix};
use crate::waits::{Limit, ipc, polls, sleeps};
use crate::{kernel, launch, reads, set_date, timeline};

const FUTEX_LOCK_PI2: c_int = 13;
const SYS_FUTEX_WAIT: c_long = 455;

/// Which argument of a call is its timeout, on which clock, and whether it is absolute.
fn timeout_of(number: c_long, arguments: &[usize; 6]) -> Option<(usize, clockid_t, bool)> {
    Some(match number {
        libc::SYS_futex => {
            let operation = arguments[1] as c_int;
            let is_on_wall = operation & libc::FUTEX_CLOCK_REALTIME != 0;
            let clock = if is_on_wall {
                CLOCK_REALTIME
            } else {
                CLOCK_MONOTONIC
            };
            match operation & libc::FUTEX_CMD_MASK {
                libc::FUTEX_WAIT => (3, clock, false),
                libc::FUTEX_WAIT_BITSET | libc::FUTEX_WAIT_REQUEUE_PI | FUTEX_LOCK_PI2 => {
                    (3, clock, true)
                }
                libc::FUTEX_LOCK_PI => (3, CLOCK_REALTIME, true),
                _ => return None,
            }
        }
        libc::SYS_futex_waitv => (3, arguments[4] as clockid_t, true),
        SYS_FUTEX_WAIT => (4, arguments[5] as clockid_t, true),
        libc::SYS_mq_timedsend | libc::SYS_mq_timedreceive => (4, CLOCK_REALTIME, true),
        libc::SYS_io_getevents => (4, CLOCK_MONOTONIC, false),
        _ => return None,
    })
}

/// The same call with no time left.
///
/// # Safety
/// The arguments suit the call.
unsafe fn at_once(number: c_long, mut arguments: [usize; 6], timeout_index: usize) -> isize {
    let [word, operation, value, ..] = arguments;
    let waits = [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET];
    if number == libc::SYS_futex && waits.contains(&(operation as c_int & libc::FUTEX_CMD_MASK)) {
        // Moving no waiters only compares the word, as a wait does first, and never sleeps.
        let compare = libc::FUTEX_CMP_REQUEUE | operation as c_int & libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the caller's promise.
        return match unsafe { kernel::call(number, [word, compare as usize, 0, 0, word, value]) } {
            0.. => -libc::ETIMEDOUT as isize,
            error => error,
        };
    }
    arguments[timeout_index] = &ZERO as *const timespec as usize;
    // SAFETY: the caller's promise.
    unsafe { kernel::call(number, arguments) }
}

/// Runs a call whose libc function hides that the kernel writes back the time left.
///
/// # Safety
/// `duration` is null or valid.
unsafe fn counting_down(duration: *mut timespec, call: impl FnOnce() -> c_int) -> Option<c_int> {
    // SAFETY: the caller's promise.
    unsafe {
        let (limit, result) = (Limit::within(duration)?, call());
        let left = to_timespec(limit.left_ns());
        // The kernel lets it be in read-only memory if it is zero.
        if from_timespec(&left) != from_timespec(&*duration) {
            *duration = left;
        }
        Some(result)
    }
}

/// Sends a call that has a libc function of the same shape to our stand-in for that function.
///
/// # Safety
/// The arguments suit the call.
unsafe fn redirect(number: c_long, [a, b, c, d, e, f]: [usize; 6]) -> Option<c_long> {
    let timeline = timeline::joined()?;
    // The kernel's masks are shorter than libc's.
    let widen = |mask: usize| {
        // SAFETY: the caller's promise.
        unsafe { (mask as *const u64).as_ref() }.map(|&mask| crate::signal::to_set(mask))
    };
    let pointer = |mask: &Option<sigset_t>| mask.as_ref().map_or(core::ptr::null(), |mask| mask);
    // glibc's name for a timer that starts no thread is the kernel's number for it.
    let timer = a as u32 as libc::timer_t;
    // SAFETY: the caller's promise.
    let result = unsafe {
        match number {
            libc::SYS_clock_gettime if timeline.clock(a as _).is_some() => {
                reads::clock_gettime(a as _, b as _)
            }
            libc::SYS_gettimeofday => reads::gettimeofday(a as _, b as _),
            libc::SYS_clock_settime => set_date::clock_settime(a as _, b as _),
            libc::SYS_settimeofday => set_date::settimeofday(a as _, b as _),
            libc::SYS_clock_adjtime => set_date::clock_adjtime(a as _, b as _),
            libc::SYS_adjtimex => set_date::clock_adjtime(CLOCK_REALTIME, a as _),
            libc::SYS_nanosleep => sleeps::nanosleep(a as _, b as _),
            libc::SYS_clock_nanosleep => {
                match sleeps::clock_nanosleep(a as _, b as _, c as _, d as _) {
                    0 => 0,
                    code => kernel::failure(code),
                }
            }
            libc::SYS_ppoll => counting_down(c as _, || {
                polls::ppoll(a as _, b as _, c as _, pointer(&widen(d)))
            })?,
            libc::SYS_pselect6 => counting_down(e as _, || {
                let mask = (f as *const usize).as_ref().and_then(|&mask| widen(mask));
                polls::pselect(a as _, b as _, c as _, d as _, e as _, pointer(&mask))
            })?,
            libc::SYS_rt_sigtimedwait => ipc::sigtimedwait(pointer(&widen(a)), b as _, c as _),
            libc::SYS_semtimedop => ipc::semtimedop(a as _, b as _, c, d as _),
            libc::SYS_execve => launch::execve(a as _, b as _, c as _),
            libc::SYS_execveat => launch::execveat(a as _, b as _, c as _, d as _, e as _),
            libc::SYS_timer_create => posix::create_by_number(a as _, b as _, c as _)?,
            libc::SYS_timer_settime => posix::timer_settime(timer, b as _, c as _, d as _),
            libc::SYS_timer_gettime => posix::timer_gettime(timer, b as _),
            libc::SYS_timer_getoverrun => posix::timer_getoverrun(timer),
            libc::SYS_timer_delete => posix::timer_delete(timer),
            libc::SYS_epoll_pwait => {
                polls::epoll_pwait(a as _, b as _, c as _, d as _, pointer(&widen(e)))
            }
            libc::SYS_epoll_pwait2 if Limit::within(d as _).is_some() => {
                polls::epoll_pwait2(a as _, b as _, c as _, d as _, pointer(&widen(e)))
            }
            libc::SYS_setitimer => itimer::setitimer(a as _, b as _, c as _),
            libc::SYS_getitimer => itimer::getitimer(a as _, b as _),
            libc::SYS_timerfd_settime => fd::timerfd_settime(a as _, b as _, c as _, d as _),
            libc::SYS_timerfd_gettime => fd::timerfd_gettime(a as _, b as _),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_time => return Some(reads::time(a as _)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_alarm => return Some(itimer::alarm(a as _).into()),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll => polls::poll(a as _, b as _, c as _),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_select => polls::select(a as _, b as _, c as _, d as _, e as _),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_epoll_wait => polls::epoll_wait(a as _, b as _, c as _, d as _),
            _ => return None,
        }
    };
    Some(result.into())
}

/// It is variadic in C, which on these processors passes whole numbers just as this does.
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    let arguments = [a, b, c, d, e, f];
    crate::thread_signals::announce_call(number, a, b);
    // SAFETY: the caller's contract.
    unsafe {
        let call = |arguments| kernel::with_errno(kernel::call::<6>(number, arguments)) as c_long;
        if let Some((index, clock, is_absolute)) = timeout_of(number, &arguments)
            && let Some(limit) = Limit::on(clock, is_absolute, arguments[index] as *const timespec)
        {
            let at_once = || kernel::with_errno(at_once(number, arguments, index)) as c_long;
            return limit.wait(at_once, |timeout| {
                let mut arguments = arguments;
                arguments[index] = timeout as usize;
                call(arguments)
            });
        }
        redirect(number, arguments).unwrap_or_else(|| call(arguments))
    }
}
