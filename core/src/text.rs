//! Durations, dates and rates, as people type and read them.

use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, ZonedDateTime};

use crate::error::{Error, Result};

const SECOND_NS: i128 = 1_000_000_000;
const DAY_NS: i128 = 86_400 * SECOND_NS;
/// The calendar repeats itself every 400 years.
const CYCLE_NS: i128 = 146_097 * DAY_NS;
/// jiff's dates end a little short of the years -9999 and 9999.
const FAR_YEAR: i64 = 9600;
/// jiff reads no more days than this.
const MOST_DAYS: u64 = 7_304_484;

/// Reads a duration such as `90s`, `1h30m`, `1h 30m`, `-1.5s`, `2d` or `PT1H`, in nanoseconds.
/// A day is 24 hours.
///
/// Fails on what has no one length: a number with no unit (other than 0), a month or a year.
///
/// ```
/// assert_eq!(tickline::text::parse_duration("1m 30s")?, 90_000_000_000);
/// # Ok::<(), tickline::Error>(())
/// ```
pub fn parse_duration(text: &str) -> Result<i128> {
    let refuse = |why: &str| Error::InvalidInput(format!("{text:?} is not a duration: {why}"));
    let typed = tidy(text);
    if is_number(&typed) {
        if !typed.contains(|c| matches!(c, '1'..='9')) {
            return Ok(0);
        }
        return Err(refuse(&format!(
            "it has no unit; write {typed}s, {typed}ms or {typed}m"
        )));
    }
    let is_grouped = |w: &[u8]| w[0].is_ascii_digit() && w[1] == b',' && w[2].is_ascii_digit();
    if typed.as_bytes().windows(3).any(is_grouped) {
        return Err(refuse(
            "a comma could mark decimals or thousands; write 1.5s or 1500ms",
        ));
    }
    let is_iso = typed.trim_start_matches(['+', '-']).starts_with(['P', 'p']);
    let mut units = typed.split(|c: char| !c.is_alphabetic());
    if !is_iso && units.any(|unit| unit == "M") {
        return Err(refuse("M could be minutes or months; write 5m or 30d"));
    }
    let typed = with_leading_zero(&typed.to_lowercase());
    if let Some((days, rest)) = typed.split_once('d')
        && let Ok(days) = days.parse::<i64>()
        && days.unsigned_abs() > MOST_DAYS
    {
        let rest_ns = parse_duration(&format!("0d{rest}"))
            .map_err(|_| refuse("write it like 90s, 1h30m or 2d"))?;
        return Ok(i128::from(days) * DAY_NS + i128::from(days.signum()) * rest_ns);
    }
    // jiff takes fractions only of hours and less.
    let mut days = ["days", "day", "d"]
        .into_iter()
        .filter_map(|unit| typed.strip_suffix(unit));
    if let Some(days) = days.find(|days| is_number(days.trim_end()))
        && let Ok(hours) = format!("{days}h").parse::<SignedDuration>()
    {
        return Ok(hours.as_nanos() * 24);
    }
    if let Ok(duration) = typed.parse::<SignedDuration>() {
        return Ok(duration.as_nanos());
    }
    let span: Span = (typed.parse())
        .map_err(|cause| refuse(&format!("write it like 90s, 1h30m or 2d ({cause})")))?;
    if span.get_years() != 0 || span.get_months() != 0 {
        return Err(refuse(
            "months and years vary in length; write days, such as 30d or 365d",
        ));
    }
    let duration = span.to_duration(SpanRelativeTo::days_are_24_hours());
    Ok(duration.map_err(|e| refuse(&e.to_string()))?.as_nanos())
}

/// Reads a date such as `2030-01-01`, `2030-01-01 12:00:00Z`, `2030-01-01T12:00+02:00`,
/// `2030-01-01 12:00[Europe/Paris]` or `@1893456000`, in nanoseconds since the Unix epoch. With
/// no zone it is local.
///
/// Fails on what could be more than one instant, such as `03/04/2030` or a local time that a
/// daylight-saving change repeats.
///
/// ```
/// assert_eq!(tickline::text::parse_date("1970-01-01 00:01z")?, 60_000_000_000);
/// # Ok::<(), tickline::Error>(())
/// ```
pub fn parse_date(text: &str) -> Result<i128> {
    read_date(&tidy(text))
        .map_err(|why| Error::InvalidInput(format!("{text:?} is not a date: {why}")))
}

