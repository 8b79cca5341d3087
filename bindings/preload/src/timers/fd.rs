//! timerfd.

use core::ffi::c_int;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use libc::itimerspec;
use rustix::fs::{OFlags, RawDir};

use super::table::Table;
use super::tag::{Tag, real_setting, set_real};
use super::{Setting, Target, with_table};
use crate::alarm::{Alarm, Due};
use crate::kernel;
use crate::timeline::{self, Timeline};

const TFD_IOC_SET_TICKS: usize = 0x4008_5400;

/// Whether `read` has to look for a cancelled timer.
static HAS_WATCHED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub struct Descriptor {
    pub(super) fd: c_int,
    /// As this process last saw it.
    pub(super) tag: Tag,
    watch: Option<Watch>,
}

/// For `TFD_TIMER_CANCEL_ON_SET`.
#[derive(Clone, Copy)]
struct Watch {
    steps: u64,
    /// Due when the wall next steps by itself.
    alarm: Alarm,
}

fn is(tag: Option<Tag>) -> impl Fn(&Target) -> bool {
    let id = tag.map(|tag| tag.id);
    move |target| matches!(target, Target::Fd(descriptor) if Some(descriptor.tag.id) == id)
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
    /// Points at a descriptor of the timer, and gives its tag as it stands. `None` if the timer is
    /// closed or has been set anew.
    fn locate(&mut self) -> Option<Tag> {
        let id = self.tag.id;
        let at = |fd| Some((fd, Tag::of(fd).filter(|tag| tag.id == id)?));
        let search = || {
            let directory = kernel::open(c"/proc/thread-self/fd", OFlags::DIRECTORY).ok()?;
            let mut buffer = [MaybeUninit::uninit(); 512];
            let mut entries = RawDir::new(directory, &mut buffer);
            loop {
                let fd = kernel::parse(entries.next()?.ok()?.file_name().to_bytes());
                if let found @ Some(_) = fd.and_then(at) {
                    return found;
                }
            }
        };
        let (fd, tag) = at(self.fd).or_else(search)?;
        self.fd = fd;
        Some(tag)
    }

    /// Adds to the count that `read` gives, unless another process has. False if the timer is gone.
    pub fn expire(&mut self, count: u64, cancels: bool) -> bool {
        let Some(tag) = self.locate() else {
            return false;
        };
        if core::mem::replace(&mut self.tag, tag).turn != tag.turn {
            return true;
        }
        let count = count.saturating_add(detail(self.fd, "ticks:"));
        self.tag.turn = tag.turn.wrapping_add(1);
        self.tag.is_cancelled |= cancels;
        self.tag.put_on(self.fd, 0);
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

    pub(super) fn watch(&mut self, timeline: &Timeline, keeper: i32) -> u64 {
        HAS_WATCHED.store(true, Relaxed);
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
        self.expire(1, true)
    }

    pub fn next_step(self) -> Option<Alarm> {
        self.watch.map(|watch| watch.alarm)
    }

    pub fn stop_watching(&mut self) {
        if let Some(watch) = self.watch.take() {
            watch.alarm.release()
        }
    }

    /// Says whether there was one.
    pub fn leave_watch_to_parent(&mut self) -> bool {
        self.watch.take().is_some()
    }
}

impl Table {
    /// Keeps `setting` for the timer that has `tag`, if this process has it open.
    pub(super) fn keep_descriptor(
        &mut self,
        timeline: &Timeline,
        fd: c_int,
        tag: Tag,
        setting: Setting,
        should_watch: bool,
    ) {
        let mut descriptor = Descriptor {
            fd,
            tag,
            watch: None,
        };
        if descriptor.locate().is_some() {
            let index = self.add(timeline, Target::Fd(descriptor));
            if should_watch {
                self.watch(timeline, index);
            }
            self.set(timeline, index, setting);
        }
    }
}

/// Whether what `read` just took from `fd` was news of a step, and no count of expiries.
#[inline]
pub fn take_cancellation(fd: c_int) -> bool {
    let cancelled = || Tag::of(fd).filter(|tag| tag.is_cancelled);
    let clear = |tag| {
        Tag {
            is_cancelled: false,
            ..tag
        }
        .put_on(fd, 0)
    };
    HAS_WATCHED.load(Relaxed)
        && cancelled().is_some()
        && with_table(|_| cancelled().map(clear).is_some())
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
        let (old_tag, tag) = (Tag::of(fd), Tag::new());
        let result = match setting {
            Some(_) => tag.put_on(fd, flags),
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
        let Some(setting) = setting else {
            return 0;
        };
        table.keep_descriptor(timeline, fd, tag, setting, should_watch);
        // News of a step that nobody has read comes out here, though the timer is set.
        match should_watch && setting.due.is_some() && old_tag.is_some_and(|tag| tag.is_cancelled) {
            true => kernel::failure(libc::ECANCELED),
            false => 0,
        }
    })
}

/// Drops the timers that last had the number `fd`, unless they live on under another.
fn forget_closed(table: &mut Table, fd: c_int) {
    while let Some(timer) = table.find(|target| matches!(target, Target::Fd(old) if old.fd == fd)) {
        if let Target::Fd(descriptor) = &mut timer.target
            && descriptor.locate().is_none()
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
        if let (0, Some(timeline), tag @ Some(_)) = (result, timeline::joined(), Tag::of(fd)) {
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
