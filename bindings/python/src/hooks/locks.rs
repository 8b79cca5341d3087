//! Locks, simple queues and joins, which all of `threading`, `queue` and `concurrent.futures` wait
//! through. Each is tried without blocking, and waited for on the clock.

use pyo3::prelude::*;
use pyo3::types::PyBool;
use pyo3::{IntoPyObjectExt, intern};

use super::call::{Answer, Call};
use super::elapsed::valid_seconds;
use super::site::{Group, hook};
use crate::installed;
use crate::wait::{self, Cause, Outcome};
use crate::waiter::{self, Place};

pub fn bind(py: Python<'_>, group: &Group) -> PyResult<()> {
    let thread = py.import("_thread")?;
    let lock = thread.getattr("LockType")?;
    group.bind(&lock, "acquire", hook!(acquire::<false>))?;
    group.bind(&lock, "__enter__", hook!(acquire::<false>))?;
    group.bind_if_present(&lock, "acquire_lock", hook!(acquire::<false>))?;
    group.bind(&lock, "release", hook!(release))?;
    group.bind(&lock, "__exit__", hook!(release))?;
    group.bind_if_present(&lock, "release_lock", hook!(release))?;
    let rlock = thread.getattr("RLock")?;
    group.bind(&rlock, "acquire", hook!(acquire::<true>))?;
    group.bind(&rlock, "__enter__", hook!(acquire::<true>))?;
    group.bind(&rlock, "_acquire_restore", hook!(restore))?;
    group.bind(&rlock, "release", hook!(release))?;
    group.bind(&rlock, "__exit__", hook!(release))?;
    group.bind(&rlock, "_release_save", hook!(release))?;
    let queue = py.import("_queue")?.getattr("SimpleQueue")?;
    group.bind(&queue, "get", hook!(get))?;
    group.bind(&queue, "put", hook!(release))?;
    group.bind(&queue, "put_nowait", hook!(release))?;
    // Before 3.13, a join waits for a lock.
    if let Some(handle) = thread.getattr_opt("_ThreadHandle")? {
        group.bind(&handle, "join", hook!(join))?;
        group.bind(&handle, "_set_done", hook!(release))?;
    }
    let processes = py.import("_multiprocessing");
    if let Ok(semaphore) = processes.and_then(|module| module.getattr("SemLock")) {
        group.bind(&semaphore, "acquire", hook!(acquire_shared))?;
        group.bind(&semaphore, "__enter__", hook!(acquire_shared))?;
        group.bind(&semaphore, "release", hook!(release))?;
        group.bind(&semaphore, "__exit__", hook!(release))?;
    }
    Ok(())
}

