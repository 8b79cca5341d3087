//! The tables of a clock that records and of one that replays. Other clocks pay nothing for them.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "the promise in `calls` covers these too"
)]

use std::ffi::{CStr, CString, c_char, c_void};

use super::calls::{PLAIN, argument, date_ns, get_date, output, text, with_callback};
use super::status::{Failure, guard};
use super::types::*;
use super::{Clock, Handle, Status, Table, unrecorded};
use crate::INVALID_NS;
use crate::clock::Clock as _;
use crate::error::{Error, Result};
use crate::event::TimerId;
use crate::recording::{RecordOptions, Redaction, Value};
use crate::session::Session;

const SESSION: Table = Table {
    now_ns,
    wall_now,
    host_wall_now,
    wall_fault,
    seed,
    sleep_until,
    sleep_until_wall,
    timer_at,
    timer_every,
    timer_at_wall,
    timer_cancel,
    record_input,
    record_checkpoint,
    record_draw,
    record_effect,
    record_finish,
    replay_run,
    ..PLAIN
};

static RECORDING: Table = SESSION;

/// Only the recording moves a replay, so whatever would wait on or move its clock is refused.
static REPLAYING: Table = Table {
    fd: refuse,
    dispatch: refuse_alone,
    advance_to: refuse,
    suspend: refuse,
    advance_until: refuse_three,
    share: refuse,
    spawn: refuse_four,
    ..SESSION
};

unsafe extern "C" fn refuse_alone(_: Clock) -> Status {
    Failure(
        TICKLINE_UNSUPPORTED,
        "a replay's clock is moved only by tickline_replay_run".into(),
    )
    .report()
}

unsafe extern "C" fn refuse<A>(clock: Clock, _: A) -> Status {
    refuse_alone(clock)
}

unsafe extern "C" fn refuse_three<A, B, C>(clock: Clock, _: A, _: B, _: C) -> Status {
    refuse_alone(clock)
}

unsafe extern "C" fn refuse_four<A, B, C, D>(clock: Clock, _: A, _: B, _: C, _: D) -> Status {
    refuse_alone(clock)
}

/// Ends a session with its handle, which also frees a replay's callbacks.
#[derive(Debug)]
pub struct Owned(Session);

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.0.finish();
    }
}

impl Handle {
    /// A new `tickline_clock *` that records or replays through `session`.
    pub fn from_session(session: Session) -> *mut Self {
        let mut handle = Self::new(session.scheduler().clone());
        handle.head.table = if session.is_replay() {
            &REPLAYING
        } else {
            &RECORDING
        };
        handle.session = Some(Owned(session));
        handle.leak()
    }
}

/// A clone, since a callback may free the handle.
unsafe fn session(clock: Clock) -> Session {
    (*clock)
        .session
        .as_ref()
        .expect("these tables are a session's")
        .0
        .clone()
}

unsafe fn required<'a>(pointer: *const c_char, name: &str) -> Result<&'a str, Failure> {
    if pointer.is_null() {
        Err(Failure::null(name))
    } else {
        Ok(text(pointer, name)?)
    }
}

unsafe fn bytes<'a>(data: *const c_void, size: usize, name: &str) -> Result<&'a [u8], Failure> {
    match size {
        0 => Ok(&[]),
        _ if data.is_null() => Err(Failure::null(name)),
        _ => Ok(std::slice::from_raw_parts(data.cast(), size)),
    }
}

unsafe fn redaction(options: &tickline_record_options) -> Result<Redaction> {
    let mut rules = match options.flags {
        0 => Redaction::default(),
        TICKLINE_RECORD_NO_REDACTION => Redaction::off(),
        flags => {
            return Err(Error::InvalidInput(format!(
                "{flags:#x} holds a flag that is not known"
            )));
        }
    };
    let lists = [
        options.secret_names,
        options.secret_values,
        options.secret_patterns,
    ];
    for (list, add) in
        lists
            .into_iter()
            .zip([Redaction::name, Redaction::value, Redaction::pattern])
    {
        let words = (0..).map_while(|index| (!list.is_null()).then(|| *list.add(index)));
        for word in words.take_while(|word| !word.is_null()) {
            rules = add(rules, text(word, "options")?)?;
        }
    }
    Ok(rules)
}

