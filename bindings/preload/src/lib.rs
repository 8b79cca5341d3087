//! Stands in for libc's clocks, timed waits and timers, so that a program which knows nothing of
//! tickline runs on a timeline.
//!
//! The code runs inside other people's processes, at any moment, which sets its rules:
//!
//! - A clock read or a wait takes no lock and allocates nothing: it may come from a signal
//!   handler, or from an allocator that is starting.
//! - Nothing with a destructor lives across a blocking call: cancellation and `longjmp` discard
//!   those frames.
//! - Our own system calls bypass libc, so they stay real and leave `errno` alone.
//! - Each exported function has the contract of the libc function that it is named after. "The
//!   caller's contract" in a safety comment means that one.

#![no_std]

#[macro_use]
mod next;
#[macro_use]
mod report;

mod alarm;
mod buffering;
mod clock;
mod directory;
mod environment;
mod kernel;
mod launch;
mod live_wall;
mod loaded;
mod processor;
mod reads;
mod scratch;
mod set_date;
mod signal;
mod sockets;
mod syscall;
mod thread_signals;
mod timeline;
mod timers;
mod waits;

#[link(name = "c")]
unsafe extern "C" {}

at_load!({
    if let Some(timeline) = timeline::joined() {
        set_date::forfeit_privilege();
        timers::carried::resume(timeline);
    }
});

/// AddressSanitizer refuses to start behind a preloaded library unless it is told not to check.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const libc::c_char {
    c"verify_asan_link_order=0".as_ptr()
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    fail!("the preload has a bug: {info}")
}
