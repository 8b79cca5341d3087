//! Keeps sockets from waiting in real time: Nagle's algorithm, `SO_RCVTIMEO` and `SO_SNDTIMEO`.

mod transfers;

use core::ffi::{c_int, c_void};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use libc::{SO_RCVTIMEO, SO_SNDTIMEO, SOL_SOCKET, sockaddr, socklen_t, timeval};
use rustix::time::ClockId;

use crate::clock::from_timeval;
use crate::waits::Limit;
use crate::{kernel, signal, timeline};

/// # Safety
/// Any bytes are a valid `T`.
unsafe fn option<T>(fd: c_int, name: c_int) -> Option<T> {
    let (mut value, mut len) = (
        core::mem::MaybeUninit::<T>::zeroed(),
        size_of::<T>() as socklen_t,
    );
    let (out, len) = (value.as_mut_ptr() as usize, &raw mut len as usize);
    let arguments = [fd as usize, SOL_SOCKET as usize, name as usize, out, len];
    // SAFETY: the kernel writes at most `len` bytes; the rest is the caller's promise.
    unsafe { (kernel::call(libc::SYS_getsockopt, arguments) == 0).then(|| value.assume_init()) }
}

/// A socket's timeout for one direction.
#[derive(Clone, Copy)]
struct Timeout {
    limit: Limit,
    duration_ns: i128,
}

/// What one try at a call came to.
enum Attempt {
    /// The call is over, with this result.
    Done(isize),
    /// It stopped early. Unless that was our doing or the real timeout's, this is the result.
    Stopped(isize),
}

impl Attempt {
    fn of(result: isize) -> Self {
        const EARLY: [c_int; 4] = [libc::EINTR, libc::EAGAIN, libc::EINPROGRESS, libc::EALREADY];
        match result < 0 && EARLY.contains(&kernel::errno()) {
            true => Self::Stopped(result),
            false => Self::Done(result),
        }
    }
}

impl Timeout {
    /// `None` unless `fd` is a blocking socket with the timeout `name`.
    #[inline]
    fn of(fd: c_int, name: c_int) -> Option<Self> {
        if timeline::virtual_time()?
            .page
            .header
            .socket_timeouts
            .load(Relaxed)
            == 0
        {
            return None;
        }
        // SAFETY: a `timeval` is two numbers.
        let duration_ns =
            from_timeval(&unsafe { option::<timeval>(fd, name) }?).filter(|&ns| ns > 0)?;
        // SAFETY: it takes no pointer.
        let flags = unsafe { kernel::call(libc::SYS_fcntl, [fd as usize, libc::F_GETFL as usize]) };
        let limit = Limit::after(duration_ns).filter(|_| flags as c_int & libc::O_NONBLOCK == 0)?;
        Some(Self { limit, duration_ns })
    }

    /// Tries until the call is over or the timeout has passed on the timeline, when it fails with
    /// `code`. The socket keeps its real timeout, which is what lets our signal interrupt it.
    fn wait(self, code: c_int, mut attempt: impl FnMut() -> Attempt) -> isize {
        let errno = kernel::errno();
        self.limit.run(|wait, mask| {
            signal::set_mask(mask);
            loop {
                let started_ns = kernel::real_ns(ClockId::Monotonic);
                let result = match attempt() {
                    Attempt::Done(result) => return result,
                    Attempt::Stopped(result) => result,
                };
                if wait.is_over() {
                    return if result > 0 {
                        result
                    } else {
                        kernel::failure(code)
                    };
                }
                // The kernel counts in ticks, so its timeout can come early.
                let took_ns = i128::from(kernel::real_ns(ClockId::Monotonic) - started_ns);
                let has_timed_out = match result {
                    ..0 => kernel::errno() != libc::EINTR,
                    _ => took_ns + 10_000_000 >= self.duration_ns,
                };
                if !wait.take_interruption(result > 0) && !has_timed_out {
                    return result;
                }
                kernel::set_errno(errno);
            }
        })
    }
}

/// Runs a call that does all of its work or none, under the timeout `name` of `fd`.
#[inline]
fn with_timeout(fd: c_int, name: c_int, mut call: impl FnMut() -> isize) -> isize {
    match Timeout::of(fd, name) {
        Some(timeout) => timeout.wait(libc::EAGAIN, || Attempt::of(call())),
        None => call(),
    }
}

/// With Nagle's algorithm, a second small write waits for a real timer in the kernel while every
/// process looks idle, and time would skip to the request's timeout.
fn send_at_once(fd: c_int) -> c_int {
    if fd >= 0 && timeline::virtual_time().is_some() {
        let on: c_int = 1;
        let (level, name) = (libc::IPPROTO_TCP as usize, libc::TCP_NODELAY as usize);
        let arguments = [
            fd as usize,
            level,
            name,
            &raw const on as usize,
            size_of::<c_int>(),
        ];
        // SAFETY: the kernel only reads the value. It refuses a socket that is not TCP.
        unsafe { kernel::call(libc::SYS_setsockopt, arguments) };
    }
    fd
}

#[unsafe(no_mangle)]
unsafe extern "C" fn socket(family: c_int, kind: c_int, protocol: c_int) -> c_int {
    // SAFETY: the caller's contract.
    send_at_once(unsafe { next!(socket(family, kind, protocol)) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn setsockopt(
    fd: c_int,
    level: c_int,
    name: c_int,
    value: *const c_void,
    len: socklen_t,
) -> c_int {
    if let (Some(timeline), SOL_SOCKET, SO_RCVTIMEO | SO_SNDTIMEO) =
        (timeline::virtual_time(), level, name)
    {
        timeline.page.header.socket_timeouts.store(1, SeqCst);
    }
    // SAFETY: the caller's contract.
    let result = unsafe { next!(setsockopt(fd, level, name, value, len)) };
    if (level, name) == (libc::IPPROTO_TCP, libc::TCP_NODELAY) {
        send_at_once(fd);
    }
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn accept4(
    fd: c_int,
    address: *mut sockaddr,
    len: *mut socklen_t,
    flags: c_int,
) -> c_int {
    // SAFETY: the caller's contract.
    let call = || unsafe { next!(accept4(fd, address, len, flags)) } as isize;
    send_at_once(with_timeout(fd, SO_RCVTIMEO, call) as c_int)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn accept(fd: c_int, address: *mut sockaddr, len: *mut socklen_t) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { accept4(fd, address, len, 0) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn connect(fd: c_int, address: *const sockaddr, len: socklen_t) -> c_int {
    // SAFETY: the caller's contract.
    let call = || unsafe { next!(connect(fd, address, len)) };
    let Some(timeout) = Timeout::of(fd, SO_SNDTIMEO) else {
        return call();
    };
    // SAFETY: the option is a number.
    let is_local = unsafe { option(fd, libc::SO_DOMAIN) } == Some(libc::AF_UNIX);
    let code = if is_local {
        libc::EAGAIN
    } else {
        libc::EINPROGRESS
    };
    timeout.wait(code, || Attempt::of(call() as isize)) as c_int
}
