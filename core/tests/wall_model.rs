//! Holds the closed-form wall to a naive one that moves a nanosecond at a time.

use tickline::wall::{Context, Fault, Jitter, Leap, Walls};
use tickline_model::rng::{Rng, split_mix};

const SECOND_NS: i128 = 1_000_000_000;
const DAY_NS: i128 = 86_400 * SECOND_NS;
const MIDNIGHT_NS: i128 = 1_893_456_000 * SECOND_NS;
const HOSTS: [&str; 3] = ["", "a", "b"];

/// Adds `rise / run` each nanosecond, carrying the remainder.
#[derive(Clone, Copy, Default)]
struct Slope {
    rise: i128,
    run: i128,
    carry: i128,
}

impl Slope {
    fn new(rise: i128, run: i128) -> Self {
        let carry = 0;
        Self { rise, run, carry }
    }

    fn tick(&mut self) -> i128 {
        let whole = (self.carry + self.rise).div_euclid(self.run.max(1));
        self.carry += self.rise - whole * self.run;
        whole
    }
}

#[derive(Clone)]
struct Drawing {
    choices: Vec<(i128, i128, u32)>,
    period_ns: i128,
    seed: u64,
    age_ns: i128,
}

impl Drawing {
    fn draw_ns(&self) -> i128 {
        let bits = split_mix(self.seed, (self.age_ns / self.period_ns) as u64);
        let tickets: Vec<_> = (self.choices.iter())
            .flat_map(|choice| vec![choice; choice.2 as usize])
            .collect();
        let scaled = i128::from(bits) * tickets.len() as i128;
        let (low_ns, high_ns, _) = tickets[(scaled >> 64) as usize];
        let values = (high_ns - low_ns) / 1_000 + 1;
        low_ns + ((scaled % (1 << 64) * values) >> 64) * 1_000
    }
}

#[derive(Clone)]
enum Step {
    Shift(i128, i128),
    Drift(i128),
    Jitter(Option<Drawing>),
    Leap(i128),
    Reset,
}

#[derive(Clone, Default)]
struct Target {
    offset_ns: i128,
    drift: Slope,
    slew: Slope,
    slew_left_ns: i128,
    jitter: Option<Drawing>,
    undo: Option<(i128, Step)>,
    leap_ns: i128,
    leap_date_ns: i128,
}

impl Target {
    fn take(&mut self, step: Step, now_ns: i128) {
        match step {
            Step::Shift(by_ns, 0) => self.offset_ns += by_ns,
            Step::Shift(by_ns, over_ns) => {
                (self.slew, self.slew_left_ns) = (Slope::new(by_ns, over_ns), over_ns);
            }
            Step::Drift(ppb) => self.drift = Slope::new(ppb, SECOND_NS),
            Step::Jitter(jitter) => self.jitter = jitter,
            Step::Leap(by_ns) => self.leap_ns = by_ns,
            Step::Reset => *self = Self::default(),
        }
        let early_ns = self.leap_ns.max(0);
        let into_day_ns = (now_ns + self.offset_ns + early_ns).rem_euclid(DAY_NS);
        self.leap_date_ns = now_ns + self.offset_ns - into_day_ns + DAY_NS;
    }

    fn tick(&mut self, now_ns: i128) {
        self.offset_ns += self.drift.tick();
        if self.slew_left_ns > 0 {
            self.slew_left_ns -= 1;
            self.offset_ns += self.slew.tick();
        }
        if let Some(jitter) = &mut self.jitter {
            jitter.age_ns += 1;
        }
        if now_ns + self.offset_ns >= self.leap_date_ns {
            self.offset_ns += std::mem::take(&mut self.leap_ns);
        }
        if let Some((_, step)) = self.undo.take_if(|(at_ns, _)| *at_ns == now_ns) {
            self.take(step, now_ns);
        }
    }

    fn jitter_ns(&self) -> i128 {
        self.jitter.as_ref().map_or(0, Drawing::draw_ns)
    }
}

#[derive(Clone)]
struct Naive {
    now_ns: i128,
    targets: [Target; HOSTS.len()],
}

impl Naive {
    fn tick(&mut self) {
        self.now_ns += 1;
        self.targets.iter_mut().for_each(|t| t.tick(self.now_ns));
    }

    fn sum(&self, host: usize, part: fn(&Target) -> i128) -> i128 {
        part(&self.targets[0])
            + if host == 0 {
                0
            } else {
                part(&self.targets[host])
            }
    }

    fn steady_ns(&self, host: usize) -> i128 {
        self.now_ns + self.sum(host, |target| target.offset_ns)
    }

    fn wall_ns(&self, host: usize) -> i128 {
        self.steady_ns(host) + self.sum(host, Target::jitter_ns)
    }

    fn apply(&mut self, host: usize, step: Step, undo_after_ns: Option<i128>) {
        if host == 0 && matches!(step, Step::Reset) {
            self.targets = Default::default();
        }
        let target = &mut self.targets[host];
        let back = match step {
            Step::Shift(by_ns, over_ns) => Step::Shift(-by_ns, over_ns),
            Step::Drift(_) => Step::Drift(target.drift.rise),
            _ => Step::Jitter(None),
        };
        target.slew_left_ns = 0;
        target.undo = undo_after_ns.map(|after_ns| (self.now_ns + after_ns, back));
        target.take(step, self.now_ns);
    }
}

