//! Parts that check what they read. Each panics at the first thing that is wrong.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use tickline::shared::Directory;
use tickline::{Error, Result, Scheduler, os};

use crate::SECOND_NS;

/// The linked writer moves these hosts in turn.
const HOSTS: usize = 8;
/// It has a bit in each word of an offset, so that half a write is no multiple of it.
const STEP_NS: i128 = (1 << 64) + 1;

/// Ticks once a second, and keeps the now of its last tick in the file that `TICKS` names.
fn tick(now_ns: impl Fn() -> i64, mut sleep_then_work: impl FnMut() -> Result<()>) -> Result<()> {
    let ticks = File::create(std::env::var_os("TICKS").unwrap()).unwrap();
    println!("ready");
    let mut last_ns = None;
    loop {
        sleep_then_work()?;
        let now_ns = now_ns();
        // A step that was decided before this process joined may carry now past its first deadline.
        assert_eq!(now_ns, last_ns.map_or(now_ns, |ns| ns + SECOND_NS));
        last_ns = Some(now_ns);
        let text = format!("{now_ns:20}");
        ticks.write_all_at(text.as_bytes(), 0).unwrap();
    }
}

pub fn linked(mut work: impl FnMut(&Scheduler) -> Result<()>) -> Result<()> {
    let clock = Scheduler::attach()?;
    clock.set_stall_limit(Duration::from_millis(50));
    let sleep = || clock.sleep_until_blocking(clock.now_ns() + SECOND_NS);
    tick(|| clock.now_ns(), || sleep().and_then(|()| work(&clock)))
}

pub fn linked_writer() -> Result<()> {
    let mut rounds = 0;
    linked(|clock| {
        for host in 0..HOSTS {
            let wall = clock.wall(&*format!("w{host}"))?;
            let offset_ns = || wall.now_ns() - i128::from(clock.now_ns());
            assert_eq!(offset_ns(), rounds * STEP_NS, "a fault was lost");
            // The other writer may be stopped with the lock.
            let mut tries = std::iter::repeat_with(|| wall.jump(STEP_NS));
            (tries.find(|tried| !matches!(tried, Err(Error::Stalled(_))))).unwrap()?;
        }
        rounds += 1;
        Ok(())
    })
}

fn read_ns(clock: libc::clockid_t) -> i64 {
    let mut time = std::mem::MaybeUninit::uninit();
    // SAFETY: the pointer is valid for a write, and is read only once the call has filled it.
    let time = unsafe {
        assert_eq!(libc::clock_gettime(clock, time.as_mut_ptr()), 0);
        time.assume_init()
    };
    time.tv_sec * SECOND_NS + time.tv_nsec
}

fn offset_ns() -> i64 {
    read_ns(libc::CLOCK_REALTIME) - read_ns(libc::CLOCK_MONOTONIC)
}

pub fn preloaded(mut work: impl FnMut()) -> Result<()> {
    // Time may move between the two reads that make an offset.
    let mut offsets = std::iter::repeat_with(|| [offset_ns(), offset_ns()]);
    let [lead_ns, _] = offsets.find(|[first, second]| first == second).unwrap();
    let sleep_then_work = || {
        #[allow(clippy::disallowed_methods, reason = "it is preloaded")]
        std::thread::sleep(Duration::from_secs(1));
        work();
        Ok(())
    };
    tick(|| read_ns(libc::CLOCK_MONOTONIC) + lead_ns, sleep_then_work)
}

pub fn preloaded_writer() -> Result<()> {
    // With no capabilities, nothing below can reach the machine's clock, preloaded or not.
    let (header, none) = ([0x2008_0522_u32, 0], [0_u32; 6]);
    // SAFETY: these are a version 3 header for this thread, and its two empty sets.
    assert_eq!(0, unsafe {
        libc::syscall(libc::SYS_capset, &header, &none)
    });
    let mut expected_ns = None;
    preloaded(|| {
        for _ in 0..50 {
            let before_ns = offset_ns();
            assert_eq!(
                before_ns,
                expected_ns.unwrap_or(before_ns),
                "a fault was lost"
            );
            let date = libc::timespec {
                tv_sec: read_ns(libc::CLOCK_REALTIME) / SECOND_NS + 1,
                tv_nsec: 0,
            };
            // SAFETY: the pointer is valid for the call.
            assert_eq!(0, unsafe {
                libc::clock_settime(libc::CLOCK_REALTIME, &date)
            });
            expected_ns = Some(before_ns + SECOND_NS);
        }
    })
}

/// Reads now and all the walls, again and again, without joining. So time and the writers do not
/// wait for it, wherever it is stopped.
pub fn read_from_outside(name: &str) -> Result<()> {
    let timeline = Directory::open(name.as_ref())?;
    println!("ready");
    let mut last = (0, 0);
    while !timeline.is_closed() {
        let snapshot = timeline.snapshot();
        let offsets_ns: [i128; HOSTS] = std::array::from_fn(|host| {
            let host = snapshot.walls.find(&format!("w{host}"));
            host.map_or(0, |host| snapshot.walls.wall_ns(host, 0))
        });
        let is_whole = offsets_ns.iter().all(|offset_ns| offset_ns % STEP_NS == 0)
            && offsets_ns.is_sorted_by(|a, b| a >= b)
            && offsets_ns[0] - offsets_ns[HOSTS - 1] <= STEP_NS;
        assert!(is_whole, "torn: {offsets_ns:?}");
        let seen = (snapshot.now_ns, offsets_ns.iter().sum::<i128>());
        assert!(
            seen.0 >= last.0 && seen.1 >= last.1,
            "{last:?}, then {seen:?}"
        );
        last = seen;
        os::sleep(Duration::ZERO);
    }
    Ok(())
}
