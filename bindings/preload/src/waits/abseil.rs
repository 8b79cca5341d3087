//! The sleeps inside Abseil's locks, which V8, gRPC and others use.
//!
//! They are taken only when a lock happens to be contended. On the timeline they would move time
//! by chance, or wait for an advance that nobody knows is needed.

use core::cell::Cell;
use core::ffi::{c_int, c_void};

use libc::timespec;
use tickline_model::spin::SpinCounter;

use crate::loaded::Object;
use crate::{processor, timeline};

/// How long a mutex sleeps between tries.
const PAUSE_NS: i64 = 10_000;
/// A thread that has paused this often is polling for something that needs time to move.
const MOST_PAUSES: u32 = 1_000_000;

/// One thread's recent doings. It starts as zeroes.
#[repr(C)]
pub struct BackOff {
    has_yielded: Cell<bool>,
    /// Its count of clock reads when it did.
    reads: Cell<SpinCounter>,
    pauses: Cell<u32>,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sched_yield() -> c_int {
    let local = processor::local();
    local.back_off.has_yielded.set(true);
    local.back_off.reads.set(local.spins.get());
    // SAFETY: it takes no arguments.
    unsafe { next!(sched_yield()) }
}

/// Whether a sleep is a mutex's pause. One comes straight after a yield, which shows however Abseil
/// was linked. conda-forge's compiler leaves that yield out, but its Abseil is a library.
pub fn backs_off(duration: &timespec, caller: *const c_void) -> bool {
    let local = processor::local();
    let BackOff {
        has_yielded,
        reads,
        pauses,
    } = &local.back_off;
    let follows_a_yield = has_yielded.replace(false) && reads.get() == local.spins.get();
    let is_abseils = || {
        // SAFETY: the caller's code is running.
        let object = unsafe { Object::at(caller) };
        object.is_some_and(|object| object.file_name().starts_with(b"libabsl_time."))
    };
    let is_a_pause = (duration.tv_sec, duration.tv_nsec) == (0, PAUSE_NS)
        && pauses.get() < MOST_PAUSES
        && timeline::virtual_time().is_some()
        && (follows_a_yield || is_abseils());
    pauses.set(pauses.get() + u32::from(is_a_pause));
    is_a_pause
}

/// A lock that is contended for the first time wants the rate of `rdtsc`. Abseil looks for it in a
/// file that most kernels lack, and then measures it with up to 255 ms of sleeps. So we give it
/// the file.
#[cfg(target_arch = "x86_64")]
mod counter_rate {
    use core::ffi::{CStr, c_char, c_int};
    use core::fmt::Write;

    use arrayvec::ArrayString;
    use rustix::fd::IntoRawFd;
    use rustix::fs::MemfdFlags;
    use rustix::time::ClockId;

    use crate::{kernel, timeline};

    const PATH: &CStr = c"/sys/devices/system/cpu/cpu0/tsc_freq_khz";
    const MEASURING_NS: i64 = 500_000;

    /// The machine's time and the counter, from the least disturbed of a few tries.
    fn reading() -> (i64, u64) {
        let real_ns = || kernel::real_ns(ClockId::Monotonic);
        // SAFETY: every x86-64 has the instruction.
        let count = || unsafe { core::arch::x86_64::_rdtsc() };
        let tries = [(); 8].map(|()| (real_ns(), count(), real_ns()));
        let best = tries
            .into_iter()
            .min_by_key(|(before_ns, _, after_ns)| after_ns - before_ns);
        best.map_or((0, 0), |(before_ns, count, _)| (before_ns, count))
    }

    #[cold]
    fn make_file() -> Option<c_int> {
        let (start_ns, start) = reading();
        let mut readings = core::iter::repeat_with(reading);
        let (end_ns, end) = readings.find(|(real_ns, _)| real_ns - start_ns >= MEASURING_NS)?;
        let khz = u128::from(end.wrapping_sub(start)) * 1_000_000 / (end_ns - start_ns) as u128;
        let mut text = ArrayString::<32>::new();
        writeln!(text, "{khz}").ok()?;
        let file = rustix::fs::memfd_create(c"tsc_freq_khz", MemfdFlags::CLOEXEC).ok()?;
        rustix::io::pwrite(&file, text.as_bytes(), 0).ok()?;
        Some(file.into_raw_fd())
    }

    macro_rules! opens {
        ($($name:ident),*) => {$(
            /// It is variadic in C, which passes whole numbers just as this does.
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name(path: *const c_char, flags: c_int, mode: libc::mode_t) -> c_int {
                // SAFETY: the caller's contract. A path that was not found could be read.
                unsafe {
                    let fd = next!($name(path, flags, mode));
                    let is_wanted = fd < 0
                        && kernel::errno() == libc::ENOENT
                        && CStr::from_ptr(path) == PATH
                        && timeline::virtual_time().is_some();
                    is_wanted.then(make_file).flatten().unwrap_or(fd)
                }
            }
        )*};
    }
    opens!(open, open64);
}
