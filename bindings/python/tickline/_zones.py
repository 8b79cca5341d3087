"""The process's time zone, while blocks that set it are open."""

from __future__ import annotations

import os
import time
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ._errors import UnsupportedError

# The open blocks' settings of TZ, innermost last. Blocks in different tasks end in any order.
settings: dict[object, str] = {}
_outside: str | None = None


def setting_for(zone: str | tzinfo | timedelta) -> str:
    """The value of TZ that gives `zone`."""
    if isinstance(zone, str):
        return _named(zone)
    if isinstance(zone, timezone):
        zone = zone.utcoffset(None)
    if isinstance(zone, timedelta):
        return _fixed(zone)
    # zoneinfo calls a zone's name `key`, and pytz `zone`.
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    if isinstance(name, str):
        return name
    raise TypeError(f"a time zone must be a name, a ZoneInfo or a fixed offset, not {zone!r}")


def _named(name: str) -> str:
    # The C library would take an unknown name for UTC, in silence.
    try:
        return name if name == "UTC" else ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"unknown time zone {name!r}: use a name like 'Europe/Oslo'") from None


def _fixed(offset: timedelta) -> str:
    if not offset:
        return "UTC"
    if abs(offset) >= timedelta(days=1) or offset.microseconds:
        raise ValueError(f"a UTC offset must be whole seconds and under a day, not {offset!r}")
    minutes, seconds = divmod(abs(offset).seconds, 60)
    hours, minutes = divmod(minutes, 60)
    # POSIX counts hours west of Greenwich.
    east, west = "+-" if offset > timedelta() else "-+"
    return f"<{east}{hours:02}{minutes:02}>{west}{hours:02}:{minutes:02}:{seconds:02}"


def enter(block: object, setting: str) -> None:
    """Sets the zone until `block` leaves."""
    global _outside
    if not settings:
        _outside = os.environ.get("TZ")
    _apply(setting if block not in settings or block is _innermost() else settings[_innermost()])
    settings[block] = setting


def leave(block: object) -> None:
    """Ends the setting that `block` made, if it made one."""
    if settings.pop(block, None) is not None:
        _apply(settings[_innermost()] if settings else _outside)


def _innermost() -> object:
    return next(reversed(settings))


def _apply(setting: str | None) -> None:
    if (current := os.environ.get("TZ")) == setting:
        return
    if current is None and setting == "UTC" and time.tzname == ("UTC", "UTC"):
        return
    if not hasattr(time, "tzset"):
        raise UnsupportedError(f"cannot set the time zone to {setting!r}: this system has no tzset")
    if setting is None:
        del os.environ["TZ"]
    else:
        os.environ["TZ"] = setting
    time.tzset()