#[inline(always)]
fn boolean(py: Python<'_>, value: bool) -> Bound<'_, PyAny> {
    PyBool::new(py, value).to_owned().into_any()
}

/// Does the work, then calls whoever waits for the receiver.
#[inline(always)]
fn release(call: Call<'_>) -> Answer<'_> {
    let result = call.original();
    waiter::call_first(call.address());
    result
}

enum Turn<T> {
    Got(T),
    TimedOut,
    /// The interpreter has left the clock, with this many seconds still to wait.
    Left(Option<f64>),
}

/// What can free an object, besides a release that a hook sees.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AlsoFreedBy {
    Nothing,
    AThreadsEnd,
    AnotherProcess,
}

/// Waits in line for the receiver until `attempt` gives something.
fn line_up<T>(
    call: Call<'_>,
    timeout: Option<f64>,
    freed_by: AlsoFreedBy,
    mut attempt: impl FnMut() -> PyResult<Option<T>>,
) -> PyResult<Turn<T>> {
    let py = call.py;
    let deadline_ns = wait::deadline_after(py, timeout);
    let joins = freed_by == AlsoFreedBy::AThreadsEnd;
    let polls = freed_by == AlsoFreedBy::AnotherProcess;
    while let Some(layer) = installed::clock(py) {
        let is_first = !waiter::is_wanted(call.address());
        let place = Place::take(call.address(), joins, &layer.scheduler);
        // A thread's end does not wait for the GIL, so it may have come since the last attempt.
        let mut is_called = is_first || joins;
        loop {
            if is_called && let Some(got) = attempt()? {
                return Ok(Turn::Got(got));
            }
            let cause = Cause {
                condition: Some(&mut || Ok(place.was_called() || (polls && !is_zero(call)?))),
                polls,
                ..Cause::default()
            };
            match wait::on_installed(py, &layer, deadline_ns, cause)? {
                Outcome::Moved => break,
                Outcome::Elapsed => return Ok(attempt()?.map_or(Turn::TimedOut, Turn::Got)),
                Outcome::Met | Outcome::Ready => is_called = true,
            }
        }
    }
    Ok(Turn::Left(deadline_ns.map(|ns| wait::seconds_left(py, ns))))
}

/// The timeout of a call that may block. `None` if it cannot, or is one for the original to refuse.
#[inline(always)]
fn blocking_timeout(
    [blocks, timeout]: [Option<Bound<'_, PyAny>>; 2],
    is_forever: impl Fn(&Bound<'_, PyAny>) -> bool,
) -> Option<Option<f64>> {
    if blocks.is_some_and(|blocks| !blocks.is_truthy().unwrap_or(false)) {
        return None;
    }
    match timeout.filter(|timeout| !is_forever(timeout)) {
        None => Some(None),
        Some(timeout) => valid_seconds(&timeout)
            .filter(|&seconds| seconds > 0.0)
            .map(Some),
    }
}

/// Before 3.12, whether a lock blocks is given as a C int.
#[inline(always)]
fn takes_flag([blocks, _]: &[Option<Bound<'_, PyAny>>; 2]) -> bool {
    blocks.as_ref().is_none_or(|blocks| {
        blocks.extract::<i32>().is_ok() || blocks.py().version_info() >= (3, 12)
    })
}

#[inline(always)]
fn try_to_acquire(call: Call<'_>) -> PyResult<Option<()>> {
    let is_taken = call.original_with(&[&boolean(call.py, false)])?;
    Ok(is_taken.is_truthy()?.then_some(()))
}

#[inline(always)]
fn acquire<const REENTRANT: bool>(call: Call<'_>) -> Answer<'_> {
    let py = call.py;
    // Every `threading.Thread` takes a lock as it ends, whether or not it is on the clock.
    waiter::watch_for_exit();
    let is_forever = |timeout: &Bound<'_, PyAny>| timeout.eq(-1).unwrap_or(false);
    let parameters = call.parameters(["blocking", "timeout"])?.filter(takes_flag);
    let Some(timeout) = parameters.and_then(|given| blocking_timeout(given, is_forever)) else {
        return call.original();
    };
    let attempt = || try_to_acquire(call);
    // Threads that run one at a time would starve if one could take a lock back ahead of the line.
    let may_try = !waiter::is_wanted(call.address())
        || (REENTRANT && call.receiver().call_method0("_is_owned")?.is_truthy()?);
    if may_try && attempt()?.is_some() {
        return Ok(boolean(py, true));
    }
    if installed::clock(py).is_none() {
        return call.original();
    }
    let freed_by = match !REENTRANT && is_called_to_join(py) {
        true => AlsoFreedBy::AThreadsEnd,
        false => AlsoFreedBy::Nothing,
    };
    match line_up(call, timeout, freed_by, attempt)? {
        Turn::Got(()) => Ok(boolean(py, true)),
        Turn::TimedOut => Ok(boolean(py, false)),
        Turn::Left(left) => call.original_with(&[
            &boolean(py, true),
            &left.unwrap_or(-1.0).into_bound_py_any(py)?,
        ]),
    }
}

fn is_zero(semaphore: Call<'_>) -> PyResult<bool> {
    let method = intern!(semaphore.py, "_is_zero");
    semaphore.receiver().call_method0(method)?.is_truthy()
}

/// The semaphore inside each of `multiprocessing`'s locks, events and queues.
fn acquire_shared(call: Call<'_>) -> Answer<'_> {
    let py = call.py;
    let parameters = call.parameters(["block", "timeout"])?.filter(takes_flag);
    let timeout = parameters.and_then(|given| blocking_timeout(given, |timeout| timeout.is_none()));
    let Some(timeout) = timeout.filter(|_| installed::clock(py).is_some()) else {
        return call.original();
    };
    match timeout {
        Some(_) if try_to_acquire(call)?.is_some() => return Ok(boolean(py, true)),
        None if !is_zero(call)? => return call.original(),
        _ => {}
    }
    let children = py.import("tickline._hooks.children")?;
    let _claim = children.call_method1("await_other_processes", (timeout,))?;
    if timeout.is_none() {
        return call.original();
    }
    let attempt = || try_to_acquire(call);
    match line_up(call, timeout, AlsoFreedBy::AnotherProcess, attempt)? {
        Turn::Got(()) => Ok(boolean(py, true)),
        Turn::TimedOut => Ok(boolean(py, false)),
        Turn::Left(left) => call.original_with(&[&boolean(py, true), &left.into_bound_py_any(py)?]),
    }
}

/// Whether the lock is the one that the interpreter releases as a thread ends.
fn is_called_to_join(py: Python<'_>) -> bool {
    let caller = || {
        let frame = py
            .import(intern!(py, "sys"))?
            .call_method0(intern!(py, "_getframe"))?;
        let name = frame
            .getattr(intern!(py, "f_code"))?
            .getattr(intern!(py, "co_name"))?;
        PyResult::Ok(name.eq("_wait_for_tstate_lock")? || name.eq("_shutdown")?)
    };
    caller().unwrap_or(false)
}

/// A condition takes its lock back after a wait. Once the lock is seen free, the GIL keeps it so
/// until the original has taken it.
fn restore(call: Call<'_>) -> Answer<'_> {
    let lock = call.receiver();
    let is_free = || {
        let is_taken = lock.call_method1("acquire", (false,))?.is_truthy()?;
        is_taken
            .then(|| super::site::original(lock.get_type().getattr("release")?).call1((&lock,)))
            .transpose()
    };
    // Its caller counts on having the lock, even on the way out with an exception.
    let waited = match installed::clock(call.py).is_some() {
        true => line_up(call, None, AlsoFreedBy::Nothing, is_free).map(drop),
        false => Ok(()),
    };
    let restored = call.original();
    waited.and(restored)
}

fn get(call: Call<'_>) -> Answer<'_> {
    let py = call.py;
    let parameters = call.parameters(["block", "timeout"])?;
    let timeout = parameters.and_then(|given| blocking_timeout(given, |timeout| timeout.is_none()));
    let Some(timeout) = timeout.filter(|_| installed::clock(py).is_some()) else {
        return call.original();
    };
    let queue = call.receiver();
    let take_now = || call.original_with(&[&boolean(py, false)]);
    let attempt = || {
        let is_empty = queue.call_method0(intern!(py, "empty"))?.is_truthy()?;
        (!is_empty).then(take_now).transpose()
    };
    if let Some(item) = attempt()? {
        return Ok(item);
    }
    match line_up(call, timeout, AlsoFreedBy::Nothing, attempt)? {
        Turn::Got(item) => Ok(item),
        Turn::TimedOut => take_now(),
        Turn::Left(left) => call.original_with(&[&boolean(py, true), &left.into_bound_py_any(py)?]),
    }
}

fn join(call: Call<'_>) -> Answer<'_> {
    let py = call.py;
    let is_forever =
        |timeout: &Bound<'_, PyAny>| timeout.is_none() || timeout.lt(0).unwrap_or(false);
    let timeout = blocking_timeout([None, call.argument(0)], is_forever);
    let Some(timeout) = timeout.filter(|_| call.count() <= 1 && installed::clock(py).is_some())
    else {
        return call.original();
    };
    let join_for = |seconds: Option<f64>| call.original_with(&[&seconds.into_bound_py_any(py)?]);
    // This raises for a thread that cannot be joined at all.
    join_for(Some(0.0))?;
    let attempt = || {
        Ok(call
            .receiver()
            .call_method0("is_done")?
            .is_truthy()?
            .then_some(()))
    };
    match line_up(call, timeout, AlsoFreedBy::AThreadsEnd, attempt)? {
        Turn::Got(()) => join_for(None),
        Turn::TimedOut => join_for(Some(0.0)),
        Turn::Left(left) => join_for(left),
    }
}
