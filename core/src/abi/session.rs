//! The tables of a clock that records and of one that replays. Other clocks pay nothing for them.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "the promise in `calls` covers these too"
)]

use std::ffi::{CStr, CString, c_char, c_void};

use super::arguments::{argument, bytes, output, required, text, unknown_flags, words};
use super::calls::table;
use super::engine::Engine;
use super::status::{Failure, guard};
use super::types::*;
use super::{Clock, Handle, Status, Table, unrecorded};
use crate::clock::Callback;
use crate::error::{Error, Result};
use crate::event::TimerId;
use crate::recording::{RecordOptions, Redaction, Value};
use crate::session::Session;
use crate::wall::Fault;

const SESSION: Table = Table {
    record_input,
    record_checkpoint,
    record_draw,
    record_effect,
    record_finish,
    replay_run,
    ..table::<Session>()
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

impl Engine for Session {
    fn of(handle: &Handle) -> &Self {
        let owned = handle.session.as_ref();
        &owned.expect("these tables are a session's").0
    }
    fn now_ns(&self) -> i64 {
        crate::Clock::now_ns(self)
    }
    fn wall_ns(&self) -> i128 {
        crate::Clock::wall_ns(self)
    }
    fn host_wall_ns(&self, host: &str) -> Result<i128> {
        self.host_wall_ns(host)
    }
    fn fault(&self, host: &str, fault: &Fault) -> Result<()> {
        self.fault(host, fault)
    }
    fn seed(&self) -> u64 {
        self.seed()
    }
    fn sleep_until(&self, deadline_ns: i64) -> Result<()> {
        self.sleep_until_blocking(deadline_ns)
    }
    fn sleep_until_wall(&self, wall_ns: i128) -> Result<()> {
        self.sleep_until_wall_blocking(wall_ns)
    }
    fn timer_at(&self, deadline_ns: i64, callback: Callback) -> Result<TimerId> {
        self.timer_at(deadline_ns, callback.into_fn())
    }
    fn timer_every(&self, period_ns: i64, callback: Callback) -> Result<TimerId> {
        self.timer_every(period_ns, callback.into_fn())
    }
    fn timer_at_wall(&self, wall_ns: i128, callback: Callback) -> Result<TimerId> {
        self.timer_at_wall(wall_ns, callback.into_fn())
    }
    fn cancel(&self, id: TimerId) -> bool {
        self.cancel(id)
    }
}

/// A clone, since a callback may free the handle.
unsafe fn session(clock: Clock) -> Session {
    Session::of(&*clock).clone()
}

unsafe fn redaction(options: &tickline_record_options) -> Result<Redaction> {
    let mut rules = match options.flags {
        0 => Redaction::default(),
        TICKLINE_RECORD_NO_REDACTION => Redaction::off(),
        flags => return Err(unknown_flags(flags)),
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
        for word in words(list) {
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
