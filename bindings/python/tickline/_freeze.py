"""`freeze_time`: moves the date alone, and is called like freezegun's."""

from __future__ import annotations

import functools
import inspect
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, timedelta
from types import FrameType
from typing import Any, TypeAlias, TypeVar

from . import _dates, _decorate, _zones
from ._errors import StateError
from ._native import Trip, signed_ns

_Moment: TypeAlias = str | datetime | date | timedelta | None
Freezable: TypeAlias = _Moment | Callable[[], _Moment] | Iterator[_Moment]
_Decorated = TypeVar("_Decorated", bound=Callable[..., Any])

# An ignored module sees the real date through this many calls, as in freezegun.
_CALLERS_INSPECTED = 5
_always_ignored: list[str] = []


def configure(
    default_ignore_list: Iterable[str] | None = None,
    extend_ignore_list: Iterable[str] | None = None,
) -> None:
    """Replaces or extends the modules that every `freeze_time` leaves on the real date."""
    if default_ignore_list is not None:
        _always_ignored[:] = default_ignore_list
    _always_ignored.extend(extend_ignore_list or ())


def _wall_ns(moment: Freezable) -> int:
    if isinstance(moment, str):
        moment = _dates.parse(moment)
    if isinstance(moment, datetime):
        return _dates.utc_ns(moment)
    if isinstance(moment, date):
        return _dates.utc_ns(_dates.midnight(moment))
    if moment is None or isinstance(moment, timedelta):
        # tickline: allow, since this is relative to the date that the caller sees
        return time.time_ns() + signed_ns(moment or 0)
    if isinstance(moment, Iterator):
        return _wall_ns(next(moment))
    if callable(moment):
        return _wall_ns(moment())
    raise TypeError(f"cannot freeze time at {moment!r}: give a date, a timedelta or text")


def _is_called_from(modules: tuple[str, ...]) -> bool:
    frame: FrameType | None = sys._getframe().f_back
    for _ in range(_CALLERS_INSPECTED):
        if frame is None:
            break
        name = f"{frame.f_globals.get('__name__')}."
        if name.startswith(modules):
            return True
        frame = frame.f_back
    return False


class FrozenTime(Trip):
    """Reads and moves the date while a `freeze_time` block is open. Its dates are naive UTC."""

    __slots__ = ()

    def __call__(self) -> datetime:
        return _dates.naive_utc(self.time_ns())

    @property
    def time_to_freeze(self) -> datetime:
        """The date, without taking an automatic step."""
        return _dates.naive_utc(self._peek_ns())

    @time_to_freeze.setter
    def time_to_freeze(self, moment: datetime) -> None:
        self.move_to(moment)

    def tick(self, delta: timedelta | float | None = None) -> datetime:
        """Moves the date by `delta`: by default one automatic step, or else one second."""
        self._shift((self._step_ns or 10**9) if delta is None else signed_ns(delta))
        return self.time_to_freeze

    def move_to(self, target_datetime: Freezable) -> None:
        """Goes to `target_datetime`."""
        self._set(_wall_ns(target_datetime), None)

    def update_step_width(self, step_width: float) -> None:
        """Changes `auto_tick_seconds`."""
        self._step_ns = signed_ns(step_width)


class freeze_time(_decorate.Reusable):
    """Stops the date, as a context manager, a decorator, or from `start` to `stop`.

    A date with no zone is in UTC, and the local zone becomes `tz_offset` hours east of UTC.
    Sleeps and timeouts are left alone, so `real_asyncio` changes nothing.
    """

    def __init__(
        self,
        time_to_freeze: Freezable = None,
        tz_offset: float | timedelta = 0,
        ignore: Iterable[str] | None = None,
        tick: bool = False,
        as_arg: bool = False,
        as_kwarg: str = "",
        auto_tick_seconds: float = 0,
        real_asyncio: bool = False,
    ) -> None:
        if as_arg and as_kwarg:
            raise TypeError("give as_arg or as_kwarg, not both")
        if not isinstance(tz_offset, (timedelta, int, float)):
            raise TypeError(f"tz_offset must be hours or a timedelta, not {tz_offset!r}")
        offset = tz_offset if isinstance(tz_offset, timedelta) else timedelta(hours=tz_offset)
        self._zone = _zones.setting_for(offset)
        self._wall_ns = _wall_ns(time_to_freeze)
        self._step_ns = signed_ns(auto_tick_seconds)
        self._ticks = tick and not self._step_ns
        self._ignored = [ignore] if isinstance(ignore, str) else list(ignore or ())
        self._as_arg, self._as_kwarg = as_arg, as_kwarg
        self._open: list[FrozenTime] = []

    def start(self) -> FrozenTime:
        """Stops the date until `stop`."""
        frozen = FrozenTime(self._wall_ns, self._ticks)
        frozen._step_ns = self._step_ns
        if self._ticks:
            # Unlike `travel`, it runs from the start and not from the first reading.
            frozen.time_ns()
        ignored = tuple(f"{name.rstrip('.')}." for name in self._ignored + _always_ignored)
        frozen._begin(functools.partial(_is_called_from, ignored) if ignored else None)
        self._open.append(frozen)
        try:
            _zones.enter(frozen, self._zone)
        except BaseException:
            self.stop()
            raise
        return frozen

    def stop(self) -> None:
        """Undoes the latest `start`."""
        frozen = self._innermost()
        self._open.pop()
        frozen._end()
        _zones.leave(frozen)

    def move_to(self, target_datetime: Freezable) -> None:
        """Goes to `target_datetime`."""
        self._innermost().move_to(target_datetime)

    def tick(self, delta: timedelta | float | None = None) -> datetime:
        """Moves the date by `delta`."""
        return self._innermost().tick(delta)

    __enter__ = start

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.stop()

    decorate_class = decorate_callable = decorate_coroutine = _decorate.Reusable.__call__

    def _innermost(self) -> FrozenTime:
        if not self._open:
            raise StateError("this freeze_time has not been started")
        return self._open[-1]

    def _around_function(self, function: _Decorated) -> _Decorated:
        def invoke(
            function: Callable[..., Any],
            frozen: FrozenTime,
            args: tuple[Any, ...],
            kwargs: dict[str, Any],
        ) -> Any:
            if self._as_arg:
                args = (frozen, *args)
            if self._as_kwarg:
                kwargs[self._as_kwarg] = frozen
            return function(*args, **kwargs)

        wrapper = _decorate.around_function(self._fresh, function, invoke)
        if self._as_arg or self._as_kwarg:
            # pytest would look for a fixture with the name of the parameter that we fill.
            signature = inspect.signature(function)
            parameters = list(signature.parameters.values())
            if (
                self._as_arg
                and parameters
                and parameters[0].kind < inspect.Parameter.VAR_POSITIONAL
            ):
                del parameters[0]
            left = [parameter for parameter in parameters if parameter.name != self._as_kwarg]
            wrapper.__signature__ = signature.replace(parameters=left)  # type: ignore[attr-defined]
        return wrapper