fn read_date(typed: &str) -> std::result::Result<i128, String> {
    if let Some(seconds) = typed.strip_prefix('@') {
        let duration = format!("{seconds}s").parse::<SignedDuration>().ok();
        let duration = duration.filter(|_| is_number(seconds));
        let why = "after @ write seconds since 1970, as in @1893456000";
        return Ok(duration.ok_or(why)?.as_nanos());
    }
    if is_number(typed) {
        return Err(format!(
            "a bare number has no unit; write @{typed} for seconds since 1970, or a date like \
             2030-01-01"
        ));
    }
    if let Ok(zoned) = jiff::fmt::rfc2822::parse(typed) {
        return Ok(zoned.timestamp().as_nanosecond());
    }
    let first: String = typed.chars().take_while(char::is_ascii_digit).collect();
    if (1..=2).contains(&first.len()) && typed[first.len()..].starts_with(['/', '.', '-']) {
        return Err(
            "the day and the month could be either way round; write the year first, \
                    as in 2030-04-03"
                .into(),
        );
    }
    if let Some((cycles, near)) = bring_near(typed) {
        // The cause would speak of the other year.
        let why = |_| "write it like 9999-12-31 or +012345-01-01T12:00:00Z".to_string();
        return Ok(read_date(&near).map_err(why)? + i128::from(cycles) * CYCLE_NS);
    }
    let typed = join_zone(typed);
    let example = |cause| format!("write it like 2030-01-01 or 2030-01-01T12:00:00Z ({cause})");
    let pieces = Pieces::parse(&typed).map_err(example)?;
    // jiff would silently read second 60 as 59.
    if pieces.time().is_some_and(|time| time.second() == 59) && typed.contains(":60") {
        return Err("Unix time has no second 60; use 23:59:59 and the fault `leap insert`".into());
    }
    let zone = pieces.to_time_zone().map_err(|cause| cause.to_string())?;
    let timestamp = match (pieces.offset(), zone) {
        (Some(_), Some(_)) => typed.parse().map(|zoned: ZonedDateTime| zoned.timestamp()),
        (Some(_), None) => typed.parse(),
        (None, zone) => {
            let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
            let zone = zone.map_or_else(local_zone, Ok)?;
            return in_zone(civil, pieces.time().is_some(), &zone);
        }
    };
    Ok(timestamp.map_err(example)?.as_nanosecond())
}

/// For a date in a far year: the same date some whole cycles nearer, and their number.
fn bring_near(typed: &str) -> Option<(i64, String)> {
    let (year, rest) = typed.split_at(typed.get(1..)?.find('-')? + 1);
    let is_extended = year.starts_with(['+', '-']) && year.len() > 6;
    let year: i64 = year
        .parse()
        .ok()
        .filter(|_| is_extended || year.len() == 4)?;
    let cycles = year / 400 - year.signum() * (FAR_YEAR / 400 - 1);
    let is_far = (FAR_YEAR as u64..1 << 40).contains(&year.unsigned_abs());
    is_far.then(|| (cycles, format!("{:+07}{rest}", year - 400 * cycles)))
}

/// Closes the gap in `12:00 +02:00`, `12:00 UTC` and `12:00 Europe/Paris`, and gives
/// `2030-01-01 UTC` a time.
fn join_zone(typed: &str) -> String {
    if let Some((civil, zone)) = typed.rsplit_once(' ')
        && zone.starts_with(char::is_alphabetic)
        && zone.contains('/')
    {
        return format!("{civil}[{zone}]");
    }
    let upper = typed.to_ascii_uppercase();
    let mut names = ["UTC", "GMT", "Z"].into_iter();
    let utc = names.find(|name| upper.ends_with(name));
    let (civil, zone) = match (utc, typed.rsplit_once(' ')) {
        (Some(name), _) => (typed[..typed.len() - name.len()].trim_end(), "Z"),
        (None, Some((civil, zone))) if zone.starts_with(['+', '-', '[']) => (civil, zone),
        _ => return typed.into(),
    };
    let is_day = !civil.contains([' ', 'T', 't']) && civil.parse::<Date>().is_ok();
    let midnight = if is_day && !zone.starts_with('[') {
        "T00:00"
    } else {
        ""
    };
    format!("{civil}{midnight}{zone}")
}

fn in_zone(civil: DateTime, has_time: bool, zone: &TimeZone) -> std::result::Result<i128, String> {
    let instant = zone.to_ambiguous_timestamp(civil);
    let (what, before, after) = match instant.offset() {
        AmbiguousOffset::Gap { before, after } if has_time => ("skips", before, after),
        AmbiguousOffset::Fold { before, after } if has_time => ("repeats", before, after),
        // A day with no time means its first instant, even if that is not midnight.
        _ => {
            let timestamp = instant.compatible().map_err(|cause| cause.to_string())?;
            return Ok(timestamp.as_nanosecond());
        }
    };
    Err(format!(
        "a change of clocks {what} that local time; add an offset, as in {civil}{before} or \
         {civil}{after}"
    ))
}