/// Opens a session on `path`, and writes its handle to `out`.
unsafe fn open(
    path: *const c_char,
    out: *mut *mut Handle,
    open: impl FnOnce(std::ffi::OsString) -> Result<Session>,
) -> Status {
    guard(|| {
        let out = output(out, "out")?;
        let path = path.as_ref().ok_or_else(|| Failure::null("path"))?;
        out.write(Handle::from_session(open(argument(CStr::from_ptr(path)))?));
        Ok(())
    })
}

pub(super) unsafe fn record_open(
    clock: Clock,
    path: *const c_char,
    options: *const tickline_record_options,
    out: *mut *mut Handle,
) -> Status {
    open(path, out, |path| {
        if (*clock).session.is_some() {
            return Err(Error::Unsupported(
                "this clock records or replays already".into(),
            ));
        }
        let redaction = options
            .as_ref()
            .map_or_else(|| Ok(Redaction::default()), |options| redaction(options))?;
        Session::record(
            &(*clock).scheduler,
            path,
            RecordOptions {
                redaction,
                ..RecordOptions::default()
            },
        )
    })
}

/// `tickline_replay_open`, which has no handle to go through.
///
/// # Safety
///
/// Each pointer is NULL or valid.
pub unsafe fn replay_open(path: *const c_char, out: *mut *mut Handle) -> Status {
    open(path, out, Session::replay)
}

unsafe extern "C" fn now_ns(clock: Clock) -> i64 {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| session(clock).now_ns()))
        .unwrap_or(INVALID_NS)
}

unsafe extern "C" fn wall_now(clock: Clock, seconds: *mut i64, nanoseconds: *mut u32) -> Status {
    get_date(seconds, nanoseconds, || Ok(session(clock).wall_ns()))
}

unsafe extern "C" fn host_wall_now(
    clock: Clock,
    host: *const c_char,
    seconds: *mut i64,
    nanoseconds: *mut u32,
) -> Status {
    get_date(seconds, nanoseconds, || {
        session(clock).host_wall_ns(text(host, "host")?)
    })
}

unsafe extern "C" fn seed(clock: Clock, out: *mut u64) -> Status {
    guard(|| {
        output(out, "out")?.write(session(clock).seed());
        Ok(())
    })
}

unsafe extern "C" fn wall_fault(clock: Clock, host: *const c_char, fault: *const c_char) -> Status {
    guard(|| Ok(session(clock).fault(text(host, "host")?, &required(fault, "fault")?.parse()?)?))
}

unsafe extern "C" fn sleep_until(clock: Clock, deadline_ns: i64) -> Status {
    guard(|| Ok(session(clock).sleep_until_blocking(deadline_ns)?))
}

unsafe extern "C" fn sleep_until_wall(clock: Clock, seconds: i64, nanoseconds: u32) -> Status {
    guard(|| Ok(session(clock).sleep_until_wall_blocking(date_ns(seconds, nanoseconds)?)?))
}

unsafe extern "C" fn timer_at(
    clock: Clock,
    deadline_ns: i64,
    callback: &tickline_callback,
    id: *mut u64,
) -> Status {
    with_callback(callback, id, |callback| {
        session(clock).timer_at(deadline_ns, callback.into_fn())
    })
}

unsafe extern "C" fn timer_every(
    clock: Clock,
    period_ns: i64,
    callback: &tickline_callback,
    id: *mut u64,
) -> Status {
    with_callback(callback, id, |callback| {
        session(clock).timer_every(period_ns, callback.into_fn())
    })
}

