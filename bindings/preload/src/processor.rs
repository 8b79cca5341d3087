//! What stable Rust cannot say without `std`: a system call by number, thread-local storage and
//! a list of C arguments.

use core::arch::{asm, global_asm};
use core::cell::Cell;

use tickline_model::spin::SpinCounter;

use crate::live_wall::Line;
use crate::waits::{BackOff, Wait};

/// One thread's state, which starts as zeroes.
#[repr(C)]
pub struct Local {
    pub spins: Cell<SpinCounter>,
    pub line: Line,
    pub back_off: BackOff,
    /// The thread's innermost wait. A signal handler may wait inside another.
    pub wait: Cell<*const Wait>,
}

// A preloaded library's storage is laid out with the program's, so reaching it never allocates.
global_asm!(
    ".pushsection .tbss,\"awT\",%nobits",
    ".balign 16",
    ".globl tickline_local",
    ".hidden tickline_local",
    "tickline_local: .zero {size}",
    ".popsection",
    // The prebuilt `core` names this. Nothing here unwinds through a frame that would call it.
    ".globl rust_eh_personality",
    ".hidden rust_eh_personality",
    "rust_eh_personality: .zero 4",
    size = const size_of::<Local>(),
);

/// The calling thread's state. `Local` is not `Sync`, so the reference stays on the thread.
#[inline(always)]
pub fn local() -> &'static Local {
    let local: *const Local;
    // SAFETY: this is the initial-exec sequence for the block above, and zeroes are a `Local`.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "mov {0}, qword ptr [rip + tickline_local@GOTTPOFF]",
            "add {0}, qword ptr fs:[0]",
            out(reg) local,
            options(pure, nomem, nostack),
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "adrp {0}, :gottprel:tickline_local",
            "ldr {0}, [{0}, :gottprel_lo12:tickline_local]",
            "mrs {1}, tpidr_el0",
            "add {0}, {0}, {1}",
            out(reg) local,
            out(reg) _,
            options(pure, nomem, nostack),
        );
        &*local
    }
}

/// Gives the result, or an error number negated.
///
/// # Safety
/// The arguments suit the call.
#[inline]
pub unsafe fn system_call(number: libc::c_long, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let result;
    // SAFETY: this is Linux's calling convention; the rest is the caller's promise.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "svc 0",
            in("x8") number,
            inlateout("x0") a => result,
            in("x1") b, in("x2") c, in("x3") d, in("x4") e, in("x5") f,
            options(nostack),
        );
    }
    result
}

/// The registers of the code that a signal has interrupted.
pub struct Interrupted<'a>(pub &'a mut libc::ucontext_t);

impl Interrupted<'_> {
    /// Those that hold a system call's result and its fourth argument.
    fn registers(&mut self) -> (&mut Register, Register) {
        #[cfg(target_arch = "x86_64")]
        let (all, result, fourth) = (&mut self.0.uc_mcontext.gregs, libc::REG_RAX, libc::REG_R10);
        #[cfg(target_arch = "aarch64")]
        let (all, result, fourth) = (&mut self.0.uc_mcontext.regs, 0, 3);
        let argument = all[fourth as usize];
        (&mut all[result as usize], argument)
    }

    /// Whether it was in a system call that now fails with `EINTR`. When two signals arrive
    /// together, only the first one's context shows it.
    pub fn was_cut_short(&mut self) -> bool {
        *self.registers().0 == -libc::EINTR as Register
    }

    pub fn fourth_argument(&mut self) -> usize {
        self.registers().1 as usize
    }

    pub fn fail_with(&mut self, code: libc::c_int) {
        *self.registers().0 = -code as Register;
    }
}

#[cfg(target_arch = "x86_64")]
type Register = libc::greg_t;
#[cfg(target_arch = "aarch64")]
type Register = libc::c_ulonglong;

/// Exports `$name(first, ...)`, which calls `$listed(first, rest)` with the other arguments as an
/// array: it stores the ones in registers just below the ones on the stack.
macro_rules! export_with_list {
    ($name:ident, $listed:ident) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            core::arch::naked_asm!(
                "pop r11",
                "push r9", "push r8", "push rcx", "push rdx", "push rsi",
                "mov rsi, rsp",
                "push r11",
                "call {}",
                "pop r11",
                "add rsp, 40",
                "push r11",
                "ret",
                sym $listed,
            );
            #[cfg(target_arch = "aarch64")]
            core::arch::naked_asm!(
                "stp x30, x1, [sp, #-64]!",
                "stp x2, x3, [sp, #16]",
                "stp x4, x5, [sp, #32]",
                "stp x6, x7, [sp, #48]",
                "add x1, sp, #8",
                "bl {}",
                "ldr x30, [sp], #64",
                "ret",
                sym $listed,
            );
        }
    };
}
pub(crate) use export_with_list;
