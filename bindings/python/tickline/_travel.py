"""`travel`: moves the date alone, and is called like time-machine's."""

from __future__ import annotations

import enum
import time
from collections.abc import Callable, Generator
from datetime import date, datetime, timedelta, timezone
from typing import TypeAlias
from zoneinfo import ZoneInfo

import tickline

from . import _dates, _decorate, _zones
from ._errors import NaiveDateError
from ._native import Journey, Trip, signed_ns

_Place: TypeAlias = int | float | datetime | timedelta | date | str | None
Destination: TypeAlias = _Place | Callable[[], _Place] | Generator[_Place, None, None]


class NaiveMode(enum.Enum):
    """How `travel` reads a date with no zone. Set it as `tickline.naive_mode`."""

    MIXED = 1
    """Objects are in UTC, and text is local."""
    UTC = 2
    LOCAL = 3
    ERROR = 4


def resolve(destination: Destination) -> tuple[int, str | None]:
    """The wall at `destination`, and the setting of TZ if it names a zone."""
    if isinstance(destination, (int, float)):
        return signed_ns(destination), None
    if isinstance(destination, datetime):
        zone = destination.tzinfo
        if zone is timezone.utc:
            return _dates.utc_ns(destination), "UTC"
        setting = zone.key if isinstance(zone, ZoneInfo) else None
        return _wall_ns(destination, NaiveMode.UTC, destination), setting
    if isinstance(destination, str):
        return _wall_ns(_dates.parse(destination), NaiveMode.LOCAL, destination), None
    if isinstance(destination, date):
        return _wall_ns(_dates.midnight(destination), NaiveMode.UTC, destination), None
    if destination is None or isinstance(destination, timedelta):
        # tickline: allow, since this is relative to the date that the caller sees
        return time.time_ns() + signed_ns(destination or 0), None
    if isinstance(destination, Generator):
        return resolve(next(destination))
    if callable(destination):
        return resolve(destination())
    raise TypeError(f"cannot travel to {destination!r}: give a date, a timestamp or text")


def _wall_ns(moment: datetime, when_mixed: NaiveMode, given: object) -> int:
    mode = when_mixed if tickline.naive_mode is NaiveMode.MIXED else tickline.naive_mode
    if mode is NaiveMode.ERROR and moment.utcoffset() is None:
        raise NaiveDateError(f"{given!r} has no time zone, and tickline.naive_mode is ERROR")
    return _dates.local_ns(moment) if mode is NaiveMode.LOCAL else _dates.utc_ns(moment)


class Traveller(Trip):
    """Moves the date while a `travel` block is open."""

    __slots__ = ()

    def move_to(self, destination: Destination, tick: bool | None = None) -> None:
        """Goes to `destination`. `tick` starts or stops the date running."""
        wall_ns, zone = resolve(destination)
        self._set(wall_ns, tick)
        if zone is None:
            _zones.leave(self)
        elif self._is_open():
            _zones.enter(self, zone)

    def shift(self, delta: timedelta | float) -> None:
        """Moves the date by `delta`, forward or back."""
        self._shift(signed_ns(delta))


class travel(Journey, _decorate.Reusable):
    """Puts the date at `destination`, as a context manager, a decorator, or from `start` to `stop`.

    With `tick`, the date runs on from its first reading. Sleeps and timeouts are left alone.
    """

    async def __aenter__(self) -> Traveller:
        return self.start()

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        self.stop()

    def _around_plain_class(self, cls: type) -> None:
        raise TypeError(f"cannot decorate {cls!r}: it is not a unittest.TestCase")
