//! Errors for the person who runs the program.

use core::fmt::{self, Write};

use arrayvec::ArrayString;

/// What `env` and `timeout` exit with when the fault is theirs and not the program's.
const EXIT_STATUS: usize = 125;

/// Prints an error and ends the process, which could only hang or read real time if it went on.
macro_rules! fail {
    ($($text:tt)*) => { $crate::report::fail(format_args!($($text)*)) };
}

/// Shows bytes that should be text.
pub struct Lossy<'a>(pub &'a [u8]);

impl fmt::Display for Lossy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .utf8_chunks()
            .try_for_each(|chunk| write!(f, "{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
    }
}

unsafe extern "C" {
    static program_invocation_short_name: *const libc::c_char;
}

pub fn error(text: fmt::Arguments<'_>) {
    say("error", text);
}

/// For a person at a terminal, and not for a log or a test's output.
pub fn hint(text: fmt::Arguments<'_>) {
    let mut settings = [0_u8; size_of::<libc::termios>()];
    let arguments = [2, libc::TCGETS as usize, settings.as_mut_ptr() as usize];
    // SAFETY: the kernel's settings are no larger than libc's.
    if unsafe { crate::kernel::call(libc::SYS_ioctl, arguments) } == 0 {
        say("note", text);
    }
}

#[cold]
fn say(kind: &str, text: fmt::Arguments<'_>) {
    // SAFETY: libc points this at a string, which is empty until it has started.
    let program = unsafe { core::ffi::CStr::from_ptr(program_invocation_short_name) };
    let (program, pid) = (Lossy(program.to_bytes()), crate::kernel::pid());
    let mut line = ArrayString::<2048>::new();
    // A message that is too long is cut short.
    let _ = writeln!(line, "tickline: {kind} in {program} (pid {pid}): {text}");
    // SAFETY: the buffer is readable for its length.
    unsafe { crate::kernel::call(libc::SYS_write, [2, line.as_ptr() as usize, line.len()]) };
}

#[cold]
pub fn fail(text: fmt::Arguments<'_>) -> ! {
    error(text);
    loop {
        // SAFETY: it takes no pointer.
        unsafe { crate::kernel::call(libc::SYS_exit_group, [EXIT_STATUS]) };
    }
}
