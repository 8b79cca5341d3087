//! The thread that expires a process's timers. It starts when the first one is armed.

use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::ptr::{null, null_mut};
use core::sync::atomic::AtomicI32;
use core::sync::atomic::Ordering::{Acquire, Release};

use super::with_table;
use crate::alarm::{Alarm, Due, LOOK_NS};
use crate::kernel::{self, Process};
use crate::{signal, timeline};

/// Gives the thread's id. The caller has blocked all signals, so the thread never takes one of
/// the program's.
pub fn start() -> i32 {
    let (tid, errno) = (AtomicI32::new(0), kernel::errno());
    let mut thread = MaybeUninit::uninit();
    // SAFETY: `tid` outlives the thread's one use of it.
    match unsafe { libc::pthread_create(thread.as_mut_ptr(), null(), keep, tid.as_ptr().cast()) } {
        0 => kernel::set_errno(errno),
        code => fail!("a kernel timer needs a thread, and pthread_create failed with error {code}"),
    }
    while tid.load(Acquire) == 0 {
        rustix::thread::sched_yield();
    }
    tid.into_inner()
}

extern "C" fn keep(started: *mut c_void) -> *mut c_void {
    let tid = kernel::tid();
    // SAFETY: `start` waits for this store.
    unsafe { AtomicI32::from_ptr(started.cast()) }.store(tid, Release);
    let Some(timeline) = timeline::joined() else {
        return null_mut();
    };
    // The name is only for people who read a list of threads.
    let _ = rustix::thread::set_name(c"tickline-timers");
    // A slot tells the census that this thread's real timeouts are ours.
    Alarm::set(timeline, Due::NEVER, tid);
    loop {
        let look_in_ns = with_table(|table| {
            for timer in &mut table.timers {
                timer.serve(timeline, tid);
            }
            let alarms = table.timers.iter().flat_map(|timer| timer.alarms());
            alarms.map(|alarm| alarm.look_in_ns(timeline)).min()
        });
        if signal::take(timeline.signal, look_in_ns.unwrap_or(LOOK_NS)) {
            continue;
        }
        if look_in_ns.is_some() && !timeline.is_live {
            timeline.check_is_open();
        }
        // A program may end by ending each of its threads. The first one stays in the count.
        if Process::read(kernel::pid()).is_some_and(|own| own.is_zombie && own.threads == 2) {
            return null_mut();
        }
    }
}
