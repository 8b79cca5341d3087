//! `poll`, `select` and `epoll`, in all their forms.

use core::ffi::c_int;
use core::mem::MaybeUninit;
use core::ptr::null;

use libc::{epoll_event, fd_set, nfds_t, pollfd, sigset_t, timespec, timeval};

use super::Limit;
use crate::clock::{ZERO, from_timeval, to_timespec, to_timeval};

unsafe extern "C" {
    pub fn __chk_fail() -> !;
}

fn after_ms(timeout_ms: c_int) -> Option<Limit> {
    (timeout_ms > 0).then(|| Limit::after(i128::from(timeout_ms) * 1_000_000))?
}

fn timeout(should_block: bool) -> *const timespec {
    if should_block { null() } else { &ZERO }
}

/// # Safety
/// As for `ppoll`.
pub unsafe fn poll_until(
    limit: Limit,
    fds: *mut pollfd,
    len: nfds_t,
    mask: Option<&sigset_t>,
) -> c_int {
    // SAFETY: the caller's promise.
    let call = |block, mask| unsafe { next!(ppoll(fds, len, timeout(block), mask)) };
    match len {
        0 => limit.wait_masked(mask, call),
        _ => limit.wait_for_readiness(mask, call),
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn poll(fds: *mut pollfd, len: nfds_t, timeout_ms: c_int) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        match after_ms(timeout_ms) {
            Some(limit) => poll_until(limit, fds, len, None),
            None => next!(poll(fds, len, timeout_ms)),
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ppoll(
    fds: *mut pollfd,
    len: nfds_t,
    duration: *const timespec,
    mask: *const sigset_t,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        match Limit::within(duration) {
            Some(limit) => poll_until(limit, fds, len, mask.as_ref()),
            None => next!(ppoll(fds, len, duration, mask)),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __poll_chk(
    fds: *mut pollfd,
    len: nfds_t,
    timeout_ms: c_int,
    room: usize,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        if room / size_of::<pollfd>() < len as usize {
            __chk_fail();
        }
        poll(fds, len, timeout_ms)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ppoll_chk(
    fds: *mut pollfd,
    len: nfds_t,
    duration: *const timespec,
    mask: *const sigset_t,
    room: usize,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        if room / size_of::<pollfd>() < len as usize {
            __chk_fail();
        }
        ppoll(fds, len, duration, mask)
    }
}

/// # Safety
/// As for `pselect`.
unsafe fn select_until(
    limit: Limit,
    len: c_int,
    sets @ [read, write, error]: [*mut fd_set; 3],
    mask: Option<&sigset_t>,
) -> c_int {
    // SAFETY: the caller's promise.
    let call =
        |block, mask| unsafe { next!(pselect(len, read, write, error, timeout(block), mask)) };
    if !(1..=libc::FD_SETSIZE as c_int).contains(&len) || limit.left_ns() == 0 {
        return limit.wait_masked(mask, call);
    }
    // A try that finds nothing empties the sets, so they are kept for the wait that follows it.
    let bytes = (len as usize).div_ceil(usize::BITS as usize) * size_of::<usize>();
    let mut kept = [MaybeUninit::<fd_set>::uninit(); 3];
    let mut copy = |is_back: bool| {
        for (set, kept) in sets.iter().zip(&mut kept).filter(|(set, _)| !set.is_null()) {
            let (set, kept) = (set.cast::<u8>(), kept.as_mut_ptr().cast::<u8>());
            let (from, to) = if is_back { (kept, set) } else { (set, kept) };
            // SAFETY: each set has a word for every descriptor below `len`.
            unsafe { to.copy_from_nonoverlapping(from, bytes) };
        }
    };
    let mut is_back = false;
    limit.wait_for_readiness(mask, |block, mask| {
        copy(core::mem::replace(&mut is_back, true));
        call(block, mask)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn select(
    len: c_int,
    read: *mut fd_set,
    write: *mut fd_set,
    error: *mut fd_set,
    duration: *mut timeval,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        let Some(limit) = duration
            .as_ref()
            .and_then(from_timeval)
            .and_then(Limit::after)
        else {
            return next!(select(len, read, write, error, duration));
        };
        let result = select_until(limit, len, [read, write, error], None);
        *duration = to_timeval(to_timespec(limit.left_ns()));
        result
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pselect(
    len: c_int,
    read: *mut fd_set,
    write: *mut fd_set,
    error: *mut fd_set,
    duration: *const timespec,
    mask: *const sigset_t,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        match Limit::within(duration) {
            Some(limit) => select_until(limit, len, [read, write, error], mask.as_ref()),
            None => next!(pselect(len, read, write, error, duration, mask)),
        }
    }
}

/// # Safety
/// As for `epoll_pwait`.
unsafe fn epoll_until(
    limit: Limit,
    epoll: c_int,
    events: *mut epoll_event,
    len: c_int,
    mask: *const sigset_t,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        limit.wait_for_readiness(mask.as_ref(), |block, mask| {
            next!(epoll_pwait(epoll, events, len, -c_int::from(block), mask))
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn epoll_wait(
    epoll: c_int,
    events: *mut epoll_event,
    len: c_int,
    timeout_ms: c_int,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { epoll_pwait(epoll, events, len, timeout_ms, null()) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn epoll_pwait(
    epoll: c_int,
    events: *mut epoll_event,
    len: c_int,
    timeout_ms: c_int,
    mask: *const sigset_t,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        match after_ms(timeout_ms) {
            Some(limit) => epoll_until(limit, epoll, events, len, mask),
            None => next!(epoll_pwait(epoll, events, len, timeout_ms, mask)),
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn epoll_pwait2(
    epoll: c_int,
    events: *mut epoll_event,
    len: c_int,
    duration: *const timespec,
    mask: *const sigset_t,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        match Limit::within(duration) {
            Some(limit) => epoll_until(limit, epoll, events, len, mask),
            None => next!(epoll_pwait2(epoll, events, len, duration, mask)),
        }
    }
}
