//! Reads and writes, which a socket's timeout may bound.

use core::ffi::{c_int, c_uint, c_void};
use core::slice;

use libc::{
    SO_RCVTIMEO, SO_SNDTIMEO, iovec, mmsghdr, msghdr, off_t, sockaddr, socklen_t, timespec,
};

use super::{Attempt, Timeout, option, with_timeout};
use crate::kernel;
use crate::timers::fd::take_cancellation;
use crate::waits::polls::__chk_fail;

/// With any of these flags a call does not block.
const AT_ONCE: c_int = libc::MSG_DONTWAIT | libc::MSG_ERRQUEUE;

/// Runs a call that moves the bytes of `buffers` in the direction that the timeout `name` bounds.
///
/// A call that should move them all stops part-way when it is interrupted, so it is carried on.
///
/// # Safety
/// If `call` succeeds, `buffers` gives the buffers that it took.
#[inline]
unsafe fn transfer<'a>(
    fd: c_int,
    name: c_int,
    flags: c_int,
    buffers: impl Fn() -> &'a [iovec],
    mut call: impl FnMut() -> isize,
) -> isize {
    let Some(timeout) = (flags & AT_ONCE == 0)
        .then(|| Timeout::of(fd, name))
        .flatten()
    else {
        return call();
    };
    let is_send = name == SO_SNDTIMEO;
    let wants_all = is_send || flags & (libc::MSG_WAITALL | libc::MSG_PEEK) == libc::MSG_WAITALL;
    // SAFETY: the option is a number.
    let is_whole = wants_all && unsafe { option(fd, libc::SO_TYPE) } == Some(libc::SOCK_STREAM);
    let mut done = 0;
    timeout.wait(libc::EAGAIN, || {
        if done == 0 {
            match call() {
                len @ 1.. if is_whole => done = len as usize,
                result => return Attempt::of(result),
            }
            return rest(buffers(), done).map_or(Attempt::Done(done as isize), |_| {
                Attempt::Stopped(done as isize)
            });
        }
        while let Some((start, len)) = rest(buffers(), done) {
            // SAFETY: it is the end of one of the caller's buffers.
            let moved = unsafe {
                match is_send {
                    true => next!(send(
                        fd,
                        start.cast_const(),
                        len,
                        flags | libc::MSG_NOSIGNAL
                    )),
                    false => next!(recv(fd, start, len, flags)),
                }
            };
            done += moved.max(0) as usize;
            match Attempt::of(moved) {
                Attempt::Done(..=0) => break,
                _ if moved < len as isize => return Attempt::Stopped(done as isize),
                _ => {}
            }
        }
        Attempt::Done(done as isize)
    })
}

/// What is left of the buffer that holds byte number `done`.
fn rest(buffers: &[iovec], mut done: usize) -> Option<(*mut c_void, usize)> {
    for buffer in buffers {
        if done < buffer.iov_len {
            return Some((
                buffer.iov_base.wrapping_byte_add(done),
                buffer.iov_len - done,
            ));
        }
        done -= buffer.iov_len;
    }
    None
}

/// Exports calls that take one buffer.
macro_rules! with_one_buffer {
    ($($call:ident($bytes:ty, $flags:ident $(, $name:ident: $type:ty)*), $timeout:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $call(fd: c_int, bytes: $bytes, len: usize, $flags: c_int $(, $name: $type)*) -> isize {
            let buffer = [iovec { iov_base: bytes as *mut c_void, iov_len: len }];
            // SAFETY: the caller's contract.
            unsafe { transfer(fd, $timeout, $flags, || &buffer, || next!($call(fd, bytes, len, $flags $(, $name)*))) }
        }
    )*};
}

