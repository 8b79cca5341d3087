//! Puts back the variables that keep a program on the timeline, after `env -i` and its kind.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::fmt::Write;
use core::mem::MaybeUninit;
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use arrayvec::ArrayString;
use tickline_model::page::{HOST_VARIABLE, RANK_VARIABLE, TIMELINE_VARIABLE};

use crate::environment::{self, List};
use crate::scratch::with_words;
use crate::timeline::{self, Timeline};

const PRELOAD_VARIABLE: &str = "LD_PRELOAD";

/// The path that this library was loaded by.
static LIBRARY: AtomicPtr<c_char> = AtomicPtr::new(null_mut());

at_load!({
    library();
});

fn library() -> &'static [u8] {
    if LIBRARY.load(Relaxed).is_null() {
        let mut place = MaybeUninit::<libc::Dl_info>::zeroed();
        // SAFETY: the address is in this library, so `dladdr` fills `place`.
        unsafe {
            libc::dladdr((&raw const LIBRARY).cast::<c_void>(), place.as_mut_ptr());
            LIBRARY.store(place.assume_init().dli_fname.cast_mut(), Relaxed);
        }
    }
    // SAFETY: the loader keeps the name for as long as the library.
    unsafe { CStr::from_ptr(LIBRARY.load(Relaxed)) }.to_bytes()
}

/// Whether `variables` name `timeline`, or none at all.
///
/// # Safety
/// `variables` is valid.
pub unsafe fn belong_to(timeline: &Timeline, variables: List) -> bool {
    // SAFETY: the caller's promise.
    unsafe { environment::get(variables, TIMELINE_VARIABLE) }.is_none_or(|name| {
        let directory = timeline.directory.as_bytes();
        name == directory || directory.rsplit(|&byte| byte == b'/').next() == Some(name)
    })
}

/// Calls `set` with the name and the parts of the value of each variable that needs setting.
///
/// # Safety
/// `variables` is valid until `set` is first called.
unsafe fn for_each_missing(
    timeline: &Timeline,
    variables: List,
    mut set: impl FnMut(&str, &[&[u8]]),
) {
    let names = [
        PRELOAD_VARIABLE,
        TIMELINE_VARIABLE,
        HOST_VARIABLE,
        RANK_VARIABLE,
    ];
    // SAFETY: the caller's promise.
    let [preloads, directory, host, rank] =
        names.map(|name| unsafe { environment::get(variables, name) });
    let preloads = preloads.unwrap_or_default();
    if !preloads
        .split(|byte| b": ".contains(byte))
        .any(|path| path == library())
    {
        // Last, because allocators and sanitizers expect to be first.
        set(
            PRELOAD_VARIABLE,
            &[
                preloads,
                if preloads.is_empty() { b"" } else { b":" },
                library(),
            ],
        );
    }
    if directory != Some(timeline.directory.as_bytes()) {
        set(TIMELINE_VARIABLE, &[timeline.directory.as_bytes()]);
    }
    // A launcher that names the timeline and no host means no host.
    if directory.is_none() && host.is_none() && timeline.seat.host != 0 {
        set(
            HOST_VARIABLE,
            &[timeline.page.walls.name(timeline.seat.host).as_bytes()],
        );
    }
    let mut number = ArrayString::<10>::new();
    if directory.is_none() && rank.is_none() && write!(number, "{}", timeline.seat.rank).is_ok() {
        set(RANK_VARIABLE, &[number.as_bytes()]);
    }
}

/// Calls `call` with `variables`, the missing ones, and the `extra` entries, each of which ends
/// with a zero.
///
/// # Safety
/// `variables` is valid.
pub unsafe fn restored(
    timeline: &Timeline,
    variables: List,
    extra: &[u8],
    call: impl FnOnce(List) -> c_int,
) -> c_int {
    let extra = extra.split_inclusive(|&byte| byte == 0);
    let extra = extra.filter_map(|entry| CStr::from_bytes_with_nul(entry).ok());
    let (mut added, mut text_len) = (extra.clone().count(), 0);
    // SAFETY: the caller's promise.
    let entries = unsafe {
        for_each_missing(timeline, variables, |name, parts| {
            added += 1;
            text_len += name.len() + 2 + parts.iter().map(|part| part.len()).sum::<usize>();
        });
        environment::entries(variables)
    };
    if added == 0 {
        return call(variables);
    }
    let list_len = entries.clone().count() + added + 1;
    with_words(list_len + text_len.div_ceil(size_of::<usize>()), |words| {
        let (list, text) = words.split_at_mut(list_len);
        // SAFETY: words are valid as bytes, and nothing reads these as words again.
        let mut text = unsafe { text.align_to_mut::<u8>() }.1;
        let mut len = 0;
        let mut replaced = [false; 2];
        let add = |name: &str, parts: &[&[u8]]| {
            replaced[0] |= name == PRELOAD_VARIABLE;
            replaced[1] |= name == TIMELINE_VARIABLE;
            list[len] = text.as_ptr().cast();
            len += 1;
            for part in [name.as_bytes(), b"="]
                .iter()
                .chain(parts)
                .chain(&[&b"\0"[..]])
            {
                let (written, rest) = core::mem::take(&mut text).split_at_mut(part.len());
                written.copy_from_slice(part);
                text = rest;
            }
        };
        // SAFETY: the caller's promise.
        unsafe { for_each_missing(timeline, variables, add) };
        let is_replaced = |entry: &CStr| {
            let mut names = [PRELOAD_VARIABLE, TIMELINE_VARIABLE]
                .into_iter()
                .zip(replaced);
            names.any(|(name, is_set)| is_set && environment::value_in(entry, name).is_some())
        };
        let kept = extra.chain(entries.filter(|entry| !is_replaced(entry)));
        for (place, entry) in list[len..].iter_mut().zip(kept) {
            *place = entry.as_ptr();
        }
        call(list.as_ptr())
    })
}

/// Puts the missing variables back in this process, for a call that takes no list of its own.
pub fn restore_own() {
    // SAFETY: that call is about to read the variables, so no other thread may be changing them.
    // `putenv` keeps the pointer that it is given, so it gets a copy.
    unsafe {
        let own = environment::current();
        if let Some(timeline) = timeline::joined().filter(|timeline| belong_to(timeline, own)) {
            let mut added = 0;
            for_each_missing(timeline, own, |_, _| added += 1);
            restored(timeline, own, &[], |list| {
                for entry in environment::entries(list).take(added) {
                    libc::putenv(libc::strdup(entry.as_ptr()));
                }
                0
            });
        }
    }
}
