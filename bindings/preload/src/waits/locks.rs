//! Timed waits on condition variables, semaphores, locks and threads.

use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use libc::{
    CLOCK_MONOTONIC, CLOCK_REALTIME, clockid_t, pthread_cond_t, pthread_mutex_t, pthread_rwlock_t,
    pthread_t, sem_t, timespec,
};
use rustix::time::ClockId;

use super::{Limit, interpreter_lock};
use crate::alarm::Due;
use crate::clock::ZERO;
use crate::kernel;

/// Makes a call with no time left. glibc answers for a date before 1970 without asking the kernel,
/// except on a mutex that inherits priority.
fn at_once(call: impl Fn(*const timespec) -> c_int) -> c_int {
    match call(&timespec { tv_sec: -1, ..ZERO }) {
        libc::EINVAL => call(&ZERO),
        result => result,
    }
}

/// Takes a lock, at no cost if it is free.
///
/// # Safety
/// `time` is null or valid.
unsafe fn acquire(
    clock: clockid_t,
    time: *const timespec,
    call: impl Fn(*const timespec) -> c_int + Copy,
) -> c_int {
    // SAFETY: the caller's promise.
    let Some(limit) = (unsafe { Limit::on(clock, true, time) }) else {
        return call(time);
    };
    let errno = kernel::errno();
    let result = at_once(call);
    // A semaphore gives its error in `errno`.
    let code = if result == -1 {
        kernel::errno()
    } else {
        result
    };
    if code != libc::ETIMEDOUT {
        return result;
    }
    kernel::set_errno(errno);
    limit.wait(|| at_once(call), call)
}

/// Exports a wait for a date, and its sibling that names the clock.
macro_rules! timed_waits {
    ($($timed:ident, $clocked:ident($($name:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $timed($($name: $type,)* time: *const timespec) -> c_int {
            // SAFETY: the caller's contract.
            unsafe { acquire(CLOCK_REALTIME, time, |time| next!($timed($($name,)* time))) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $clocked($($name: $type,)* clock: clockid_t, time: *const timespec) -> c_int {
            // SAFETY: the caller's contract.
            unsafe { acquire(clock, time, |time| next!($clocked($($name,)* clock, time))) }
        }
    )*};
}

timed_waits! {
    sem_timedwait, sem_clockwait(semaphore: *mut sem_t);
    pthread_mutex_timedlock, pthread_mutex_clocklock(mutex: *mut pthread_mutex_t);
    pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock(lock: *mut pthread_rwlock_t);
    pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock(lock: *mut pthread_rwlock_t);
    pthread_timedjoin_np, pthread_clockjoin_np(thread: pthread_t, result: *mut *mut c_void);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_cond_clockwait(
    condition: *mut pthread_cond_t,
    mutex: *mut pthread_mutex_t,
    clock: clockid_t,
    time: *const timespec,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        let call = |time| next!(pthread_cond_clockwait(condition, mutex, clock, time));
        let Some(mut limit) = Limit::on(clock, true, time) else {
            return call(time);
        };
        if interpreter_lock::is_at(condition.cast()) {
            limit.due =
                Due::Real(limit.left_ns() + i128::from(kernel::real_ns(ClockId::Monotonic)));
        }
        limit.wait(|| at_once(call), call)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_cond_timedwait(
    condition: *mut pthread_cond_t,
    mutex: *mut pthread_mutex_t,
    time: *const timespec,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { pthread_cond_clockwait(condition, mutex, clock_of(condition), time) }
}

/// C11's result for a pthread function's.
fn c11_result(code: c_int) -> c_int {
    const ERROR: c_int = 2;
    const TIMED_OUT: c_int = 4;
    match code {
        0 => 0,
        libc::ETIMEDOUT => TIMED_OUT,
        _ => ERROR,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cnd_timedwait(
    condition: *mut pthread_cond_t,
    mutex: *mut pthread_mutex_t,
    time: *const timespec,
) -> c_int {
    // SAFETY: the caller's contract. glibc's C11 types are its pthread types.
    c11_result(unsafe { pthread_cond_timedwait(condition, mutex, time) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mtx_timedlock(mutex: *mut pthread_mutex_t, time: *const timespec) -> c_int {
    // SAFETY: as in `cnd_timedwait`.
    c11_result(unsafe { pthread_mutex_timedlock(mutex, time) })
}

/// A condition variable's clock has no getter, so this looks for the bit that choosing one sets.
///
/// # Safety
/// `condition` is valid.
unsafe fn clock_of(condition: *mut pthread_cond_t) -> clockid_t {
    const WORDS: usize = size_of::<pthread_cond_t>() / size_of::<u32>();
    let mut attributes = MaybeUninit::uninit();
    let mut monotonic = MaybeUninit::<pthread_cond_t>::zeroed();
    // SAFETY: each object is set up before it is used, and none holds a resource. A condition
    // variable is made of words, which other threads change atomically.
    let (monotonic, words): ([u32; WORDS], &[AtomicU32; WORDS]) = unsafe {
        libc::pthread_condattr_init(attributes.as_mut_ptr());
        libc::pthread_condattr_setclock(attributes.as_mut_ptr(), CLOCK_MONOTONIC);
        libc::pthread_cond_init(monotonic.as_mut_ptr(), attributes.as_ptr());
        (
            monotonic.as_ptr().cast::<[u32; WORDS]>().read(),
            &*condition.cast(),
        )
    };
    let mut pairs = words.iter().zip(monotonic);
    match pairs.any(|(word, bit)| word.load(Relaxed) & bit != 0) {
        true => CLOCK_MONOTONIC,
        false => CLOCK_REALTIME,
    }
}
