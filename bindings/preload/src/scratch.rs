//! Memory for the length of one call, where nothing may be allocated.

use core::ffi::c_char;
use core::ptr::{null, null_mut};

use rustix::mm::{MapFlags, ProtFlags};

/// Room for the usual need. More is mapped, and after `vfork` that mapping is left behind.
const STACK_WORDS: usize = 1024;

/// Lends `len` null pointers.
#[inline(never)]
pub fn with_words<R>(len: usize, act: impl FnOnce(&mut [*const c_char]) -> R) -> R {
    if len <= STACK_WORDS {
        return act(&mut [null(); STACK_WORDS][..len]);
    }
    let (bytes, access) = (len * size_of::<usize>(), ProtFlags::READ | ProtFlags::WRITE);
    // SAFETY: a new mapping overlaps nothing, starts as zeroes, and is unmapped after its use.
    unsafe {
        let Ok(start) = rustix::mm::mmap_anonymous(null_mut(), bytes, access, MapFlags::PRIVATE)
        else {
            fail!("there is no memory for the next program's variables");
        };
        let result = act(core::slice::from_raw_parts_mut(start.cast(), len));
        // A failure would only leave the mapping behind.
        let _ = rustix::mm::munmap(start, bytes);
        result
    }
}
