//! Hooks that are answered by a function in `tickline._hooks`.

use std::os::fd::{BorrowedFd, RawFd};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyModule, PyTuple};
use rustix::fs::FileType;

use super::call::{Answer, Call};
use super::site::{Group, Unbound, hook};
use crate::modules::loaded;
use crate::{calls, installed, installing, wait};

/// Ties a forwarded hook to each of `owner`'s builtins that this interpreter has.
macro_rules! forward {
    ($group:expr, $answer:expr, $owner:expr, $module:literal: $($name:literal => $function:literal),+ $(,)?) => {
        $(bind($group, &$owner, $name, hook!($answer), $module, $function)?;)+
    };
}

fn bind(
    group: &Group,
    owner: &Bound<'_, PyAny>,
    name: &str,
    hook: Unbound,
    module: &str,
    function: &str,
) -> PyResult<()> {
    let py = owner.py();
    let replacement = py
        .import(format!("tickline._hooks.{module}"))?
        .getattr(function)?;
    let _ = hook.site.replacement.set(py, replacement.unbind());
    group.bind_if_present(owner, name, hook)
}

/// A module that not every build of Python has.
fn optional<'py>(py: Python<'py>, module: &str) -> Option<Bound<'py, PyModule>> {
    py.import(module).ok()
}

pub fn bind_uuid(py: Python<'_>, group: &Group) -> PyResult<()> {
    if let Some(uuid) = optional(py, "_uuid") {
        forward!(group, always, uuid, "uuids": "generate_time_safe" => "generate_time_safe");
    }
    Ok(())
}

pub fn bind_draws(py: Python<'_>, group: &Group) -> PyResult<()> {
    let generator = py.import("_random")?.getattr("Random")?;
    forward!(group, always, generator, "draws": "random" => "number", "getrandbits" => "bits");
    let posix = py.import("posix")?;
    forward!(group, always, posix, "draws": "urandom" => "urandom", "getrandom" => "urandom");
    Ok(())
}

pub fn bind_guards(py: Python<'_>, group: &Group) -> PyResult<()> {
    let process = py.import("_posixsubprocess")?;
    forward!(group, always, process, "guards": "fork_exec" => "start_child");
    if let Some(driver) = loaded(intern!(py, "psycopg2._psycopg"))? {
        let (cursor, connection) = (driver.getattr("cursor")?, driver.getattr("connection")?);
        forward!(group, always, cursor, "guards":
            "execute" => "psycopg2",
            "executemany" => "psycopg2",
            "callproc" => "psycopg2",
            "copy_from" => "psycopg2",
            "copy_to" => "psycopg2",
            "copy_expert" => "psycopg2",
        );
        forward!(group, always, connection, "guards": "commit" => "psycopg2", "rollback" => "psycopg2");
    }
    if let Some(driver) = loaded(intern!(py, "_sqlite3"))? {
        let (cursor, connection) = (driver.getattr("Cursor")?, driver.getattr("Connection")?);
        forward!(group, always, cursor, "guards":
            "execute" => "sqlite",
            "executemany" => "sqlite",
            "executescript" => "sqlite",
        );
        forward!(group, always, connection, "guards":
            "execute" => "sqlite",
            "executemany" => "sqlite",
            "executescript" => "sqlite",
        );
    }
    Ok(())
}

pub fn bind_starts(py: Python<'_>, group: &Group) -> PyResult<()> {
    let thread = py.import("_thread")?;
    forward!(group, always, thread, "threads":
        "start_new_thread" => "start",
        "start_new" => "start",
        "start_joinable_thread" => "start",
    );
    Ok(())
}

