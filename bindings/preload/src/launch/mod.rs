//! Keeps children on the timeline, and refuses programs that cannot be on it.
//!
//! An `exec` may run in a child of `vfork`, which shares its parent's memory. So these functions
//! use only the stack, and change nothing that the parent would see.

mod fork;
mod refusal;
mod variables;

use core::ffi::{c_char, c_int};

use libc::{FILE, pid_t, posix_spawn_file_actions_t, posix_spawnattr_t};

use crate::environment::{self, List};
use crate::kernel;
use crate::processor::export_with_list;
use crate::timeline::{self, Timeline};
use crate::timers::carried::{self, Heir};
use refusal::Program;

/// The timeline, if a program with these variables belongs on it. One that is given another
/// timeline, or an empty name, is left alone.
///
/// # Safety
/// `variables` is valid.
unsafe fn timeline_for(variables: List) -> Option<&'static Timeline> {
    // SAFETY: the caller's promise.
    timeline::joined().filter(|timeline| unsafe { variables::belong_to(timeline, variables) })
}

/// # Safety
/// Both lists are valid.
unsafe fn exec(
    program: Program,
    arguments: List,
    variables: List,
    call: impl FnOnce(List) -> c_int,
) -> c_int {
    let call = |variables| {
        let Some(timeline) = timeline::joined().filter(|timeline| !timeline.is_apart()) else {
            return call(variables);
        };
        // The next program joins by itself, unless it has left the timeline or is setuid.
        timeline.mark_joined(false);
        let failure = call(variables);
        timeline.mark_joined(true);
        failure
    };
    // SAFETY: the caller's promise.
    let Some(timeline) = (unsafe { timeline_for(variables) }) else {
        return call(variables);
    };
    // SAFETY: the caller's promise.
    if unsafe { program.or_valgrinds_client(arguments, variables) }.is_refused() {
        return kernel::failure(libc::EPERM);
    }
    fork::announce(timeline, kernel::pid());
    // SAFETY: the caller's promise.
    carried::with_entries(Heir::Itself, |timers| unsafe {
        variables::restored(timeline, variables, timers, call)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn execve(path: *const c_char, arguments: List, variables: List) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        exec(Program::at(path), arguments, variables, |variables| {
            next!(execve(path, arguments, variables))
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvpe(name: *const c_char, arguments: List, variables: List) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        exec(Program::named(name), arguments, variables, |variables| {
            next!(execvpe(name, arguments, variables))
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn execveat(
    directory: c_int,
    path: *const c_char,
    arguments: List,
    variables: List,
    flags: c_int,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        exec(
            Program::under(directory, path),
            arguments,
            variables,
            |variables| next!(execveat(directory, path, arguments, variables, flags)),
        )
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fexecve(fd: c_int, arguments: List, variables: List) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { execveat(fd, c"".as_ptr(), arguments, variables, libc::AT_EMPTY_PATH) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execv(path: *const c_char, arguments: List) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { execve(path, arguments, environment::current()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvp(name: *const c_char, arguments: List) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { execvpe(name, arguments, environment::current()) }
}

unsafe extern "C" fn exec_with_variables_last(path: *const c_char, arguments: List) -> c_int {
    // SAFETY: by `execle`'s contract the variables follow the null that ends the arguments.
    unsafe {
        let variables = arguments.add(environment::entries(arguments).count() + 1);
        execve(path, arguments, (*variables).cast())
    }
}

export_with_list!(execl, execv);
export_with_list!(execlp, execvp);
export_with_list!(execle, exec_with_variables_last);

macro_rules! spawns {
    ($($call:ident, $find:path;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $call(
            pid: *mut pid_t,
            program: *const c_char,
            actions: *const posix_spawn_file_actions_t,
            attributes: *const posix_spawnattr_t,
            arguments: List,
            variables: List,
        ) -> c_int {
            // SAFETY: the caller's contract.
            unsafe {
                let mut unwanted = 0;
                let pid = if pid.is_null() { &raw mut unwanted } else { pid };
                let call = |variables| next!($call(pid, program, actions, attributes, arguments, variables));
                let Some(timeline) = timeline_for(variables) else {
                    return call(variables);
                };
                if $find(program).is_refused() {
                    return libc::EPERM;
                }
                let result = carried::with_entries(Heir::Child, |timers| {
                    variables::restored(timeline, variables, timers, call)
                });
                if result == 0 {
                    fork::announce(timeline, *pid);
                }
                result
            }
        }
    )*};
}

spawns! {
    posix_spawn, Program::at;
    posix_spawnp, Program::named;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn system(command: *const c_char) -> c_int {
    variables::restore_own();
    // SAFETY: the caller's contract.
    unsafe { next!(system(command)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn popen(command: *const c_char, mode: *const c_char) -> *mut FILE {
    variables::restore_own();
    // SAFETY: the caller's contract.
    unsafe { next!(popen(command, mode)) }
}
