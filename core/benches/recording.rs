//! What an event costs to write and to read, and whether memory stays flat over ten million.

use std::hint::black_box;
use std::path::Path;

use tickline::os::real_date_ns;
use tickline::recording::{Due, RecordOptions, Recorder, Recording, Value};
use tickline::{Result, Rng};

const MILLION: u64 = 1_000_000;
const ROUNDS: usize = 5;

/// Records about `events` events, and is timed with the making of their values.
type Workload = fn(&Recorder, &mut Rng, u64);

fn reads(recorder: &Recorder, _: &mut Rng, events: u64) {
    (0..events).for_each(|_| recorder.read("now", real_date_ns()));
}

fn draws(recorder: &Recorder, rng: &mut Rng, events: u64) {
    (0..events).for_each(|_| recorder.draw("Math.random", rng.next_f64()));
}

/// Rounds of an order, a read, a timer armed, and a timer fired or cancelled; a hundred stay pending.
fn engine(recorder: &Recorder, rng: &mut Rng, events: u64) {
    let mut timers = std::collections::VecDeque::new();
    for round in 0..events / 4 {
        let line = format!("buy {} {}", rng.next_u32() % 9, 95 + rng.next_u32() % 11);
        recorder.input("order", line.into_bytes());
        let now_ns = real_date_ns();
        recorder.read("now", now_ns);
        timers.push_back(recorder.arm("timer", Due::At(now_ns + 250_000_000)));
        match (timers.len() > 100).then(|| timers.pop_front()).flatten() {
            Some(timer) if round % 2 == 0 => recorder.fire(timer),
            Some(timer) => recorder.cancel(timer),
            None => recorder.checkpoint("book", rng.next_u32()),
        }
    }
}

fn effects(recorder: &Recorder, rng: &mut Rng, events: u64) {
    for _ in 0..events / 2 {
        let call = recorder.call(
            "effect",
            "price",
            Value::map([("item", rng.next_u32().into())]),
        );
        recorder.complete(
            call,
            Ok(Value::map([
                ("cents", rng.next_u32().into()),
                ("currency", "EUR".into()),
            ])),
        );
    }
}

fn write(path: &Path, workload: Workload, events: u64) -> Result<()> {
    let recorder = Recorder::create(path, RecordOptions::default())?;
    workload(&recorder, &mut Rng::new(1), events);
    assert_eq!(recorder.finish()?.events, events);
    Ok(())
}

fn read(path: &Path) -> Result<()> {
    Recording::open(path)?
        .entries()
        .try_for_each(|entry| entry.map(|entry| drop(black_box(entry))))
}

/// Processor time, the kernel's and the flushing thread's included, which other load disturbs less.
fn busy_ns() -> i64 {
    #[cfg(not(unix))]
    return tickline::os::real_ns();
    #[cfg(unix)]
    {
        let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
        time.tv_sec * 1_000_000_000 + time.tv_nsec
    }
}

fn best_ns(rounds: usize, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..rounds).try_fold(f64::MAX, |best, _| {
        let start_ns = busy_ns();
        run().map(|()| best.min((busy_ns() - start_ns) as f64))
    })
}

fn peak_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap_or("unknown")
        .trim()
        .into()
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir().map_err(tickline::Error::os("make a folder"))?;
    let path = &folder.path().join("bench.mcap");
    println!("| Events | ns to write | ns to read | bytes |\n| --- | --: | --: | --: |");
    let workloads: [(&str, Workload); 4] = [
        ("Clock reads", reads),
        ("Random draws", draws),
        ("An engine's mix", engine),
        ("Small effects", effects),
    ];
    for (name, workload) in workloads {
        let (events, each) = (MILLION / 4, |total: f64| total / (MILLION / 4) as f64);
        let write_ns = each(best_ns(ROUNDS, || write(path, workload, events))?);
        let read_ns = each(best_ns(ROUNDS, || read(path))?);
        let bytes = each(path.metadata().map_or(f64::NAN, |about| about.len() as f64));
        println!("| {name} | {write_ns:.0} | {read_ns:.0} | {bytes:.1} |");
    }
    println!(
        "\n| An engine's mix | peak memory, written | and read | ms to read all | ms for the last state |\n| --- | --: | --: | --: | --: |"
    );
    for events in [MILLION, 10 * MILLION] {
        write(path, engine, events)?;
        let written = peak_memory();
        let read_ms = best_ns(1, || read(path))? / 1e6;
        let state_ms = best_ns(ROUNDS, || {
            Recording::open(path)?.state(Some(events - 10)).map(drop)
        })? / 1e6;
        println!(
            "| {events} events | {written} | {} | {read_ms:.0} | {state_ms:.1} |",
            peak_memory()
        );
    }
    Ok(())
}