pub fn bind_waits(py: Python<'_>, group: &Group) -> PyResult<()> {
    let select = py.import("select")?;
    forward!(group, on_the_clock, select, "selects": "select" => "select_lists");
    let poller = select.call_method0("poll")?.get_type();
    forward!(group, on_the_clock, poller, "selects": "poll" => "poll");
    if let Some(epoll) = select.getattr_opt("epoll")? {
        forward!(group, on_the_clock, epoll, "selects": "poll" => "epoll");
    }
    if let Some(kqueue) = select.getattr_opt("kqueue")? {
        forward!(group, on_the_clock, kqueue, "selects": "control" => "kqueue");
    }
    let socket = py.import("_socket")?.getattr("socket")?;
    forward!(group, on_the_clock, socket, "sockets":
        "_accept" => "receive",
        "recv" => "receive",
        "recv_into" => "receive",
        "recvfrom" => "receive",
        "recvfrom_into" => "receive",
        "recvmsg" => "receive",
        "recvmsg_into" => "receive",
        "send" => "send",
        "sendto" => "send",
        "sendmsg" => "send",
        "sendall" => "send_all",
        "connect" => "connect",
        "connect_ex" => "connect",
        "close" => "close",
    );
    if let Some(ssl) = optional(py, "_ssl") {
        let channel = ssl.getattr("_SSLSocket")?;
        forward!(group, on_the_clock, channel, "tls":
            "read" => "exchange",
            "write" => "exchange",
            "do_handshake" => "exchange",
            "shutdown" => "exchange",
        );
    }
    let posix = py.import("posix")?;
    forward!(group, on_the_clock, posix, "children": "waitpid" => "poll");
    forward!(group, on_a_pipe::<true>, posix, "pipes": "read" => "read", "write" => "write");
    let file = py.import("_io")?.getattr("FileIO")?;
    forward!(group, on_a_pipe::<false>, file, "pipes":
        "read" => "read",
        "readall" => "read",
        "readinto" => "read",
        "write" => "write",
    );
    forward!(group, on_the_clock, posix, "signals":
        "execv" => "execute",
        "execve" => "execute",
        "timerfd_settime" => "set_timerfd",
        "timerfd_settime_ns" => "set_timerfd",
    );
    let signal = py.import("_signal")?;
    for (owner, name, hook) in [
        (&posix, "kill", hook!(send_signal)),
        (&signal, "pthread_kill", hook!(send_signal)),
        (&signal, "raise_signal", hook!(send_signal)),
    ] {
        group.bind(owner, name, hook)?;
    }
    forward!(group, on_the_clock, signal, "signals":
        "alarm" => "alarm",
        "setitimer" => "set_timer",
        "getitimer" => "get_timer",
        "sigtimedwait" => "timed_wait",
    );
    let asyncio = py.import("_asyncio")?;
    forward!(group, on_the_clock, asyncio, "loops": "_set_running_loop" => "set_running_loop");
    Ok(())
}

fn send_signal(call: Call<'_>) -> Answer<'_> {
    let sent = call.original();
    wait::wake_main_thread(call.py);
    sent
}

fn on_the_clock(call: Call<'_>) -> Answer<'_> {
    match installed::clock(call.py).is_some() {
        true => {
            installing::note_leftovers(call.py);
            always(call)
        }
        false => call.original(),
    }
}

/// For a read or a write of the descriptor in the first argument, or of the receiver's.
fn on_a_pipe<const IS_GIVEN: bool>(call: Call<'_>) -> Answer<'_> {
    /// Linux's `/dev/ptmx`.
    const PSEUDO_TERMINAL_MASTER: rustix::fs::Dev = 0x502;
    let descriptor = match IS_GIVEN {
        true => call.argument(0),
        false => (call.receiver().call_method0(intern!(call.py, "fileno"))).ok(),
    };
    let is_pipe = |fd: RawFd| {
        // SAFETY: the descriptor is only asked about, and `fstat` refuses one that is closed.
        let status = rustix::fs::fstat(unsafe { BorrowedFd::borrow_raw(fd) });
        status.is_ok_and(|status| match FileType::from_raw_mode(status.st_mode) {
            FileType::CharacterDevice => status.st_rdev == PSEUDO_TERMINAL_MASTER,
            kind => kind == FileType::Fifo,
        })
    };
    // The standard streams lead to a parent, not to a child.
    match descriptor.and_then(|fd| fd.extract().ok()) {
        Some(fd @ 3..) if is_pipe(fd) => on_the_clock(call),
        _ => call.original(),
    }
}

fn always(call: Call<'_>) -> Answer<'_> {
    let py = call.py;
    // SAFETY: it may be asked at any time.
    if unsafe { pyo3::ffi::Py_IsInitialized() } == 0 {
        // The interpreter is shutting down, and clearing the replacement's module.
        return call.original();
    }
    let mut arguments = vec![call.site.original(py).clone()];
    arguments
        .extend(Some(call.receiver()).filter(|receiver| !receiver.is_instance_of::<PyModule>()));
    arguments.extend((0..call.count()).filter_map(|index| call.argument(index)));
    let replacement = call
        .site
        .replacement
        .get(py)
        .expect("set before the hook is bound");
    calls::call(
        replacement.bind(py),
        &PyTuple::new(py, arguments)?,
        call.keywords()?.as_ref(),
    )
}
