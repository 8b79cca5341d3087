//! The rules of faults that the naive model and the conformance scenarios do not reach.

use tickline::text::{format_date, parse_duration};
use tickline::wall::{Context, Fault, MAX_HOSTS, Walls};

struct Bench {
    walls: Walls,
    context: Context,
}

impl Bench {
    fn new() -> Self {
        let context = Context {
            now_ns: 1_893_456_000_000_000_000,
            seed: 0,
            settable_range: true,
        };
        let walls = Walls::default();
        Self { walls, context }
    }

    fn try_apply(&mut self, host: &str, fault: &str) -> tickline::Result<()> {
        let host = self.walls.index(host)?;
        self.walls.apply(host, &fault.parse()?, self.context)
    }

    fn apply(&mut self, host: &str, fault: &str) {
        self.try_apply(host, fault).unwrap();
    }

    #[track_caller]
    fn assert_refused(&mut self, host: &str, fault: &str, expected: &str) {
        self.walls.index(host).unwrap();
        let before = self.walls.clone();
        let message = self.try_apply(host, fault).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
        assert_eq!(self.walls, before);
    }

    fn advance(&mut self, by: &str) {
        self.context.now_ns += parse_duration(by).unwrap() as i64;
    }

    fn wall_ns(&self, host: &str) -> i128 {
        let host = self.walls.find(host).unwrap();
        self.walls.wall_ns(host, self.context.now_ns)
    }

    fn draws(&mut self, host: &str, count: usize) -> Vec<i128> {
        let draw = |_| {
            self.advance("1s");
            self.wall_ns(host) - i128::from(self.context.now_ns)
        };
        (0..count).map(draw).collect()
    }
}

#[test]
fn loose_spellings_give_the_same_fault() {
    let cases = [
        ("JUMP  -1h 30m --for=2d", "jump -1h30m --for 2d"),
        (
            "jump 6s --for 5m --slew 20s",
            "jump +6s --slew 20s --for 5m",
        ),
        ("set 2030-01-01 14:00 +02:00", "set 2030-01-01T12:00:00Z"),
        ("drift -500ppb", "drift -0.5ppm"),
        ("drift 0", "drift 0ppm"),
        (
            "jitter 0[9], 2s --every 1m",
            "jitter 0s[9],2s[1] --every 1m",
        ),
        ("jitter OFF", "jitter off"),
        ("leap Insert", "leap insert"),
    ];
    for (loose, plain) in cases {
        assert_eq!(loose.parse::<Fault>().unwrap().to_string(), plain);
    }
}

#[test]
fn a_bad_fault_is_refused_with_its_cause_and_changes_nothing() {
    let cases = [
        ("", "is not a fault"),
        ("skew 5s", "use one like `jump +7s`"),
        ("jump", "needs a value"),
        ("jump 5", "no unit"),
        ("jump 5s --slew", "--slew needs a value"),
        ("jump 5s --for 1m --for 2m", "given twice"),
        ("jump 5s --host a", "no option --host"),
        ("jump 5s --every 1m", "only for starting a jitter"),
        ("jump +6s --slew 11s", "needs at least 12s"),
        ("jump +6s --slew 0", "needs at least 12s"),
        ("jump +6s --slew -20s", "negative"),
        ("jump +6s --slew 20s --for 19s", "before its slew has ended"),
        ("jump +6s --for 0", "more than 0"),
        ("jump +6s --for 100000d", "after 2262"),
        ("drift 300", "a number and a unit"),
        ("drift 0.0001ppm", "from 0.001ppm"),
        ("drift -1000000ppm", "turn it back"),
        ("drift 5ppm --slew 1s", "only a jump or a set"),
        ("jitter 1s", "needs a period"),
        ("jitter 1s --every 0", "more than 0"),
        ("jitter 1500ns --every 1s", "whole microseconds"),
        ("jitter 2s:1s --every 1s", "use 1s:2s"),
        ("jitter 1s,2s,3s,4s,5s --every 1s", "from 1 to 4 choices"),
        ("jitter 1s[0] --every 1s", "weights must be from 1"),
        ("jitter 1s[x] --every 1s", "not a jitter choice"),
        ("jitter 1s --every 1s --seed -1", "not a seed"),
        ("jitter off --for 1m", "can be undone"),
        ("leap insert", "common to all hosts"),
        ("leap sideways", "insert, delete or off"),
        ("reset now", "takes no value"),
        ("set 1969-12-31T23:59:59Z", "from 1970"),
        ("set 2232-04-18T23:47:16Z", "until 2232-04-18T23:47:16Z"),
        ("jitter -22000d:0 --every 1s", "from 1970"),
    ];
    for (fault, expected) in cases {
        Bench::new().assert_refused("a", fault, expected);
    }
}

