//! Parts that share a timeline or move its time.

use std::io::stdin;
use std::os::fd::AsFd;
use std::process::Command;
use std::time::Duration;

use tickline::{Error, Goal, Result, Scheduler, ShareOptions, os};

use crate::SECOND_NS;

/// Shares a timeline, advances it, and closes it.
pub fn own(name: &str) -> Result<()> {
    let clock = Scheduler::new_virtual(0)?;
    let timeline = clock.share_with(&ShareOptions { name: Some(name) })?;
    advance(&clock, 3)?;
    timeline.close();
    Ok(())
}

/// Advances from the first line of input until its end, and `steps_left` seconds more. It prints
/// each stall, and then the now that it has reached.
pub fn advance(clock: &Scheduler, mut steps_left: u32) -> Result<()> {
    clock.set_stall_limit(Duration::from_millis(50));
    // With so short a limit, a busy machine makes the clock look unattended.
    clock.on_notice(|_| {});
    println!("ready");
    stdin().read_line(&mut String::new()).unwrap();
    let mut last_ns = 0;
    loop {
        let is_ending = os::wait_readable(stdin().as_fd(), Some(Duration::ZERO));
        if is_ending && steps_left == 0 {
            break;
        }
        match clock.advance_blocking(Goal::To(last_ns + SECOND_NS)) {
            Ok(()) => steps_left -= u32::from(is_ending),
            Err(Error::Stalled(why)) => println!("stalled: {}", why.lines().next().unwrap()),
            Err(Error::AlreadyAdvancing(_)) => {}
            Err(error) => return Err(error),
        }
        // The other advancer gets a chance at the role.
        os::sleep(Duration::from_micros(300));
        let now_ns = clock.now_ns();
        assert!(now_ns >= std::mem::replace(&mut last_ns, now_ns));
    }
    println!("{last_ns}");
    Ok(())
}

/// For each number that it reads, does that many rounds and prints the bytes that it has allocated.
/// `../cycler.c` does the same.
pub fn share_and_close(name: &str) -> Result<()> {
    println!("ready");
    for line in stdin().lines() {
        let mut clock = Scheduler::new_virtual(0)?;
        for round in 1..=line.unwrap().parse::<u32>().unwrap() {
            if round % 2 == 0 {
                clock = Scheduler::new_virtual(0)?;
            }
            let timeline = clock.share_with(&ShareOptions { name: Some(name) })?;
            let spawn = || timeline.spawn(Command::new("sleep").arg("1d"), "api");
            let child = (round % 25 == 0).then(spawn).transpose()?;
            clock.wall("api")?.jump(1)?;
            clock.advance_blocking(Goal::To(clock.now_ns() + SECOND_NS))?;
            timeline.close();
            child.map(|mut child| child.wait().unwrap());
        }
        drop(clock);
        // SAFETY: it takes nothing, and only reads the allocator's counts.
        let heap = unsafe { libc::mallinfo2() };
        println!("{}", heap.uordblks + heap.hblkhd);
    }
    Ok(())
}
