//! Times and errors on their way between the core and JavaScript.

use napi::bindgen_prelude::BigInt;
use tickline::Error;

pub const MS_NS: i64 = 1_000_000;

/// The `code` of an error in JavaScript.
pub type Code = &'static str;

fn code_of(error: &Error) -> Code {
    match error {
        Error::InvalidInput(_) => "TICKLINE_INVALID_INPUT",
        Error::OutOfRange(_) => "TICKLINE_OUT_OF_RANGE",
        Error::AlreadyAdvancing(_) => "TICKLINE_ALREADY_ADVANCING",
        Error::Stalled(_) => "TICKLINE_STALLED",
        Error::NeedsAsync(_) => "TICKLINE_NEEDS_ASYNC",
        Error::NotReached(_) => "TICKLINE_NOT_REACHED",
        Error::ProgramFailed(_) => "TICKLINE_PROGRAM_FAILED",
        Error::TimelineLost(_) => "TICKLINE_TIMELINE_LOST",
        Error::Unsupported(_) => "TICKLINE_UNSUPPORTED",
        Error::Diverged(_) => "TICKLINE_DIVERGED",
        Error::Damaged(_) => "TICKLINE_DAMAGED",
        _ => "TICKLINE_OS",
    }
}

/// Runs the body of a call from JavaScript. A panic that went further would abort Node.
#[inline]
pub fn guarded<T>(body: impl FnOnce() -> tickline::Result<T>) -> napi::Result<T, Code> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)) {
        Ok(result) => result.map_err(|error| napi::Error::new(code_of(&error), error)),
        Err(_) => Err(napi::Error::new(
            "TICKLINE_INTERNAL",
            "tickline has a bug: see the panic on standard error",
        )),
    }
}

pub fn napi_failure(error: napi::Error) -> Error {
    Error::Os(format!("Node refused a call: {}", error.reason))
}

/// Far beyond any date, and far enough inside `i128` that sums of a few cannot overflow.
const LARGEST_NS: i128 = 1 << 110;

/// A value that is too large is held at one that every use refuses.
pub fn from_big(value: &BigInt) -> i128 {
    match value.get_i128() {
        (ns, true) => ns.clamp(-LARGEST_NS, LARGEST_NS),
        _ if value.sign_bit => -LARGEST_NS,
        _ => LARGEST_NS,
    }
}

/// A time from whole milliseconds and the nanoseconds left.
#[inline]
pub fn join(ms: f64, ns: f64) -> i128 {
    // Converting a float straight to `i128` is slow.
    let whole_ns = match ms as i64 {
        i64::MIN | i64::MAX => (ms * MS_NS as f64) as i128,
        ms => i128::from(ms) * i128::from(MS_NS),
    };
    whole_ns.clamp(-LARGEST_NS, LARGEST_NS) + ns as i32 as i128
}

#[inline]
pub fn split(time_ns: i128) -> (f64, f64) {
    let (whole_ms, rest_ns) = match i64::try_from(time_ns) {
        Ok(ns) => (ns.div_euclid(MS_NS) as f64, ns.rem_euclid(MS_NS)),
        Err(_) => (
            time_ns.div_euclid(MS_NS.into()) as f64,
            time_ns.rem_euclid(MS_NS.into()) as i64,
        ),
    };
    (whole_ms, rest_ns as f64)
}
