//! The real-time signal that ends waits, and masks as the kernel keeps them.

use core::ffi::c_int;
use core::ptr::null_mut;

use libc::{sighandler_t, sigset_t};

use crate::kernel::{self, failure};
use crate::timeline;

/// Bit `n - 1` stands for signal `n`.
pub type Mask = u64;

/// All but glibc's own two, on which cancellation and `setuid` depend.
const ALL: Mask = !(bit(32) | bit(33));

unsafe extern "C" {
    fn __libc_allocate_rtsig(from_lowest: c_int) -> c_int;
    fn __sigaction(number: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int;
}

pub const fn bit(number: c_int) -> Mask {
    1 << (number - 1)
}

/// Takes the two highest real-time signals from the program, whose `SIGRTMAX` goes down by two.
pub fn reserve() -> c_int {
    // SAFETY: zeroes are a valid action.
    let mut action: libc::sigaction = unsafe { core::mem::zeroed() };
    action.sa_sigaction = crate::waits::on_signal as *const () as sighandler_t;
    action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
    action.sa_mask = to_set(ALL);
    // The highest goes unused: Valgrind keeps it, so an advancer that runs there could not send it.
    // SAFETY: it only changes libc's count of free signals.
    unsafe { __libc_allocate_rtsig(0) };
    loop {
        // SAFETY: it only changes libc's count of free signals.
        let number = unsafe { __libc_allocate_rtsig(0) };
        if number < 0 {
            fail!("no real-time signal is free");
        }
        // SAFETY: the action is valid. It fails for a signal that an emulator has taken.
        if unsafe { __sigaction(number, &action, null_mut()) } == 0 {
            return number;
        }
    }
}

fn change_mask(how: c_int, mask: Mask) -> Mask {
    let mut old: Mask = 0;
    let (new, out) = (&raw const mask as usize, &raw mut old as usize);
    // SAFETY: both point to masks of the size given.
    unsafe {
        kernel::call(
            libc::SYS_rt_sigprocmask,
            [how as usize, new, out, size_of::<Mask>()],
        )
    };
    old
}

/// Gives the mask from before.
pub fn block_all() -> Mask {
    change_mask(libc::SIG_BLOCK, ALL)
}

pub fn set_mask(mask: Mask) {
    change_mask(libc::SIG_SETMASK, mask);
}

pub fn from_set(set: &sigset_t) -> Mask {
    // SAFETY: a set is an array of words, and the kernel uses the first.
    unsafe { *(&raw const *set).cast() }
}

pub fn to_set(mask: Mask) -> sigset_t {
    let words: [Mask; 16] = core::array::from_fn(|index| if index == 0 { mask } else { 0 });
    // SAFETY: as in `from_set`.
    unsafe { core::mem::transmute(words) }
}

pub fn without(set: &sigset_t, number: c_int) -> sigset_t {
    to_set(from_set(set) & !bit(number))
}

pub fn send(pid: i32, tid: i32, number: c_int) {
    crate::thread_signals::announce(pid, tid);
    // SAFETY: it takes no pointer.
    unsafe {
        kernel::call(
            libc::SYS_tgkill,
            [pid as usize, tid as usize, number as usize],
        )
    };
}

/// Takes signal `number`, which the thread blocks, if it comes within `real_ns`.
pub fn take(number: c_int, real_ns: i64) -> bool {
    let (mask, timeout) = (bit(number), crate::clock::to_timespec(real_ns.into()));
    let arguments = [
        &raw const mask as usize,
        0,
        &raw const timeout as usize,
        size_of::<Mask>(),
    ];
    // SAFETY: the mask and the timeout are valid, and no details are asked for.
    unsafe { kernel::call(libc::SYS_rt_sigtimedwait, arguments) > 0 }
}

/// Whether signal `number` has been raised for the process, or else for its thread `tid`, and not
/// yet taken. The calling thread must block it.
pub fn is_pending(number: c_int, tid: Option<i32>) -> bool {
    if let Some(tid) = tid {
        let mut buffer = [0; 2048];
        let status = kernel::read_proc(format_args!("self/task/{tid}/status"), &mut buffer);
        let mut lines = status.unwrap_or_default().split(|&byte| byte == b'\n');
        let digits = lines.find_map(|line| str::from_utf8(line.strip_prefix(b"SigPnd:\t")?).ok());
        let pending = digits.and_then(|digits| Mask::from_str_radix(digits, 16).ok());
        return pending.is_some_and(|pending| pending & bit(number) != 0);
    }
    let mut pending: Mask = 0;
    // SAFETY: it points to a mask of the size given.
    unsafe {
        kernel::call(
            libc::SYS_rt_sigpending,
            [&raw mut pending as usize, size_of::<Mask>()],
        )
    };
    pending & bit(number) != 0
}

fn is_reserved(number: c_int) -> bool {
    timeline::joined().is_some_and(|timeline| timeline.signal == number)
}

/// Daemons reset every signal that there is. Ours is refused, as glibc's own are.
#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    number: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    if is_reserved(number) {
        return failure(libc::EINVAL);
    }
    // SAFETY: the caller's contract.
    unsafe { next!(sigaction(number, new, old)) }
}

/// A descriptor for every signal would show as readable when ours ends a wait for it.
#[unsafe(no_mangle)]
unsafe extern "C" fn signalfd(fd: c_int, set: *const sigset_t, flags: c_int) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        let own = timeline::joined().zip(set.as_ref());
        let own = own.map(|(timeline, set)| without(set, timeline.signal));
        next!(signalfd(fd, own.as_ref().map_or(set, |own| own), flags))
    }
}

macro_rules! guard_handler {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(number: c_int, handler: sighandler_t) -> sighandler_t {
            if is_reserved(number) {
                return failure::<isize>(libc::EINVAL) as sighandler_t;
            }
            // SAFETY: the caller's contract.
            unsafe { next!($name(number, handler)) }
        }
    )*};
}
guard_handler!(signal, __sysv_signal);
