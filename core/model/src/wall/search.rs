//! Finds when a wall that is moving forward reaches a date.

/// A wall adds up to four terms, each rounded down by itself, so it lies less than this far below
/// a line that truly rises, and may dip from one nanosecond to the next.
pub(super) const ROUNDING_NS: i128 = 4;

/// Bounds the look for an earlier crossing. Only a wall that several faults together slow to
/// under a ten-thousandth of its speed can have one further back.
const LOOK_BACK_NS: i64 = 1 << 16;

/// The first instant of `from_ns..=to_ns` at which `wall_ns`, which has no step there, is at or
/// past `date_ns`.
pub(super) fn first_at_or_past(
    date_ns: i128,
    from_ns: i64,
    to_ns: i64,
    wall_ns: impl Fn(i64) -> i128,
) -> Option<i64> {
    if wall_ns(from_ns) >= date_ns {
        return Some(from_ns);
    }
    let (mut short_ns, mut past_ns) = (from_ns, to_ns);
    if wall_ns(to_ns) >= date_ns {
        while past_ns.abs_diff(short_ns) > 1 {
            let middle_ns = short_ns.midpoint(past_ns);
            if wall_ns(middle_ns) >= date_ns {
                past_ns = middle_ns;
            } else {
                short_ns = middle_ns;
            }
        }
    }
    (from_ns.max(past_ns.saturating_sub(LOOK_BACK_NS))..=past_ns)
        .rev()
        .map(|t_ns| (t_ns, wall_ns(t_ns)))
        .take_while(|&(_, wall_ns)| wall_ns + ROUNDING_NS > date_ns)
        .filter(|&(_, wall_ns)| wall_ns >= date_ns)
        .last()
        .map(|(t_ns, _)| t_ns)
}
