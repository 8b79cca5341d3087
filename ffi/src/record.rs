//! Recording an engine, and replaying it.

use std::ffi::{c_char, c_void};

use tickline::abi::*;

use crate::clock::tickline_clock;

/// Gives a second handle to `clock`, which writes to `path` (mode 0600) each read, timer, sleep and
/// fault that goes through it. Give it to the engine, to use from one thread at a time, and keep
/// `clock` for what is not replayed, such as the event loop. `options` may be NULL.
///
/// If the disk fills, the recorder says so on standard error and the engine goes on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_record_open(
    clock: *mut tickline_clock,
    path: *const c_char,
    options: *const tickline_record_options,
    out: *mut *mut tickline_clock,
) -> tickline_status {
    forward!(clock.record_open(path, options, out.cast()))
}

/// Records an input that the engine is about to handle. On any other clock it does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_record_input(
    clock: *mut tickline_clock,
    name: *const c_char,
    data: *const c_void,
    size: usize,
) -> tickline_status {
    forward!(clock.record_input(name, data, size))
}

/// Records a hash of the engine's state. A replay gives `TICKLINE_DIVERGED` if it is another. On
/// any other clock it does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_record_checkpoint(
    clock: *mut tickline_clock,
    name: *const c_char,
    hash: u64,
) -> tickline_status {
    forward!(clock.record_checkpoint(name, hash))
}

/// Records bytes that have been drawn at random. A replay overwrites them with the recorded ones.
/// On any other clock it does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_record_draw(
    clock: *mut tickline_clock,
    source: *const c_char,
    data: *mut c_void,
    size: usize,
) -> tickline_status {
    forward!(clock.record_draw(source, data, size))
}

/// Performs an effect, and records it if the clock records. A replay checks the request, and fills
/// in the outputs without performing it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_record_effect(
    clock: *mut tickline_clock,
    effect: *mut tickline_effect,
) -> tickline_status {
    forward!(clock.record_effect(effect))
}

/// Ends the file, and says whether all of it was written. Freeing the handle ends it too. Timers
/// stay armed on the clock underneath, unrecorded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_record_finish(clock: *mut tickline_clock) -> tickline_status {
    forward!(clock.record_finish())
}

/// Gives a virtual clock that answers from the recording at `path`. Set the engine up on it as for
/// the live run, then call `tickline_replay_run`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_replay_open(
    path: *const c_char,
    out: *mut *mut tickline_clock,
) -> tickline_status {
    // SAFETY: the caller passes pointers that are NULL or valid.
    unsafe { replay_open(path, out.cast()) }
}

/// Advances to each recorded event, and runs its timer or gives its input to `handler`. Gives
/// `TICKLINE_DIVERGED` if the engine has done anything else than it did, even if it ignored the
/// error. `checkpoints`, which may be NULL, gets how many matched.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_replay_run(
    clock: *mut tickline_clock,
    handler: tickline_input_handler,
    user: *mut c_void,
    checkpoints: *mut u64,
) -> tickline_status {
    forward!(clock.replay_run(handler, user, checkpoints))
}
