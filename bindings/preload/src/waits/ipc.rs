//! Timed waits for messages, System V semaphores, signals and asynchronous I/O.

use core::ffi::{c_char, c_int, c_uint};

use arrayvec::ArrayVec;
use libc::{CLOCK_REALTIME, aiocb, mqd_t, sembuf, siginfo_t, sigset_t, timespec};

use super::{FAR, Limit};
use crate::clock::ZERO;
use crate::{kernel, signal};

/// Linux's usual limit on the operations in one call.
const MOST_OPERATIONS: usize = 500;

macro_rules! queue_calls {
    ($($call:ident($($name:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $call($($name: $type,)* date: *const timespec) -> $result {
            // SAFETY: the caller's contract.
            unsafe {
                let call = |date| next!($call($($name,)* date));
                match Limit::on(CLOCK_REALTIME, true, date) {
                    Some(limit) => limit.wait(|| call(&ZERO), call),
                    None => call(date),
                }
            }
        }
    )*};
}

queue_calls! {
    mq_timedsend(queue: mqd_t, text: *const c_char, len: usize, priority: c_uint) -> c_int;
    mq_timedreceive(queue: mqd_t, text: *mut c_char, len: usize, priority: *mut c_uint) -> isize;
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn semtimedop(
    set: c_int,
    operations: *mut sembuf,
    len: usize,
    duration: *const timespec,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        let call = |operations, duration| next!(semtimedop(set, operations, len, duration));
        let at_once = || {
            if operations.is_null() || len > MOST_OPERATIONS {
                return call(operations, &ZERO);
            }
            let given = core::slice::from_raw_parts(operations, len).iter();
            let hurried = given.map(|&operation| sembuf {
                sem_flg: operation.sem_flg | libc::IPC_NOWAIT as i16,
                ..operation
            });
            let mut hurried: ArrayVec<_, MOST_OPERATIONS> = hurried.collect();
            call(hurried.as_mut_ptr(), &ZERO)
        };
        match Limit::within(duration) {
            // With the wait's own timeout as its fourth argument, it would pass for a futex.
            Some(limit) => limit.wait(at_once, |_| call(operations, &FAR)),
            None => call(operations, duration),
        }
    }
}

/// Whether there are requests, and all are still under way.
///
/// # Safety
/// As for `aio_suspend`.
unsafe fn are_under_way(requests: *const *const aiocb, len: c_int) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        let all = (0..len as isize).map(|index| *requests.offset(index));
        let mut given = all.filter(|request| !request.is_null()).peekable();
        given.peek().is_some() && given.all(|request| libc::aio_error(request) == libc::EINPROGRESS)
    }
}

macro_rules! request_calls {
    ($($call:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $call(requests: *const *const aiocb, len: c_int, duration: *const timespec) -> c_int {
            // SAFETY: the caller's contract.
            unsafe {
                let call = |duration| next!($call(requests, len, duration));
                let at_once = || match are_under_way(requests, len) {
                    true => kernel::failure(libc::EAGAIN),
                    false => call(&ZERO),
                };
                match Limit::within(duration) {
                    Some(limit) => limit.wait(at_once, call),
                    None => call(duration),
                }
            }
        }
    )*};
}
request_calls!(aio_suspend, aio_suspend64);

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
        let set = signal::without(set, limit.timeline.signal);
        let call = |duration| next!(sigtimedwait(&set, info, duration));
        limit.wait(|| call(&ZERO), call)
    }
}
