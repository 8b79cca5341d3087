//! Durations and dates as people type them.

use tickline::text::{format_date, format_duration, parse_date, parse_duration, parse_ppm};

const SECOND_NS: i128 = 1_000_000_000;
const NEW_YEAR_S: i128 = 1_893_456_000;

#[test]
fn durations_are_read_in_every_usual_spelling() {
    let cases = [
        ("90s", 90_000),
        ("1h30m", 5_400_000),
        ("1h 30m", 5_400_000),
        ("1h, 30m", 5_400_000),
        ("1 hour 30 minutes", 5_400_000),
        ("1H30m", 5_400_000),
        ("01:30:00", 5_400_000),
        ("1.5h", 5_400_000),
        ("1.5s", 1_500),
        ("250ms", 250),
        ("250000µs", 250),
        ("2d", 172_800_000),
        ("1.5d", 129_600_000),
        ("-0.5 days", -43_200_000),
        ("1d 0.5s", 86_400_500),
        ("1w", 604_800_000),
        ("PT1H", 3_600_000),
        ("pt1m", 60_000),
        ("P1DT1M", 86_460_000),
        ("+7s", 7_000),
        ("-1m30s", -90_000),
        ("\u{2212}2\u{a0}s", -2_000),
        (".5s", 500),
        ("-.5s", -500),
        (" 5m\r\n", 300_000),
        ("0", 0),
        ("110000d", 110_000 * 86_400_000),
    ];
    for (text, ms) in cases {
        assert_eq!(parse_duration(text).unwrap(), ms * 1_000_000, "{text}");
    }
}

#[test]
fn an_ambiguous_duration_is_refused_with_the_cause_and_an_example() {
    let cases = [
        ("5", "no unit; write 5s"),
        ("-1.5", "no unit; write -1.5s"),
        ("1 month", "vary in length; write days, such as 30d"),
        ("P1M", "vary in length"),
        ("1y", "vary in length"),
        ("1M", "minutes or months"),
        ("1,500ms", "decimals or thousands"),
        ("1h30", "like 90s"),
        ("1:30", "like 90s"),
        ("soon", "like 90s"),
        ("", "like 90s"),
        ("99999999999999999999999s", "like 90s"),
    ];
    for (text, expected) in cases {
        let message = parse_duration(text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn dates_are_read_in_every_usual_spelling() {
    let noon_ms = 12 * 3_600_000;
    let cases = [
        ("2030-01-01T12:00:00Z", noon_ms),
        ("2030-01-01 12:00:00Z", noon_ms),
        ("2030-01-01t12:00:00z", noon_ms),
        ("2030-01-01 12:00 utc", noon_ms),
        ("2030-01-01T12:00:00.25Z", noon_ms + 250),
        ("2030-01-01T14:00:00+02:00", noon_ms),
        ("2030-01-01 14:00:00 +0200", noon_ms),
        ("2030-01-01 07:00-05", noon_ms),
        ("2030-01-01 13:00[Europe/Paris]", noon_ms),
        ("2030-01-01 13:00 Europe/Paris", noon_ms),
        ("2030-01-01T13:00+01:00[Europe/Paris]", noon_ms),
        ("Tue, 01 Jan 2030 12:00:00 GMT", noon_ms),
        ("2030-01-01 UTC", 0),
        ("2030-01-01Z", 0),
        ("2030-01-01 +01:00", -3_600_000),
        ("@1893456000", 0),
        ("@1893456000.5", 500),
        ("@-1", -(NEW_YEAR_S + 1) * 1_000),
    ];
    for (text, ms) in cases {
        let expected_ns = NEW_YEAR_S * SECOND_NS + ms * 1_000_000;
        assert_eq!(parse_date(text).unwrap(), expected_ns, "{text}");
    }
}

#[test]
fn an_ambiguous_date_is_refused_with_the_cause_and_an_example() {
    let cases = [
        ("03/04/2030", "year first, as in 2030-04-03"),
        ("3.4.2030", "year first"),
        ("1893456000", "write @1893456000"),
        ("@1h", "as in @1893456000"),
        ("2030-02-30", "like 2030-01-01"),
        ("2030-06-30T23:59:60Z", "leap insert"),
        ("2030-03-31 02:30[Europe/Paris]", "skips that local time"),
        ("2030-10-27 02:30[Europe/Paris]", "2030-10-27T02:30:00+02"),
        ("2030-01-01 12:00[Mars/Olympus]", "Mars/Olympus"),
        ("2030-01-01 12:00 CST", "like 2030-01-01"),
        ("tomorrow", "like 2030-01-01"),
        ("", "like 2030-01-01"),
    ];
    for (text, expected) in cases {
        let message = parse_date(text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_rate_needs_a_unit_unless_it_is_zero() {
    let cases = [
        ("+300ppm", 300.0),
        ("-2.5 PPM", -2.5),
        ("500ppb", 0.5),
        ("5%", 5e4),
        ("0", 0.0),
    ];
    for (text, ppm) in cases {
        assert_eq!(parse_ppm(text).unwrap(), ppm, "{text}");
    }
    for text in ["300", "nanppm", "infppm", "ppm", ""] {
        assert!(parse_ppm(text).unwrap_err().to_string().contains("+300ppm"));
    }
}

#[test]
fn durations_are_written_exactly_and_read_back() {
    let cases = [
        (0, "0s"),
        (10, "10ns"),
        (1_500, "1.5us"),
        (-250_000_000, "-250ms"),
        (1_080_000_000, "1.08s"),
        (5_400 * SECOND_NS, "1h30m"),
        (30 * 86_400 * SECOND_NS + 1, "30d0.000000001s"),
    ];
    for (ns, text) in cases {
        assert_eq!(format_duration(ns), text);
        assert_eq!(parse_duration(text).unwrap(), ns);
    }
    assert!(format_duration(i128::MIN).starts_with("-1969226660422"));
}

#[test]
fn any_date_can_be_written() {
    let cases = [
        (NEW_YEAR_S * SECOND_NS, "2030-01-01T00:00:00Z"),
        (-1, "1969-12-31T23:59:59.999999999Z"),
        (8_640_000_000_000 * SECOND_NS, "+275760-09-13T00:00:00Z"),
        (-8_640_000_000_000 * SECOND_NS, "-271821-04-20T00:00:00Z"),
    ];
    for (ns, text) in cases {
        assert_eq!(format_date(ns), text);
    }
    assert!(format_date(i128::MAX).ends_with(".884105727Z"));
    assert!(format_date(i128::MIN).ends_with(".115894272Z"));
}

#[test]
fn a_far_date_reads_as_it_is_written() {
    for (text, seconds) in [
        ("9999-12-31T23:59:59Z", 253_402_300_799_i128),
        // The ends of JavaScript's dates.
        ("+275760-09-13T00:00:00Z", 8_640_000_000_000),
        ("-271821-04-20T00:00:00Z", -8_640_000_000_000),
    ] {
        assert_eq!(parse_date(text).unwrap(), seconds * 1_000_000_000);
        assert_eq!(format_date(seconds * 1_000_000_000), text);
    }
}
