//! Sharing a handle's clock, and starting programs on it.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "the promise in `calls` covers these too"
)]

use std::ffi::{CStr, CString, c_char};
use std::process::Command;
use std::sync::Arc;

use super::arguments::{argument, text, unknown_flags, words};
use super::calls::run;
use super::status::Failure;
use super::types::*;
use super::{Clock, Handle, Status};
use crate::clock::{Kind, SharedTimeline, SpawnOptions};
use crate::error::Result;

impl Handle {
    /// Shares the clock unless it is shared or attached already, and gives the timeline's path too.
    fn timeline(&self) -> Result<(Arc<SharedTimeline>, *const c_char)> {
        let mut kept = self.timeline.lock();
        let (timeline, path) = match &mut *kept {
            Some(kept) => kept,
            None => {
                let timeline = match self.scheduler.kind() {
                    Kind::Attached => self.scheduler.timeline()?,
                    _ => self.scheduler.share()?,
                };
                let path = CString::new(timeline.path().as_os_str().as_encoded_bytes())
                    .unwrap_or_default();
                kept.insert((Arc::new(timeline), path))
            }
        };
        Ok((timeline.clone(), path.as_ptr()))
    }
}

pub unsafe extern "C" fn share(clock: Clock, out: *mut *const c_char) -> Status {
    run(clock, |handle| {
        let (_, path) = handle.timeline()?;
        if !out.is_null() {
            out.write(path);
        }
        Ok(())
    })
}

pub unsafe extern "C" fn spawn(
    clock: Clock,
    host: *const c_char,
    argv: *const *const c_char,
    flags: u32,
    pid: *mut i32,
) -> Status {
    if argv.is_null() || (*argv).is_null() {
        return Failure::null("argv[0]").report();
    }
    run(clock, |handle| {
        if flags & !TICKLINE_SPAWN_NO_PRELOAD != 0 {
            return Err(unknown_flags(flags));
        }
        let words = words(argv).map(|word| argument(CStr::from_ptr(word)));
        let words: Vec<_> = words.collect();
        let options = SpawnOptions {
            host: text(host, "host")?,
            preload: flags == 0,
        };
        let child = handle
            .timeline()?
            .0
            .spawn(Command::new(&words[0]).args(&words[1..]), options)?;
        if !pid.is_null() {
            pid.write(child.id() as i32);
        }
        Ok(())
    })
}

pub unsafe extern "C" fn close(clock: Clock) -> Status {
    run(clock, |handle| {
        let timeline = handle.timeline.lock().take();
        timeline.inspect(|(timeline, _)| timeline.close());
        Ok(())
    })
}
