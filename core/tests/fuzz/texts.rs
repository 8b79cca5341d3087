use tickline::text::{format_date, format_duration, parse_date, parse_duration};
use tickline::wall::Fault;
use tickline::{Goal, Scheduler};

use crate::mutation::fuzz;

#[test]
fn a_duration_that_is_read_is_written_so_that_it_reads_the_same() {
    let samples = [
        "90s", "1h 30m", "-1.5s", ".5d", "2 days", "PT1H30M", "P2W", "250ms", "1us", "106751d",
        "1:30:00",
    ];
    fuzz(&samples, 20_000, |input| {
        let read = parse_duration(&String::from_utf8_lossy(input));
        read.inspect(|&ns| assert_eq!(parse_duration(&format_duration(ns)).unwrap(), ns))
            .is_ok()
    });
}

#[test]
fn a_date_that_is_read_is_written_so_that_it_reads_the_same() {
    let samples = [
        "2030-01-01",
        "2030-01-01 UTC",
        "2030-03-31 02:30 Europe/Paris",
        "9999-12-31T12:00:00.123456789+02:00",
        "-000001-01-01T00:00Z",
        "2030-01-01 12:00[Asia/Tokyo]",
        "Tue, 1 Jan 2030 00:00:00 GMT",
        "@1893456000.5",
    ];
    fuzz(&samples, 10_000, |input| {
        let read = parse_date(&String::from_utf8_lossy(input));
        read.inspect(|&ns| assert_eq!(parse_date(&format_date(ns)).unwrap(), ns))
            .is_ok()
    });
}

#[test]
fn any_fault_is_refused_whole_or_does_what_its_written_form_does() {
    let samples = [
        "jump +6s --slew 20s --for 5m",
        "jump -100000d",
        "set 2030-01-01 12:00Z --for=1h",
        "set @253402000000 --slew 99999d",
        "drift +300ppm --for 1d",
        "drift -99.9%",
        "jitter -80ms:80ms --every 5m --seed 7",
        "jitter 0,1s,-2h --every 1ns",
        "jitter off",
        "leap insert",
        "leap delete",
        "reset --slew 1h",
    ];
    let dates = |fault: &Fault| {
        let clock = Scheduler::new_virtual(1_893_456_000_000_000_000).unwrap();
        let wall = clock.wall(None).unwrap();
        wall.jump(7).unwrap();
        let is_refused = wall.apply(fault).is_err();
        [clock.now_ns() + 1, 1 << 61, i64::MAX].map(|now_ns| {
            clock.advance_blocking(Goal::To(now_ns)).unwrap();
            assert!(!is_refused || wall.now_ns() == i128::from(now_ns) + 7);
            wall.now_ns()
        })
    };
    fuzz(&samples, 20_000, |input| {
        let read = String::from_utf8_lossy(input).parse::<Fault>();
        read.inspect(|fault| assert_eq!(dates(fault), dates(&fault.to_string().parse().unwrap())))
            .is_ok()
    });
}
