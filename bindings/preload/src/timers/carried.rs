//! Carries the timers that outlive `exec`, `alarm`'s and each timerfd, into the next program.
//!
//! Each travels as one entry among the variables, which the next program takes out as it loads.

use core::fmt::Write;

use arrayvec::ArrayString;

use super::table::{has_own_timers, with_timers};
use super::tag::Tag;
use super::{Setting, Target, Timer, itimer, with_table};
use crate::alarm::Due;
use crate::scratch::with_words;
use crate::timeline::Timeline;
use crate::{environment, kernel};

/// Its value is `TAG:NUMBER:IS_WATCHED:IS_ON_WALL:DEADLINE:PERIOD`. The number is a descriptor or,
/// with no tag, the pid whose alarm it is. The deadline of a disarmed timer is empty.
const VARIABLE: &str = "TICKLINE_TIMER";
const MOST_ENTRY_BYTES: usize = 128;

/// Who runs the next program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Heir {
    Itself,
    Child,
}

fn entry(timer: &Timer, heir: Heir) -> Option<ArrayString<MOST_ENTRY_BYTES>> {
    let (tag, number, is_watched) = match timer.target {
        Target::Itimer if heir == Heir::Itself && has_own_timers() => (0, kernel::pid(), false),
        Target::Fd(timerfd) => (
            timerfd.tag.to_bits(),
            timerfd.fd,
            timerfd.next_step().is_some(),
        ),
        _ => return None,
    };
    let Setting { due, period_ns } = timer.setting();
    let [is_watched, is_on_wall] = [is_watched, matches!(due, Some(Due::Wall(_)))].map(u8::from);
    let mut entry = ArrayString::new();
    write!(
        entry,
        "{VARIABLE}={tag}:{number}:{is_watched}:{is_on_wall}:"
    )
    .ok()?;
    match due {
        Some(Due::Now(ns) | Due::Wall(ns)) => write!(entry, "{ns}").ok()?,
        _ if is_watched == 0 => return None,
        _ => {}
    }
    write!(entry, ":{period_ns}\0").ok().map(|()| entry)
}

/// Lends the entries, each of which ends with a zero.
pub fn with_entries<R>(heir: Heir, act: impl FnOnce(&[u8]) -> R) -> R {
    let count = with_timers(<[Timer]>::len);
    if count == 0 {
        return act(&[]);
    }
    with_words(count * MOST_ENTRY_BYTES / size_of::<usize>(), |words| {
        // SAFETY: words are valid as bytes, and nothing reads these as words again.
        let text = unsafe { words.align_to_mut::<u8>() }.1;
        let len = with_timers(|timers| {
            let entries = timers.iter().filter_map(|timer| entry(timer, heir));
            entries.take(count).fold(0, |len, entry| {
                text[len..][..entry.len()].copy_from_slice(entry.as_bytes());
                len + entry.len()
            })
        });
        act(&text[..len])
    })
}

/// Arms the timers that were carried to this program.
pub fn resume(timeline: &Timeline) {
    // SAFETY: the program has not begun, so nothing else changes its variables.
    while let Some(value) = unsafe { environment::take(VARIABLE) } {
        resume_one(timeline, value);
    }
}

fn resume_one(timeline: &Timeline, value: &[u8]) -> Option<()> {
    let mut fields = value.split(|&byte| byte == b':').map(kernel::parse::<i128>);
    let mut next = || fields.next().flatten();
    let (tag, number, is_watched, is_on_wall) =
        (next()?, next()? as i32, next()? != 0, next()? != 0);
    let setting = Setting {
        due: next().map(if is_on_wall { Due::Wall } else { Due::Now }),
        period_ns: next()?,
    };
    match Tag::from_bits(tag as u64) {
        Some(tag) => {
            with_table(|table| table.keep_descriptor(timeline, number, tag, setting, is_watched))
        }
        None if number == kernel::pid() => _ = itimer::replace(timeline, setting),
        None => {}
    }
    Some(())
}