struct Dice(Rng);

impl Dice {
    fn roll(&mut self, low: i128, high: i128) -> i128 {
        low + i128::from(self.0.next_u32()) % (high - low + 1)
    }

    /// The same fault for each model, and how long until it is undone.
    fn fault(&mut self, naive: &Naive, host: usize) -> (Fault, Step, Option<i128>) {
        let mut over_ns = 0;
        let (fault, step) = match self.roll(0, 11) {
            0..=2 => {
                let by_ns = self.roll(-150, 150);
                over_ns = self.roll(0, 1) * (2 * by_ns.abs() + self.roll(0, 200));
                (Fault::jump(by_ns), Step::Shift(by_ns, over_ns))
            }
            3..=4 => {
                let date_ns = MIDNIGHT_NS - self.roll(0, 1) * SECOND_NS - self.roll(-20, 400);
                let by_ns = date_ns - naive.steady_ns(host);
                (Fault::set(date_ns), Step::Shift(by_ns, 0))
            }
            5..=6 => {
                let ppb = self.roll(-600_000_000, 1_500_000_000) >> self.roll(0, 2);
                (Fault::drift(ppb as f64 / 1e3).unwrap(), Step::Drift(ppb))
            }
            7 => self.jitter(),
            8 => return (Fault::jitter_off(), Step::Jitter(None), None),
            9..=10 if host == 0 => {
                let leaps = [(Leap::Insert, -1), (Leap::Delete, 1), (Leap::Off, 0)];
                let (leap, seconds) = leaps[self.roll(0, 4) as usize / 2];
                return (Fault::leap(leap), Step::Leap(seconds * SECOND_NS), None);
            }
            9..=10 => self.jitter(),
            _ => return (Fault::reset(), Step::Reset, None),
        };
        let after_ns = (self.roll(0, 1) == 0).then(|| (over_ns + self.roll(0, 300)).max(1));
        let fault = fault.slew((over_ns > 0).then_some(over_ns));
        (fault.undo_after(after_ns), step, after_ns)
    }

    fn jitter(&mut self) -> (Fault, Step) {
        let count = self.roll(1, 4);
        let choice = |_| {
            let low_us = self.roll(-2, 1);
            let high_us = low_us + self.roll(0, 2);
            (low_us * 1_000, high_us * 1_000, self.roll(1, 3) as u32)
        };
        let drawing = Drawing {
            choices: (0..count).map(choice).collect(),
            period_ns: self.roll(1, 150),
            seed: self.0.next_u32().into(),
            age_ns: 0,
        };
        let jitter = Jitter::new(drawing.choices.clone(), drawing.period_ns).unwrap();
        let fault = Fault::jitter(jitter.seed(drawing.seed));
        (fault, Step::Jitter(Some(drawing)))
    }
}

#[test]
fn walls_and_waits_match_a_model_that_moves_one_nanosecond_at_a_time() {
    let (mut leaps, mut waits_ended) = (0, 0);
    for seed in 0..60 {
        let mut dice = Dice(Rng::new(seed));
        let mut walls = Walls::default();
        for host in HOSTS {
            walls.index(host).unwrap();
        }
        let mut naive = Naive {
            now_ns: [MIDNIGHT_NS, 0][seed as usize % 2] - 500,
            targets: Default::default(),
        };
        for _ in 0..30 {
            let host = dice.roll(-2, 2).max(0) as usize;
            let (fault, step, undo_after_ns) = dice.fault(&naive, host);
            assert_eq!(fault.to_string().parse::<Fault>().unwrap(), fault);
            let context = Context {
                now_ns: naive.now_ns as i64,
                seed,
                settable_range: false,
            };
            let before = walls.clone();
            match walls.apply(host as u32, &fault, context) {
                Ok(()) => naive.apply(host, step, undo_after_ns),
                Err(error) => {
                    assert!(error.to_string().contains("turn it back"), "{error}");
                    assert_eq!(walls, before);
                }
            }
            waits_ended += u32::from(check_a_wait(&walls, naive.clone(), &mut dice));
            for _ in 0..dice.roll(-50, 400) {
                let leap_ns = naive.targets[0].leap_ns;
                naive.tick();
                leaps += u32::from(naive.targets[0].leap_ns != leap_ns);
                for host in 0..HOSTS.len() {
                    let wall_ns = walls.wall_ns(host as u32, naive.now_ns as i64);
                    assert_eq!(wall_ns, naive.wall_ns(host), "seed {seed}, after {fault}");
                }
            }
        }
    }
    assert!(leaps > 10 && waits_ended > 1_000, "{leaps}, {waits_ended}");
}

/// Waits for a date a little ahead. False if the naive model gave up before it came.
fn check_a_wait(walls: &Walls, mut naive: Naive, dice: &mut Dice) -> bool {
    let host = dice.roll(0, 2) as usize;
    let date_ns = naive.wall_ns(host) + dice.roll(-20, 700);
    let wall = walls.wall(host as u32);
    let reached_ns = wall.reaches(date_ns, naive.now_ns as i64).unwrap();
    for _ in 0..1_000 {
        if naive.wall_ns(host) >= date_ns {
            assert_eq!(i128::from(reached_ns), naive.now_ns);
            return true;
        }
        naive.tick();
    }
    assert!(i128::from(reached_ns) >= naive.now_ns);
    false
}
