//! timerfd.
//!
//! A descriptor can be duplicated, closed and reused behind our back, so a timer is known by a
//! tag instead, which the kernel keeps for us as the period of the disarmed timer. The tag changes
//! at each expiry, so of two processes that share a timer only the first one acts.

use core::ffi::c_int;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

use libc::{itimerspec, timespec};
use rustix::fs::{OFlags, RawDir};

use super::{Setting, Target, with_table};
use crate::alarm::{Alarm, Due};
use crate::clock::ZERO;
use crate::kernel;
use crate::timeline::{self, Timeline};

const TFD_IOC_SET_TICKS: usize = 0x4008_5400;
/// A tag is a period of this many seconds (136 years) plus a pid, and a count of nanoseconds.
const TAG_SECONDS: i64 = 1 << 32;

/// Whether `read` has to look for a cancelled timer.
static HAS_CANCELLED: AtomicBool = AtomicBool::new(false);

type Tag = (i64, i64);

#[derive(Clone, Copy)]
pub struct Descriptor {
    fd: c_int,
    tag: Tag,
    watch: Option<Watch>,
    is_cancelled: bool,
}

/// For `TFD_TIMER_CANCEL_ON_SET`.
#[derive(Clone, Copy)]
struct Watch {
    steps: u64,
    /// Due when the wall next steps by itself.
    alarm: Alarm,
}

fn new_tag() -> Tag {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let count = COUNT.fetch_add(1, Relaxed) % 1_000_000_000;
    (TAG_SECONDS + i64::from(kernel::pid()), count.into())
}

fn real_setting(fd: c_int) -> Option<itimerspec> {
    let mut setting = itimerspec {
        it_interval: ZERO,
        it_value: ZERO,
    };
    // SAFETY: the kernel fills the setting.
    let result = unsafe {
        kernel::call(
            libc::SYS_timerfd_gettime,
            [fd as usize, &raw mut setting as usize],
        )
    };
    (result == 0).then_some(setting)
}

fn tag_of(fd: c_int) -> Option<Tag> {
    let period = real_setting(fd)?.it_interval;
    (period.tv_sec >= TAG_SECONDS).then_some((period.tv_sec, period.tv_nsec))
}

fn is(tag: Option<Tag>) -> impl Fn(&Target) -> bool {
    move |target| matches!(target, Target::Fd(descriptor) if Some(descriptor.tag) == tag)
}

/// Gives the kernel's result.
fn set_real(fd: c_int, flags: c_int, setting: *const itimerspec) -> isize {
    // SAFETY: the kernel only reads the setting, and checks the pointer.
    unsafe {
        kernel::call(
            libc::SYS_timerfd_settime,
            [fd as usize, flags as usize, setting as usize, 0],
        )
    }
}

/// Disarms the kernel's timer, clears its count and gives it `tag`.
fn set_tag(fd: c_int, flags: c_int, (tv_sec, tv_nsec): Tag) -> isize {
    let setting = itimerspec {
        it_interval: timespec { tv_sec, tv_nsec },
        it_value: ZERO,
    };
    set_real(fd, flags & !libc::TFD_TIMER_CANCEL_ON_SET, &setting)
}

/// One of the numbers that only `/proc` gives of a timerfd.
fn detail<T: core::str::FromStr>(fd: c_int, label: &str) -> T {
    let mut buffer = [0; 256];
    let text = kernel::read_proc(format_args!("thread-self/fdinfo/{fd}"), &mut buffer);
    let mut lines = text.unwrap_or_default().split(|&byte| byte == b'\n');
    let value = lines.find_map(|line| kernel::parse(line.strip_prefix(label.as_bytes())?));
    value.unwrap_or_else(|| fail!("a timerfd needs /proc/self/fdinfo, which cannot be read"))
}

impl Descriptor {
    /// Points at a descriptor that has the tag. False if the timer is closed or has been set anew.
    fn locate(&mut self) -> bool {
        if tag_of(self.fd) == Some(self.tag) {
            return true;
        }
        let Ok(directory) = kernel::open(c"/proc/thread-self/fd", OFlags::DIRECTORY) else {
            return false;
        };
        let mut buffer = [MaybeUninit::uninit(); 512];
        let mut entries = RawDir::new(directory, &mut buffer);
        while let Some(Ok(entry)) = entries.next() {
            let fd = kernel::parse(entry.file_name().to_bytes());
            if let Some(fd) = fd.filter(|&fd| tag_of(fd) == Some(self.tag)) {
                self.fd = fd;
                return true;
            }
        }
        false
    }

    /// Adds to the count that `read` gives. False if the timer is gone.
    pub fn expire(&mut self, count: u64) -> bool {
        if !self.locate() {
            return false;
        }
        let count = count.saturating_add(detail(self.fd, "ticks:"));
        self.tag = new_tag();
        set_tag(self.fd, 0, self.tag);
        let arguments = [
            self.fd as usize,
            TFD_IOC_SET_TICKS,
            &raw const count as usize,
        ];
        // SAFETY: the kernel only reads the count.
        if unsafe { kernel::call(libc::SYS_ioctl, arguments) } == -libc::ENOTTY as isize
            && real_setting(self.fd).is_some()
        {
            fail!("a timerfd needs a kernel built with CONFIG_CHECKPOINT_RESTORE");
        }
        true
    }