unsafe extern "C" fn timer_at_wall(
    clock: Clock,
    seconds: i64,
    nanoseconds: u32,
    callback: &tickline_callback,
    id: *mut u64,
) -> Status {
    with_callback(callback, id, |callback| {
        session(clock).timer_at_wall(date_ns(seconds, nanoseconds)?, callback.into_fn())
    })
}

unsafe extern "C" fn timer_cancel(clock: Clock, id: u64) -> Status {
    guard(|| {
        session(clock).cancel(TimerId(id));
        Ok(())
    })
}

unsafe extern "C" fn record_input(
    clock: Clock,
    name: *const c_char,
    data: *const c_void,
    size: usize,
) -> Status {
    guard(|| {
        session(clock).input(required(name, "name")?, bytes(data, size, "data")?);
        Ok(())
    })
}

unsafe extern "C" fn record_checkpoint(clock: Clock, name: *const c_char, hash: u64) -> Status {
    guard(|| Ok(session(clock).checkpoint(required(name, "name")?, hash)?))
}

unsafe extern "C" fn record_draw(
    clock: Clock,
    source: *const c_char,
    data: *mut c_void,
    size: usize,
) -> Status {
    guard(|| {
        let mut drawn = bytes(data, size, "data")?.to_vec();
        session(clock).draw(required(source, "source")?, &mut drawn)?;
        data.cast::<u8>().copy_from(drawn.as_ptr(), size);
        Ok(())
    })
}

unsafe extern "C" fn record_effect(clock: Clock, pointer: *mut tickline_effect) -> Status {
    guard(|| {
        let asked = *pointer.as_ref().ok_or_else(|| Failure::null("effect"))?;
        asked
            .perform
            .ok_or_else(|| Failure::null("effect->perform"))?;
        if asked.response.is_null() && asked.response_capacity > 0 {
            return Err(Failure::null("effect->response"));
        }
        let (name, request) = (
            required(asked.name, "effect->name")?,
            bytes(asked.request, asked.request_size, "effect->request")?,
        );
        let session = session(clock);
        let outcome = session.effect(name, request, || {
            unrecorded::record_effect(clock, pointer);
            let size = (*pointer).response_size.min(asked.response_capacity);
            match (*pointer).error {
                0 => Ok(bytes(asked.response, size, "").unwrap_or_default().into()),
                error => Err(error.into()),
            }
        })?;
        if session.is_replay() {
            let (error, response) = match &outcome {
                Ok(result) => (Some(0), result.as_bytes()),
                Err(error) => (error.as_int(), Some(&[][..])),
            };
            let fits =
                error.zip(response.filter(|response| response.len() <= asked.response_capacity));
            let (error, response) = fits.ok_or_else(|| {
                session.diverge(&format!(
                    "effect {name}, whose buffer cannot hold the recorded outcome"
                ))
            })?;
            asked
                .response
                .cast::<u8>()
                .copy_from(response.as_ptr(), response.len());
            ((*pointer).error, (*pointer).response_size) = (error, response.len());
        }
        Ok(())
    })
}

unsafe extern "C" fn record_finish(clock: Clock) -> Status {
    guard(|| Ok(session(clock).finish()?))
}

unsafe extern "C" fn replay_run(
    clock: Clock,
    handler: tickline_input_handler,
    user: *mut c_void,
    checkpoints: *mut u64,
) -> Status {
    guard(|| {
        let handler = handler.ok_or_else(|| Failure::null("handler"))?;
        let replayed = session(clock).feed(|name, value: Value| {
            let unfit = || {
                Error::Unsupported(format!(
                    "C cannot take the input {name:?}, which is {}",
                    value.brief()
                ))
            };
            let (name, data) = CString::new(name)
                .ok()
                .zip(value.as_bytes())
                .ok_or_else(unfit)?;
            handler(user, name.as_ptr(), data.as_ptr().cast(), data.len());
            Ok(())
        })?;
        if !checkpoints.is_null() {
            checkpoints.write(replayed.checkpoints);
        }
        Ok(())
    })
}
