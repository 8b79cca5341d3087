//! Timed waits for messages, System V semaphores, signals and asynchronous I/O.

use core::ffi::{c_char, c_int, c_uint};

use libc::{CLOCK_MONOTONIC, CLOCK_REALTIME, aiocb, mqd_t, sembuf, siginfo_t, sigset_t, timespec};

use super::Limit;
use crate::signal;

/// Exports functions whose last argument is a timeout.
macro_rules! timed_calls {
    ($($call:ident($($name:ident: $type:ty),*) -> $result:ty, $clock:expr, $is_absolute:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $call($($name: $type,)* time: *const timespec) -> $result {
            // SAFETY: the caller's contract.
            unsafe {
                let call = |time| next!($call($($name,)* time));
                match Limit::on($clock, $is_absolute, time) {
                    Some(limit) => limit.wait(call),
                    None => call(time),
                }
            }
        }
    )*};
}

timed_calls! {
    mq_timedsend(queue: mqd_t, text: *const c_char, len: usize, priority: c_uint) -> c_int,
        CLOCK_REALTIME, true;
    mq_timedreceive(queue: mqd_t, text: *mut c_char, len: usize, priority: *mut c_uint) -> isize,
        CLOCK_REALTIME, true;
    semtimedop(set: c_int, operations: *mut sembuf, len: usize) -> c_int, CLOCK_MONOTONIC, false;
    aio_suspend(requests: *const *const aiocb, len: c_int) -> c_int, CLOCK_MONOTONIC, false;
    aio_suspend64(requests: *const *const aiocb, len: c_int) -> c_int, CLOCK_MONOTONIC, false;
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn sigtimedwait(
    set: *const sigset_t,
    info: *mut siginfo_t,
    duration: *const timespec,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        let (Some(limit), Some(set)) = (Limit::within(duration), set.as_ref()) else {
            return next!(sigtimedwait(set, info, duration));
        };
        let set = signal::to_set(signal::from_set(set) & !signal::bit(limit.timeline.signal));
        limit.wait(|duration| next!(sigtimedwait(&set, info, duration)))
    }
}