fn local_zone() -> std::result::Result<TimeZone, String> {
    // jiff keeps the system's zone for minutes, while a test may change `TZ` at any moment.
    jiff::tz::reset_system_time_zone_cache();
    match (TimeZone::try_system(), std::env::var_os("TZ")) {
        (Ok(zone), _) => Ok(zone),
        (Err(_), None) => Ok(TimeZone::UTC),
        (Err(_), Some(name)) => Err(format!(
            "it is local, but TZ={name:?} is not a known zone; add Z or an offset"
        )),
    }
}

/// Reads a rate such as `+300ppm`, `-500ppb`, `5%` or `0`, in parts per million.
pub fn parse_ppm(text: &str) -> Result<f64> {
    let typed = tidy(text).to_ascii_lowercase();
    let units = [("ppm", 1.0), ("ppb", 1e-3), ("%", 1e4), ("", 0.0)];
    let rate = units.into_iter().find_map(|(unit, ppm)| {
        let number = typed.strip_suffix(unit)?.trim_end();
        let number: f64 = number.parse().ok().filter(|_| is_number(number))?;
        (!unit.is_empty() || number == 0.0).then_some(number * ppm)
    });
    rate.ok_or_else(|| {
        Error::InvalidInput(format!(
            "{text:?} is not a rate: write a number and a unit, as in +300ppm, -500ppb or 5%"
        ))
    })
}

/// Takes out what comes along when text is pasted: odd spaces and the typographic minus.
fn tidy(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    words.join(" ").replace('\u{2212}', "-")
}

fn with_leading_zero(text: &str) -> String {
    match text.split_once('.') {
        Some((sign @ ("" | "+" | "-"), rest)) => format!("{sign}0.{rest}"),
        _ => text.into(),
    }
}

fn is_number(text: &str) -> bool {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let digits = digits.replacen('.', "", 1);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// Writes a duration exactly, as in `1h30m`, `-1.08s`, `250ms` or `30d`.
pub fn format_duration(ns: i128) -> String {
    let sign = if ns < 0 { "-" } else { "" };
    let days = (ns / DAY_NS).unsigned_abs();
    let rest_ns = (ns % DAY_NS).unsigned_abs() as u64;
    let (minutes, part_ns) = (rest_ns / 60_000_000_000, rest_ns % 60_000_000_000);
    let mut text = String::from(sign);
    for (count, unit) in [
        (days, "d"),
        ((minutes / 60).into(), "h"),
        ((minutes % 60).into(), "m"),
    ] {
        if count != 0 {
            text += &format!("{count}{unit}");
        }
    }
    let (places, unit) = match ns.unsigned_abs() {
        1..1_000 => (0, "ns"),
        1_000..1_000_000 => (3, "us"),
        1_000_000..1_000_000_000 => (6, "ms"),
        _ => (9, "s"),
    };
    if part_ns != 0 || ns == 0 {
        text += &format!("{}{unit}", decimal(part_ns, places));
    }
    text
}

/// As [`format_duration`], with a `+` if it is positive.
pub fn format_offset(ns: i128) -> String {
    let sign = if ns > 0 { "+" } else { "" };
    format!("{sign}{}", format_duration(ns))
}

/// Writes a rate that is in parts per billion, as in `+300ppm` or `-0.5ppm`.
pub fn format_ppm(ppb: i64) -> String {
    let sign = ["-", "", "+"][(ppb.signum() + 1) as usize];
    format!("{sign}{}ppm", decimal(ppb.unsigned_abs(), 3))
}

fn decimal(scaled: u64, places: u32) -> String {
    let (scale, width) = (10_u64.pow(places), places as usize);
    let text = format!("{}.{:0width$}", scaled / scale, scaled % scale);
    text.trim_end_matches('0').trim_end_matches('.').into()
}

/// Writes a date in RFC 3339, in UTC. A year outside 0 to 9999 gets a sign and six digits or more.
pub fn format_date(ns: i128) -> String {
    let like = Timestamp::from_nanosecond(ns.rem_euclid(CYCLE_NS)).unwrap_or_default();
    let like_year = TimeZone::UTC.to_datetime(like).year();
    let year = i128::from(like_year) + 400 * ns.div_euclid(CYCLE_NS);
    let rest = &like.to_string()[4..];
    match year {
        0..=9999 => format!("{year:04}{rest}"),
        _ => format!("{year:+07}{rest}"),
    }
}
