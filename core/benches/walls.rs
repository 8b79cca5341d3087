//! What a read of a wall costs beyond a read of now, with every fault active on both the common
//! offset and the host's own.

use std::hint::black_box;

use tickline::{Goal, HostWall, Result, Scheduler, SharedTimeline, os};

const START_NS: i64 = 1_893_456_000_000_000_000;
const YEAR_NS: i64 = 365 * 86_400_000_000_000;
const TARGET_NS: f64 = 20.0;
const ROUNDS: usize = 300;
const READS: u32 = 20_000;

/// In an order that leaves each in force. The slew lasts past the end of the benchmark.
const FAULTS: [&str; 3] = [
    "drift +300ppm",
    "jitter -80ms:80ms[5],1s,-2s:-1s[3],3s --every 1ms",
    "jump +6s --slew 1000d --for 2000d",
];

#[derive(Clone, Copy)]
enum History {
    Fresh,
    YearOfJitter,
    ManyFaults,
}

struct Case {
    clock: Scheduler,
    wall: HostWall,
    _timeline: Option<SharedTimeline>,
    best_ns: [f64; 2],
}

impl Case {
    fn new(clock: Scheduler, is_shared: bool, history: History) -> Result<Self> {
        let timeline = is_shared.then(|| clock.share()).transpose()?;
        let (common, wall) = (clock.wall(None)?, clock.wall("db")?);
        let faults: Vec<_> = FAULTS
            .iter()
            .map(|text| text.parse())
            .collect::<Result<_>>()?;
        let count = match history {
            History::ManyFaults => 100_002 / 2,
            _ => faults.len(),
        };
        common.apply(&"leap insert".parse()?)?;
        for fault in faults.iter().cycle().take(count) {
            common.apply(fault)?;
            wall.apply(fault)?;
        }
        if !clock.is_live() {
            let by_ns = if let History::YearOfJitter = history {
                YEAR_NS
            } else {
                1_234_567_891
            };
            clock.advance_blocking(Goal::To(START_NS + by_ns))?;
        }
        assert_ne!(wall.now_ns(), common.now_ns());
        Ok(Self {
            clock,
            wall,
            _timeline: timeline,
            best_ns: [f64::MAX; 2],
        })
    }

    fn measure(&mut self) {
        let now_ns = time(|| black_box(&self.clock).now_ns());
        let wall_ns = time(|| black_box(&self.wall).now_ns());
        self.best_ns = [self.best_ns[0].min(now_ns), self.best_ns[1].min(wall_ns)];
    }
}

fn time<T>(read: impl Fn() -> T) -> f64 {
    // A thread that never waits is taken to be spinning on the clock, and reads take longer.
    os::sleep(std::time::Duration::from_micros(50));
    let start_ns = os::real_ns();
    for _ in 0..READS {
        black_box(read());
    }
    (os::real_ns() - start_ns) as f64 / f64::from(READS)
}

fn main() -> Result<()> {
    let mut cases = Vec::new();
    for (kind, is_shared) in [("private", false), ("shared", true)] {
        for (after, history) in [
            ("", History::Fresh),
            (", after a year of jitter", History::YearOfJitter),
            (", after 100,000 faults", History::ManyFaults),
        ] {
            let case = Case::new(Scheduler::new_virtual(START_NS)?, is_shared, history)?;
            cases.push((format!("{kind}{after}"), case));
        }
        let case = Case::new(Scheduler::new_live(START_NS)?, is_shared, History::Fresh)?;
        cases.push((format!("{kind}, live"), case));
    }
    for _ in 0..ROUNDS {
        cases.iter_mut().for_each(|(_, case)| case.measure());
    }
    println!(
        "{:34}{:>7}{:>7}{:>7}",
        "ns per read, every fault active", "now", "wall", "extra"
    );
    for (name, case) in cases {
        let [now_ns, wall_ns] = case.best_ns;
        let extra_ns = wall_ns - now_ns;
        let verdict = if extra_ns <= TARGET_NS {
            "within"
        } else {
            "OVER"
        };
        println!("{name:34}{now_ns:7.1}{wall_ns:7.1}{extra_ns:7.1}  {verdict} {TARGET_NS} ns");
    }
    Ok(())
}
