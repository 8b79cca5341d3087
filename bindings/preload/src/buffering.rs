//! Has stdio pass on each line at once, for a launcher that stamps lines with the time.

use crate::environment;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

at_load!({
    // SAFETY: the program has not begun, so nothing changes its variables or uses the stream.
    unsafe {
        let asked = environment::get(environment::at_start(), "TICKLINE_LINE_BUFFERED");
        if asked.is_some_and(|value| !value.is_empty()) {
            libc::setvbuf(stdout, core::ptr::null_mut(), libc::_IOLBF, 0);
        }
    }
});