    fn watch(&mut self, timeline: &Timeline, keeper: i32) -> u64 {
        let (walls, host) = (&timeline.page.walls, timeline.seat.host);
        loop {
            self.stop_watching();
            let version = walls.version();
            let (wall, now_ns) = (walls.read(host), timeline.now_ns());
            let due = wall
                .next_step_ns(now_ns)
                .map_or(Due::NEVER, |at_ns| Due::Now(at_ns.into()));
            let (steps, alarm) = (wall.steps(now_ns), Alarm::set(timeline, due, keeper));
            alarm.watch_walls();
            self.watch = Some(Watch { steps, alarm });
            // A change before the slot was watching would have gone untold.
            if walls.version() == version {
                return steps;
            }
        }
    }

    /// Cancels the timer if the wall has stepped. False if the timer is gone.
    pub fn notice_step(&mut self, timeline: &Timeline, keeper: i32) -> bool {
        if self
            .watch
            .is_none_or(|before| before.steps == self.watch(timeline, keeper))
        {
            return true;
        }
        self.is_cancelled = true;
        HAS_CANCELLED.store(true, Relaxed);
        self.expire(1)
    }

    pub fn next_step(self) -> Option<Alarm> {
        self.watch.map(|watch| watch.alarm)
    }

    pub fn stop_watching(&mut self) {
        if let Some(watch) = self.watch.take() {
            watch.alarm.release()
        }
    }

    pub fn leave_watch_to_parent(&mut self) {
        self.watch = None;
    }
}

/// Whether what `read` just took from `fd` was news of a step, and no count of expiries.
#[inline]
pub fn take_cancellation(fd: c_int) -> bool {
    let tag = HAS_CANCELLED.load(Relaxed).then(|| tag_of(fd)).flatten();
    tag.is_some()
        && with_table(
            |table| match table.find(is(tag)).map(|timer| &mut timer.target) {
                Some(Target::Fd(descriptor)) => core::mem::take(&mut descriptor.is_cancelled),
                _ => false,
            },
        )
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn timerfd_settime(
    fd: c_int,
    flags: c_int,
    new: *const itimerspec,
    old: *mut itimerspec,
) -> c_int {
    // SAFETY: the caller's contract.
    let (Some(timeline), Some(&new), Some(real)) = (
        timeline::joined(),
        unsafe { new.as_ref() },
        real_setting(fd),
    ) else {
        // SAFETY: the caller's contract.
        return unsafe { next!(timerfd_settime(fd, flags, new, old)) };
    };
    let is_absolute = flags & libc::TFD_TIMER_ABSTIME != 0;
    let clock = if is_absolute {
        detail(fd, "clockid:")
    } else {
        libc::CLOCK_MONOTONIC
    };
    let setting = Setting::parse(timeline, clock, flags, &new);
    let is_on_wall = matches!(clock, libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_ALARM);
    let should_watch = is_on_wall && flags & libc::TFD_TIMER_CANCEL_ON_SET != 0;
    with_table(|table| {
        let (old_tag, tag) = (tag_of(fd), new_tag());
        let result = match setting {
            Some(_) => set_tag(fd, flags, tag),
            None => set_real(fd, flags, &new),
        };
        if result != 0 {
            return kernel::with_errno(result) as c_int;
        }
        let before = old_tag.map(|_| table.remove(is(old_tag)).unwrap_or_default());
        // SAFETY: the caller's contract.
        if let Some(old) = unsafe { old.as_mut() } {
            *old = before.map_or(real, |before| before.to_itimerspec(timeline));
        }
        forget_closed(table, fd);
        if let Some(setting) = setting {
            let mut descriptor = Descriptor {
                fd,
                tag,
                watch: None,
                is_cancelled: false,
            };
            let index = table.add(timeline, Target::Fd(descriptor));
            if should_watch {
                descriptor.watch(timeline, table.keeper());
                table.timers[index].target = Target::Fd(descriptor);
                table.rouse_keeper(timeline);
            }
            table.set(timeline, index, setting);
        }
        0
    })
}

/// Drops the timers that last had the number `fd`, unless they live on under another.
fn forget_closed(table: &mut super::table::Table, fd: c_int) {
    while let Some(timer) = table.find(|target| matches!(target, Target::Fd(old) if old.fd == fd)) {
        if let Target::Fd(descriptor) = &mut timer.target
            && !descriptor.locate()
        {
            let tag = descriptor.tag;
            table.remove(is(Some(tag)));
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn timerfd_gettime(fd: c_int, out: *mut itimerspec) -> c_int {
    with_table(|table| {
        // SAFETY: the caller's contract.
        let result = unsafe { next!(timerfd_gettime(fd, out)) };
        if let (0, Some(timeline), tag @ Some(_)) = (result, timeline::joined(), tag_of(fd)) {
            let setting = table
                .find(is(tag))
                .map(|timer| timer.setting())
                .unwrap_or_default();
            // SAFETY: the kernel has just written there.
            unsafe { out.write(setting.to_itimerspec(timeline)) };
        }
        result
    })
}
