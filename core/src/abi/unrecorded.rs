//! The recording calls on a clock that is not recording, so that an engine can always make them.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "the promise in `calls` covers these too"
)]

use std::ffi::{c_char, c_void};

use super::status::{Failure, guard};
use super::types::*;
use super::{Clock, Handle, Status};

pub unsafe extern "C" fn record_open(
    _clock: Clock,
    _path: *const c_char,
    _options: *const tickline_record_options,
    _out: *mut *mut Handle,
) -> Status {
    #[cfg(feature = "recording")]
    return super::session::record_open(_clock, _path, _options, _out);
    #[cfg(not(feature = "recording"))]
    Failure(
        TICKLINE_UNSUPPORTED,
        "this clock's copy of tickline was built without recording".into(),
    )
    .report()
}

pub unsafe extern "C" fn record_input(
    _: Clock,
    _: *const c_char,
    _: *const c_void,
    _: usize,
) -> Status {
    TICKLINE_OK
}

pub unsafe extern "C" fn record_checkpoint(_: Clock, _: *const c_char, _: u64) -> Status {
    TICKLINE_OK
}

pub unsafe extern "C" fn record_draw(
    _: Clock,
    _: *const c_char,
    _: *mut c_void,
    _: usize,
) -> Status {
    TICKLINE_OK
}

pub unsafe extern "C" fn record_effect(_: Clock, effect: *mut tickline_effect) -> Status {
    guard(|| {
        let effect = effect.as_mut().ok_or_else(|| Failure::null("effect"))?;
        let perform = effect
            .perform
            .ok_or_else(|| Failure::null("effect->perform"))?;
        effect.response_size = 0;
        effect.error = perform(effect);
        Ok(())
    })
}

pub unsafe extern "C" fn record_finish(_: Clock) -> Status {
    TICKLINE_OK
}

pub unsafe extern "C" fn replay_run(
    _: Clock,
    _: tickline_input_handler,
    _: *mut c_void,
    _: *mut u64,
) -> Status {
    Failure(
        TICKLINE_UNSUPPORTED,
        "this clock does not come from tickline_replay_open".into(),
    )
    .report()
}
