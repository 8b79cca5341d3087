//! Timed waits on condition variables, semaphores, locks and threads.

use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicUsize};

use libc::{
    CLOCK_MONOTONIC, CLOCK_REALTIME, clockid_t, pthread_cond_t, pthread_mutex_t, pthread_rwlock_t,
    pthread_t, sem_t, timespec,
};
use rustix::time::ClockId;

use super::Limit;
use crate::alarm::Due;
use crate::kernel;

/// Exports a wait for a date, and its sibling that names the clock.
macro_rules! timed_waits {
    ($($timed:ident, $clocked:ident($($name:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $timed($($name: $type,)* time: *const timespec) -> c_int {
            // SAFETY: the caller's contract.
            unsafe { $clocked($($name,)* CLOCK_REALTIME, time) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $clocked($($name: $type,)* clock: clockid_t, time: *const timespec) -> c_int {
            // SAFETY: the caller's contract.
            unsafe {
                let call = |time| next!($clocked($($name,)* clock, time));
                match Limit::on(clock, true, time) {
                    Some(limit) => limit.wait(call),
                    None => call(time),
                }
            }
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
        if is_python_interpreter_lock(condition) {
            limit.due =
                Due::Real(limit.left_ns() + i128::from(kernel::real_ns(ClockId::Monotonic)));
        }
        limit.wait(call)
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

/// Where CPython's runtime state starts, and its size.
static PYTHON_RUNTIME: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

/// A Python thread asks for the interpreter only after waiting 5 ms for it. The holder is running,
/// so on the timeline those 5 ms would never pass.
fn is_python_interpreter_lock(condition: *mut pthread_cond_t) -> bool {
    let [start, size] = PYTHON_RUNTIME.each_ref().map(|word| word.load(Relaxed));
    (condition as usize).wrapping_sub(start) < size
}

at_load!({
    const RTLD_DL_SYMENT: c_int = 1;
    let mut place = MaybeUninit::uninit();
    let mut symbol: *mut c_void = null_mut();
    // SAFETY: the name ends with a zero, and `dladdr1` points `symbol` at the loader's entry.
    unsafe {
        let runtime = libc::dlsym(libc::RTLD_DEFAULT, c"_PyRuntime".as_ptr());
        if runtime.is_null() {
            libc::dlerror();
        } else if libc::dladdr1(runtime, place.as_mut_ptr(), &mut symbol, RTLD_DL_SYMENT) != 0
            && let Some(symbol) = symbol.cast::<libc::Elf64_Sym>().as_ref()
        {
            PYTHON_RUNTIME[0].store(runtime as usize, Relaxed);
            PYTHON_RUNTIME[1].store(symbol.st_size as usize, Relaxed);
        }
    }
});
