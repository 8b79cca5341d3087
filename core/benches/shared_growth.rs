//! How a shared step grows with what sleeps, beside the kernel calls that it cannot do without.
//! All processes share one core. An argument picks the rows whose names contain it.

#[cfg(target_os = "linux")]
fn main() {
    linux::main();
}

#[cfg(not(target_os = "linux"))]
fn main() {}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::os::unix::fs::FileExt;
    use std::process::{Child, Command};
    use std::time::Duration;

    use rustix::process::{Resource, getrlimit, setrlimit};
    use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
    use tickline::{Goal, Scheduler, SpawnOptions, os};

    const STEPS: i64 = 100;
    const ROUNDS: usize = 5;

    /// What the threads of one process do.
    #[derive(Clone, Copy)]
    enum Crowd {
        /// All sleep on the clock, and wake in turn.
        Sleeping,
        /// One wakes, and the others wait for a lock.
        Locked,
        /// All wait for a lock, while another process wakes.
        Bystanding,
    }

    /// Wakes `first` nanoseconds in, and then every `period`. 0 is never.
    fn tick(clock: Option<&Scheduler>, first: i64, period: i64) -> ! {
        let mut length_ns = if first == 0 { 1 << 50 } else { first };
        loop {
            match clock {
                Some(clock) => drop(clock.sleep_until_blocking(clock.now_ns() + length_ns)),
                #[allow(clippy::disallowed_methods, reason = "it is preloaded")]
                None => std::thread::sleep(Duration::from_nanos(length_ns as u64)),
            }
            length_ns = period;
        }
    }

    fn participate(is_linked: bool, [first, period, sleeping, locked]: [i64; 4]) {
        let clock = is_linked.then(|| Scheduler::attach().unwrap());
        std::thread::scope(|scope| {
            let clock = clock.as_ref();
            for index in 1..=sleeping {
                scope.spawn(move || tick(clock, first + index, period));
            }
            for _ in 0..locked {
                scope.spawn(|| {
                    loop {
                        std::thread::park();
                    }
                });
            }
            tick(clock, first, period)
        })
    }

    fn best_us(mut work: impl FnMut()) -> f64 {
        let mut time = || {
            let start_ns = os::real_ns();
            work();
            (os::real_ns() - start_ns) as f64 / 1000.0
        };
        (0..ROUNDS).map(|_| time()).fold(f64::MAX, f64::min)
    }

    /// Two reads of each process's processor time, and one of each thread's `wchan`.
    fn kernel_us(children: &[Child]) -> (f64, f64) {
        let clocks_us = best_us(|| {
            for child in children.iter().chain(children) {
                let mut time = std::mem::MaybeUninit::uninit();
                // SAFETY: the pointer is valid for a write.
                unsafe { libc::clock_gettime(!(child.id() as i32) << 3 | 2, time.as_mut_ptr()) };
            }
        });
        let threads = |child: &Child| std::fs::read_dir(format!("/proc/{}/task", child.id()));
        let channels: Vec<File> = (children.iter().flat_map(threads).flatten().flatten())
            .map(|thread| File::open(thread.path().join("wchan")).unwrap())
            .collect();
        let read = |channel: &File| drop(channel.read_at(&mut [0; 64], 0));
        (clocks_us, best_us(|| channels.iter().for_each(read)))
    }

    fn measure(name: &str, is_linked: bool, programs: &[[i64; 4]]) {
        let way = if is_linked { "linked" } else { "preloaded" };
        let name = format!("{way}, {name}");
        let wanted = std::env::args().skip(1).find(|word| word != "--bench");
        if wanted.is_some_and(|wanted| !name.contains(&wanted)) {
            return;
        }
        let clock = Scheduler::new_virtual(0).unwrap();
        let timeline = clock.share().unwrap();
        let advance_by = |length_ns| {
            let goal = Goal::To(clock.now_ns() + length_ns);
            clock.advance_blocking(goal).unwrap()
        };
        let spawn = |numbers: &[i64; 4]| {
            let mut command = Command::new(std::env::current_exe().unwrap());
            command.arg(format!("--{way}"));
            command.args(numbers.map(|number| number.to_string()));
            let (host, preload) = ("", !is_linked);
            let options = SpawnOptions { host, preload };
            timeline.spawn(&mut command, options).unwrap()
        };
        let ms_since = |start_ns| (os::real_ns() - start_ns) as f64 / 1e6;
        let start_ns = os::real_ns();
        let children: Vec<Child> = programs.iter().map(spawn).collect();
        advance_by(0);
        let start_ms = ms_since(start_ns);
        let step_us = best_us(|| advance_by(STEPS)) / STEPS as f64;
        let (clocks_us, threads_us) = kernel_us(&children);
        let start_ns = os::real_ns();
        timeline.close();
        let close_ms = ms_since(start_ns);
        children
            .into_iter()
            .for_each(|mut child| drop(child.wait()));
        println!(
            "{name:48} {step_us:8.0} {clocks_us:9.1} {threads_us:8.1} {start_ms:8.1} {close_ms:8.1}"
        );
    }

    fn measure_threads(is_linked: bool, crowd: Crowd, count: i64) {
        let (name, programs) = match crowd {
            Crowd::Sleeping => ("on the clock", vec![[1, count, count - 1, 0]]),
            Crowd::Locked => ("at a lock", vec![[1, 1, 0, count - 1]]),
            Crowd::Bystanding => ("elsewhere", vec![[1, 1, 0, 0], [0, 0, 0, count - 1]]),
        };
        measure(&format!("threads {name}: {count}"), is_linked, &programs);
    }

    pub fn main() {
        let words: Vec<String> = std::env::args().skip(1).collect();
        if let [way, numbers @ ..] = &words[..]
            && numbers.len() == 4
        {
            let numbers = std::array::from_fn(|index| numbers[index].parse().unwrap());
            return participate(way == "--linked", numbers);
        }
        // The column for `wchan` keeps a file open for each thread.
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum;
        setrlimit(Resource::Nofile, limit).unwrap();
        let mut core = CpuSet::new();
        core.set(sched_getcpu());
        sched_setaffinity(None, &core).unwrap();
        println!("{:48}  step us clocks us wchan us start ms close ms", "");
        for is_linked in [true, false] {
            for crowd in [Crowd::Sleeping, Crowd::Locked, Crowd::Bystanding] {
                for count in [1, 10, 100, 1000] {
                    measure_threads(is_linked, crowd, count);
                }
            }
            for count in [2, 16, 64, 256] {
                let programs: Vec<_> = (1..=count).map(|first| [first, count, 0, 0]).collect();
                measure(&format!("processes: {count}"), is_linked, &programs);
            }
        }
    }
}