#[test]
fn a_common_fault_is_checked_against_every_host() {
    let mut bench = Bench::new();
    bench.apply("slow", "drift -600000ppm");
    bench.assert_refused("", "drift -400000ppm", "host \"slow\"");
    bench.assert_refused("", "jump +5s --slew 10s --for 1m", "host \"slow\"");
    bench.apply("late", "set 2232-04-18T23:47:15Z");
    bench.assert_refused("", "jump +1s", "host \"late\"");
}

#[test]
fn a_wall_that_drifted_out_of_range_can_be_brought_back() {
    let mut bench = Bench::new();
    bench.apply("", "set 2232-04-18T23:47:15Z");
    bench.apply("", "drift +5%");
    bench.advance("1h");
    bench.apply("", "drift 0");
    bench.apply("", "reset");
    assert_eq!(format_date(bench.wall_ns("")), "2030-01-01T01:00:00Z");
    assert!(bench.walls.is_plain());
}

#[test]
fn code_may_set_dates_that_linux_cannot_hold_but_never_overflow() {
    let mut bench = Bench::new();
    bench.context.settable_range = false;
    bench.apply("", "set 9999-01-01T00:00:00Z");
    assert_eq!(format_date(bench.wall_ns("")), "9999-01-01T00:00:00Z");
    for fault in [
        Fault::jump(i128::MIN),
        Fault::set(i128::MIN),
        Fault::set(i128::MAX),
    ] {
        let refusal = bench.walls.apply(0, &fault, bench.context).unwrap_err();
        assert!(refusal.to_string().contains("that far"));
    }
    let wall = bench.walls.wall(0);
    assert_eq!(wall.reaches(i128::MAX, 0), None);
    assert_eq!(wall.reaches(i128::MIN, 7), Some(7));
}

#[test]
fn the_default_jitter_seed_depends_on_the_timeline_and_the_host_alone() {
    let draws = |seed, hosts: [&str; 2], host| {
        let mut bench = Bench::new();
        bench.context.seed = seed;
        for host in hosts {
            bench.apply(host, "jitter -80ms:80ms --every 1s");
        }
        bench.draws(host, 8)
    };
    assert_eq!(draws(1, ["a", "b"], "a"), draws(1, ["b", "a"], "a"));
    assert_ne!(draws(1, ["a", "b"], "a"), draws(1, ["a", "b"], "b"));
    assert_ne!(draws(1, ["a", "b"], "a"), draws(2, ["a", "b"], "a"));
}

#[test]
fn jitter_follows_its_weights() {
    let mut bench = Bench::new();
    bench.apply("", "jitter 0[9],2s[1] --every 1s");
    let draws = bench.draws("", 10_000);
    let count = |ns| draws.iter().filter(|&&draw_ns| draw_ns == ns).count();
    assert_eq!(count(0) + count(2_000_000_000), 10_000);
    assert!((900..1_100).contains(&count(2_000_000_000)));
}

#[test]
fn steps_are_counted_and_foreseen_but_drift_and_slew_are_not_steps() {
    let mut bench = Bench::new();
    let steps = |bench: &Bench| bench.walls.wall(0).steps(bench.context.now_ns);
    bench.apply("", "drift +300ppm");
    bench.apply("", "jump +1s --slew 10s");
    bench.advance("1m");
    assert_eq!(steps(&bench), 0);
    bench.apply("", "jump +1s --for 10s");
    assert_eq!(steps(&bench), 1);
    let next_ns = bench.walls.wall(0).next_step_ns(bench.context.now_ns);
    bench.advance("10s");
    assert_eq!((steps(&bench), next_ns), (2, Some(bench.context.now_ns)));
    bench.apply("", "jitter 1s:2s --every 1s --for 3s");
    bench.advance("1m");
    assert_eq!(steps(&bench), 6);
    bench.apply("", "reset");
    assert_eq!(steps(&bench), 7);
}

#[test]
fn hosts_are_limited_in_number_and_in_name() {
    let mut walls = Walls::default();
    for name in ["a\nb", &"x".repeat(128)] {
        let message = walls.index(name).unwrap_err().to_string();
        assert!(message.contains("cannot name a host"), "{message}");
    }
    for host in 1..=MAX_HOSTS as u32 {
        assert_eq!(walls.index(&format!("hôte {host}")).unwrap(), host);
    }
    let message = walls.index("one more").unwrap_err().to_string();
    assert!(message.contains("at most 1024 hosts"), "{message}");
    assert_eq!(walls.index("hôte 7").unwrap(), 7);
}
