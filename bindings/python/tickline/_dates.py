"""Date objects, and the loose text that time-machine and freezegun take."""

from __future__ import annotations

from datetime import date, datetime, timedelta, timezone

from ._native import signed_ns

EPOCH = datetime(1970, 1, 1)
_EPOCH_IN_UTC = EPOCH.replace(tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)


def utc_ns(moment: datetime) -> int:
    """Nanoseconds since the epoch. A date with no zone is in UTC."""
    epoch = EPOCH if moment.utcoffset() is None else _EPOCH_IN_UTC
    return signed_ns(datetime.__sub__(moment, epoch))


def local_ns(moment: datetime) -> int:
    """Nanoseconds since the epoch. A date with no zone is in the process's zone."""
    if moment.utcoffset() is not None:
        return utc_ns(moment)
    if 1700 < moment.year < 2240:
        # In these years, a float holds every microsecond.
        return signed_ns(moment.timestamp())
    # Python finds the local offset by looking a day to each side, which the ends of its range
    # cannot bear. No zone changes its offset in those days.
    probe = min(max(moment, datetime(1, 1, 4)), datetime(9999, 12, 28)).replace(microsecond=0)
    return utc_ns(moment) + int(probe.timestamp()) * 10**9 - utc_ns(probe)


def midnight(day: date) -> datetime:
    """The start of `day`, with no zone."""
    return datetime(day.year, day.month, day.day)


def naive_utc(wall_ns: int) -> datetime:
    """The date at `wall_ns`, in UTC and with no zone."""
    return EPOCH + wall_ns // 1000 * _MICROSECOND


def parse(text: str) -> datetime:
    """ISO 8601, or whatever dateutil makes of `text`."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    from dateutil import parser

    try:
        return parser.parse(text)
    except (ValueError, OverflowError) as error:
        example = "2030-01-01T12:00:00Z"
        raise ValueError(f"cannot read {text!r} as a date such as {example}: {error}") from None


def object_ns(given: object) -> int:
    """Nanoseconds since the epoch at a date or a datetime. With no zone, it is local."""
    if isinstance(given, datetime):
        return local_ns(given)
    if isinstance(given, date):
        return local_ns(midnight(given))
    raise TypeError(
        f"{given!r} is not a date: give a datetime, a timestamp, or text such as "
        "'2030-01-01T00:00:00Z'"
    )


def aware_utc(wall_ns: int) -> datetime:
    """The date at `wall_ns`, in UTC."""
    return naive_utc(wall_ns).replace(tzinfo=timezone.utc)