with_one_buffer! {
    recv(*mut c_void, flags), SO_RCVTIMEO;
    recvfrom(*mut c_void, flags, from: *mut sockaddr, from_len: *mut socklen_t), SO_RCVTIMEO;
    send(*const c_void, flags), SO_SNDTIMEO;
    sendto(*const c_void, flags, to: *const sockaddr, to_len: socklen_t), SO_SNDTIMEO;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn recvmsg(fd: c_int, message: *mut msghdr, flags: c_int) -> isize {
    // SAFETY: the caller's contract.
    unsafe {
        let buffers = || slice::from_raw_parts((*message).msg_iov, (*message).msg_iovlen);
        transfer(fd, SO_RCVTIMEO, flags, buffers, || {
            next!(recvmsg(fd, message, flags))
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sendmsg(fd: c_int, message: *const msghdr, flags: c_int) -> isize {
    // SAFETY: the caller's contract.
    unsafe {
        let buffers = || slice::from_raw_parts((*message).msg_iov, (*message).msg_iovlen);
        transfer(fd, SO_SNDTIMEO, flags, buffers, || {
            next!(sendmsg(fd, message, flags))
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn write(fd: c_int, bytes: *const c_void, len: usize) -> isize {
    let buffer = [iovec {
        iov_base: bytes.cast_mut(),
        iov_len: len,
    }];
    // SAFETY: the caller's contract.
    unsafe {
        transfer(
            fd,
            SO_SNDTIMEO,
            0,
            || &buffer,
            || next!(write(fd, bytes, len)),
        )
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn writev(fd: c_int, buffers: *const iovec, len: c_int) -> isize {
    // SAFETY: the caller's contract.
    unsafe {
        let all = || slice::from_raw_parts(buffers, len as usize);
        transfer(fd, SO_SNDTIMEO, 0, all, || next!(writev(fd, buffers, len)))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn read(fd: c_int, bytes: *mut c_void, len: usize) -> isize {
    // SAFETY: the caller's contract.
    match with_timeout(fd, SO_RCVTIMEO, || unsafe { next!(read(fd, bytes, len)) }) {
        8 if take_cancellation(fd) => kernel::failure(libc::ECANCELED),
        result => result,
    }
}

/// Exports calls that may stop part-way with no harm done.
macro_rules! in_one_try {
    ($($call:ident($($name:ident: $type:ty),*) -> $result:ty, $timeout:ident, $flags:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $call(fd: c_int, $($name: $type),*) -> $result {
            // SAFETY: the caller's contract.
            let call = || unsafe { next!($call(fd, $($name),*)) } as isize;
            (if $flags & AT_ONCE == 0 { with_timeout(fd, $timeout, call) } else { call() }) as $result
        }
    )*};
}

in_one_try! {
    readv(buffers: *const iovec, len: c_int) -> isize, SO_RCVTIMEO, NO_FLAGS;
    recvmmsg(messages: *mut mmsghdr, len: c_uint, flags: c_int, time: *mut timespec) -> c_int, SO_RCVTIMEO, flags;
    sendmmsg(messages: *mut mmsghdr, len: c_uint, flags: c_int) -> c_int, SO_SNDTIMEO, flags;
    sendfile(from: c_int, offset: *mut off_t, len: usize) -> isize, SO_SNDTIMEO, NO_FLAGS;
    sendfile64(from: c_int, offset: *mut off_t, len: usize) -> isize, SO_SNDTIMEO, NO_FLAGS;
}

const NO_FLAGS: c_int = 0;

/// Exports the forms that `_FORTIFY_SOURCE` calls, which in libc would bypass ours.
macro_rules! fortified {
    ($($checked:ident, $call:ident($($name:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $checked(fd: c_int, bytes: *mut c_void, len: usize, room: usize $(, $name: $type)*) -> isize {
            // SAFETY: the caller's contract.
            unsafe {
                if len > room {
                    __chk_fail();
                }
                $call(fd, bytes, len $(, $name)*)
            }
        }
    )*};
}

fortified! {
    __read_chk, read();
    __recv_chk, recv(flags: c_int);
    __recvfrom_chk, recvfrom(flags: c_int, from: *mut sockaddr, from_len: *mut socklen_t);
}
