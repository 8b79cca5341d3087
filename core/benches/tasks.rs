//! Async sleeps beside tokio's paused clock, and clock reads beside `Instant::now`.
#![allow(clippy::disallowed_methods, reason = "`Instant::now` is a peer here")]

use std::hint::black_box;
use std::time::{Duration, Instant};

use tickline::{Clock, Runner, SystemClock, VirtualClock, os};

fn time_each(units: u64, work: impl Fn()) -> f64 {
    let start_ns = os::real_ns();
    work();
    (os::real_ns() - start_ns) as f64 / units as f64
}

/// The best time per unit of each of two contenders, over interleaved rounds.
fn compare(title: &str, units: u64, rounds: u32, ours: impl Fn(), peer: impl Fn()) {
    let rounds = (0..rounds).map(|_| (time_each(units, &ours), time_each(units, &peer)));
    let (ours, peer) = rounds.fold((f64::MAX, f64::MAX), |best, round| {
        (best.0.min(round.0), best.1.min(round.1))
    });
    println!("{title:<44} {ours:>9.1} {peer:>9.1} {:>7.2}x", peer / ours);
}

/// Whole milliseconds, since tokio rounds to them.
fn nap(task: u64, round: u64) -> Duration {
    Duration::from_millis(1 + (task * 7919 + round * 104_729) % 1000)
}

async fn sleep_in_tasks<S: Future<Output = ()> + Send>(
    tasks: u64,
    sleeps: u64,
    sleep: impl Fn(Duration) -> S + Clone + Send + 'static,
) {
    let body = |task| {
        let sleep = sleep.clone();
        async move {
            for round in 0..sleeps {
                sleep(nap(task, round)).await;
            }
        }
    };
    if tasks == 1 {
        return body(0).await;
    }
    for task in (0..tasks)
        .map(|task| tokio::spawn(body(task)))
        .collect::<Vec<_>>()
    {
        task.await.unwrap();
    }
}

fn compare_sleeps(tasks: u64, sleeps: u64, has_io: bool) {
    let ours = || {
        let runner = Runner::new(VirtualClock::new(0));
        let runner = if has_io { runner } else { runner.without_io() };
        runner
            .run(|clock| sleep_in_tasks(tasks, sleeps, move |duration| clock.sleep(duration)))
            .unwrap();
    };
    let peer = || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        if has_io {
            builder.enable_io();
        }
        let runtime = builder.enable_time().start_paused(true).build().unwrap();
        runtime.block_on(sleep_in_tasks(tasks, sleeps, tokio::time::sleep));
    };
    let title = format!(
        "{tasks} x {sleeps} sleeps, I/O {}, against tokio",
        if has_io { "on" } else { "off" }
    );
    compare(
        &title,
        tasks * sleeps,
        if tasks == 1 { 100 } else { 15 },
        ours,
        peer,
    );
}

/// As under `#[tokio::test]`, whose runtime is not ours.
fn compare_advances(tasks: u64, sleeps: u64) {
    let builder = || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_all();
        builder
    };
    let ours = || {
        let clock = VirtualClock::new(0);
        let sleeper = clock.clone();
        let work = sleep_in_tasks(tasks, sleeps, move |duration| sleeper.sleep(duration));
        let advance = clock.advance_until(work, Duration::from_secs(sleeps));
        builder().build().unwrap().block_on(advance).unwrap();
    };
    let peer = || {
        let runtime = builder().start_paused(true).build().unwrap();
        runtime.block_on(sleep_in_tasks(tasks, sleeps, tokio::time::sleep));
    };
    let title = format!("{tasks} x {sleeps} sleeps, another's runtime");
    compare(&title, tasks * sleeps, 15, ours, peer);
}

/// What it costs to see that no I/O is waiting, which law 2 needs before each timer.
#[cfg(unix)]
fn time_a_poll() {
    use std::os::fd::AsFd;
    let (idle, _writer) = std::io::pipe().unwrap();
    let poll = |_| _ = os::wait_readable(idle.as_fd(), Some(Duration::ZERO));
    let rounds = (0..100).map(|_| time_each(1000, || (0..1000).for_each(poll)));
    let best = rounds.fold(f64::MAX, f64::min);
    println!("{:<44} {best:>9.1}", "floor: a poll that does not wait");
}

fn compare_reads(title: &str, read: impl Fn() -> i64) {
    const READS: u64 = 20_000;
    let ours = || (0..READS).for_each(|_| _ = black_box(read()));
    compare(title, READS, 200, ours, || {
        (0..READS).for_each(|_| _ = black_box(Instant::now()))
    });
}

fn main() {
    println!(
        "{:<44} {:>9} {:>9} {:>8}",
        "ns each", "tickline", "peer", "ratio"
    );
    for has_io in [false, true] {
        compare_sleeps(1, 10_000, has_io);
        compare_sleeps(10_000, 10, has_io);
        compare_sleeps(1, 5, has_io);
    }
    compare_advances(1, 1000);
    compare_advances(1, 5);
    #[cfg(unix)]
    time_a_poll();
    let (virtual_clock, system_clock) = (VirtualClock::new(0), SystemClock::new());
    compare_reads("virtual now_ns, against Instant::now", || {
        black_box(&virtual_clock).now_ns()
    });
    compare_reads("system now_ns, against Instant::now", || {
        black_box(&system_clock).now_ns()
    });
}
