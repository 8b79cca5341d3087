//! What C passes in, checked and turned into Rust's values.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "the promise in `calls` covers these too"
)]

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use tickline_model::time::SECOND_NS;

use super::status::Failure;
use crate::error::{Error, Result};

pub unsafe fn output<'a, T>(
    pointer: *mut T,
    name: &str,
) -> Result<&'a mut MaybeUninit<T>, Failure> {
    pointer
        .cast::<MaybeUninit<T>>()
        .as_mut()
        .ok_or_else(|| Failure::null(name))
}

/// NULL is the empty text.
pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    let bytes = if pointer.is_null() {
        c""
    } else {
        CStr::from_ptr(pointer)
    };
    bytes
        .to_str()
        .map_err(|_| Error::InvalidInput(format!("`{name}` is not UTF-8: {bytes:?}")))
}

pub unsafe fn required<'a>(pointer: *const c_char, name: &str) -> Result<&'a str, Failure> {
    if pointer.is_null() {
        Err(Failure::null(name))
    } else {
        Ok(text(pointer, name)?)
    }
}

#[cfg(feature = "recording")]
pub unsafe fn bytes<'a>(
    data: *const std::ffi::c_void,
    size: usize,
    name: &str,
) -> Result<&'a [u8], Failure> {
    match size {
        0 => Ok(&[]),
        _ if data.is_null() => Err(Failure::null(name)),
        _ => Ok(std::slice::from_raw_parts(data.cast(), size)),
    }
}

pub fn date_ns(seconds: i64, nanoseconds: u32) -> Result<i128> {
    if i64::from(nanoseconds) >= SECOND_NS {
        return Err(Error::OutOfRange(format!(
            "{nanoseconds} nanoseconds is not less than a second"
        )));
    }
    Ok(i128::from(seconds) * i128::from(SECOND_NS) + i128::from(nanoseconds))
}

pub fn argument(word: &CStr) -> std::ffi::OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(word.to_bytes().into());
    #[cfg(not(unix))]
    word.to_string_lossy().into_owned().into()
}

/// The words of a list that ends with NULL, or is NULL.
pub unsafe fn words(list: *const *const c_char) -> impl Iterator<Item = *const c_char> {
    let words = (0..).map_while(move |index| (!list.is_null()).then(|| *list.add(index)));
    words.take_while(|word| !word.is_null())
}

pub fn unknown_flags(flags: u32) -> Error {
    Error::InvalidInput(format!("{flags:#x} holds a flag that is not known"))
}
