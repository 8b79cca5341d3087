//! Reads lists of variables. A program may replace `getenv`, as bash does.

use core::ffi::{CStr, c_char};

/// An array of strings that ends with a null pointer, or a null pointer.
pub type List = *const *const c_char;

unsafe extern "C" {
    static environ: List;
    static __libc_stack_end: *const usize;
}

/// The process's variables as they stand.
pub fn current() -> List {
    // SAFETY: libc keeps it valid or null.
    unsafe { environ }
}

/// The process's variables, even before libc has started.
pub fn at_start() -> List {
    if !current().is_null() {
        return current();
    }
    // SAFETY: the first stack holds the count of arguments, each of them, a null, and this list.
    unsafe { __libc_stack_end.add(*__libc_stack_end + 2).cast() }
}

/// # Safety
/// `list` is valid for `'a`.
pub unsafe fn entries<'a>(list: List) -> impl Iterator<Item = &'a CStr> + Clone {
    (0..).map_while(move |index| {
        // SAFETY: the caller's promise; no entry before this one was the last.
        let entry = unsafe { *list.as_ref().map(|_| list.add(index))? };
        // SAFETY: the caller's promise.
        (!entry.is_null()).then(|| unsafe { CStr::from_ptr(entry) })
    })
}

/// The value in `entry`, if it sets `name`.
pub fn value_in<'a>(entry: &'a CStr, name: &str) -> Option<&'a [u8]> {
    entry
        .to_bytes()
        .strip_prefix(name.as_bytes())?
        .strip_prefix(b"=")
}

/// # Safety
/// `list` is valid for `'a`.
pub unsafe fn get<'a>(list: List, name: &str) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    unsafe { entries(list) }.find_map(|entry| value_in(entry, name))
}

/// Removes one of the process's variables, and gives its value.
///
/// # Safety
/// Nothing else is using the variables.
pub unsafe fn take(name: &str) -> Option<&'static [u8]> {
    let list = current().cast_mut();
    // SAFETY: the caller's promise. The entries that move, the null included, are in the list.
    unsafe {
        let (index, value) = entries(list)
            .enumerate()
            .find_map(|(index, entry)| Some((index, value_in(entry, name)?)))?;
        list.add(index)
            .copy_from(list.add(index + 1), entries(list).count() - index);
        Some(value)
    }
}
