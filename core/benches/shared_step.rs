//! One step of a shared timeline, beside a Unix-socket round trip. All processes share one core,
//! except where the output says otherwise.

#[cfg(target_os = "linux")]
fn main() {
    linux::main();
}

#[cfg(not(target_os = "linux"))]
fn main() {}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::{Read, Write};
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;
    use std::process::{Child, Command};

    use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
    use tickline::{Goal, Scheduler, SharedTimeline, SpawnOptions, os};

    const STEPS: i64 = 200;
    const ROUNDS: i64 = 60;
    const YEAR_NS: i64 = 365 * 86_400_000_000_000;

    fn role(name: &str) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg(name);
        command
    }

    fn time_each(count: i64, mut work: impl FnMut()) -> f64 {
        let start_ns = os::real_ns();
        work();
        (os::real_ns() - start_ns) as f64 / count as f64 / 1000.0
    }

    /// Wakes at every other nanosecond, so that two participants take turns.
    fn participate(first_ns: i64) {
        let clock = Scheduler::attach().unwrap();
        for deadline_ns in (first_ns..=STEPS * ROUNDS).step_by(2).chain([i64::MAX]) {
            clock.sleep_until_blocking(deadline_ns).unwrap();
        }
    }

    fn echo() {
        let (mut byte, socket) = ([0], std::io::stdin());
        while rustix::io::read(&socket, &mut byte) == Ok(1) {
            rustix::io::write(&socket, &byte).unwrap();
        }
    }

    pub fn main() {
        match std::env::args().nth(1).as_deref() {
            Some("odd") => participate(1),
            Some("even") => participate(2),
            Some("echo") => echo(),
            Some("spin") => loop {
                std::hint::spin_loop();
            },
            _ => {
                measure_beside_spinners();
                measure();
            }
        }
    }

    fn start(clock: &Scheduler) -> (SharedTimeline, [Child; 2]) {
        let (timeline, preload) = (clock.share().unwrap(), false);
        let spawn = |host| timeline.spawn(&mut role(host), SpawnOptions { host, preload });
        let participants = ["odd", "even"].map(|host| spawn(host).unwrap());
        (timeline, participants)
    }

    /// The mean, since the best would leave out what is being measured.
    fn measure_beside_spinners() {
        let cores = std::thread::available_parallelism().unwrap().get();
        for count in [0, cores] {
            let spinners: Vec<_> = (0..count).map(|_| role("spin").spawn().unwrap()).collect();
            let clock = Scheduler::new_virtual(0).unwrap();
            let (timeline, participants) = start(&clock);
            let advance_to = |time_ns| clock.advance_blocking(Goal::To(time_ns)).unwrap();
            advance_to(0);
            let step_us = time_each(10 * STEPS, || advance_to(10 * STEPS));
            println!(
                "a mean step on {cores} cores, beside {count} busy processes: {step_us:.1} us"
            );
            drop(timeline);
            for mut child in spinners.into_iter().chain(participants) {
                child.kill().and_then(|()| child.wait()).unwrap();
            }
        }
    }

    fn measure() {
        let mut core = CpuSet::new();
        core.set(sched_getcpu());
        sched_setaffinity(None, &core).unwrap();
        let (mut socket, theirs) = UnixStream::pair().unwrap();
        let mut echo = role("echo").stdin(OwnedFd::from(theirs)).spawn().unwrap();
        let clock = Scheduler::new_virtual(0).unwrap();
        let (timeline, participants) = start(&clock);
        let advance_by = |length_ns| {
            clock
                .advance_blocking(Goal::To(clock.now_ns() + length_ns))
                .unwrap()
        };

        let (mut step_us, mut trip_us) = (f64::MAX, f64::MAX);
        for _ in 0..ROUNDS {
            step_us = step_us.min(time_each(STEPS, || advance_by(STEPS)));
            let mut trip = || {
                socket
                    .write_all(&[0])
                    .and_then(|()| socket.read_exact(&mut [0]))
                    .unwrap()
            };
            trip_us = trip_us.min(time_each(STEPS, || (0..STEPS).for_each(|_| trip())));
        }
        println!("one step with two participants: {step_us:.1} us");
        println!(
            "one Unix-socket round trip:     {trip_us:.1} us ({:.1} a step)",
            step_us / trip_us
        );
        for (name, length_ns) in [("1 us", 1_000), ("1 year", YEAR_NS)] {
            let best_us = (0..100)
                .map(|_| time_each(1, || advance_by(length_ns)))
                .fold(f64::MAX, f64::min);
            println!("an advance of {name} with no timer: {best_us:.1} us");
        }
        drop((socket, timeline));
        echo.wait().unwrap();
        participants
            .into_iter()
            .for_each(|mut participant| drop(participant.wait()));
    }
}
