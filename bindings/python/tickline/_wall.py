"""The date that a host reads: faults on it, and waits for it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from . import _dates, _native
from ._timers import Timer
from ._types import Date, Duration

if TYPE_CHECKING:
    from ._clocks import Clock

_Range: TypeAlias = tuple[Duration, Duration]
Choices: TypeAlias = str | _Range | Sequence[tuple[Duration, Duration, int]]


def given_ns(date: Date | None, ns: int | None) -> int:
    """The time that was given as either a date or exact nanoseconds."""
    if date is not None and ns is None:
        return _native.date_ns(date)
    if date is None and isinstance(ns, int):
        return ns
    raise TypeError(f"give either a date or whole nanoseconds as ns=, not {date!r} and ns={ns!r}")


class Wall:
    """One host's date, or the date common to all hosts. A fault never moves now or a timer on it.

    `slew` spreads a change evenly over that long. `undo_after` undoes the fault that long after
    it. A fault that is refused raises ValueError and changes nothing.
    """

    def __init__(self, clock: Clock, core: _native.Wall) -> None:
        self._clock, self._core = clock, core

    def now_ns(self) -> int:
        """The date, in nanoseconds since the epoch."""
        return self._core.now_ns()

    def now(self) -> datetime:
        """The date, in UTC."""
        return _dates.aware_utc(self.now_ns())

    def jump(
        self, by: Duration, *, slew: Duration | None = None, undo_after: Duration | None = None
    ) -> None:
        """Moves the date by `by`, forward or back."""
        self._core.jump(by, slew, undo_after)

    def set(
        self, to: Date, *, slew: Duration | None = None, undo_after: Duration | None = None
    ) -> None:
        """Moves the date to `to`."""
        self._core.set(to, slew, undo_after)

    def drift(self, rate: float | str, *, undo_after: Duration | None = None) -> None:
        """Gains or loses at `rate`: parts per million, or text such as "+300ppm". 0 ends it."""
        if not isinstance(rate, (int, float, str)):
            raise TypeError(f"{rate!r} is not a rate: give parts per million, or text like '5%'")
        self._core.drift(rate, undo_after)

    def jitter(
        self,
        choices: Choices | None,
        *,
        every: Duration | None = None,
        seed: int | None = None,
        undo_after: Duration | None = None,
    ) -> None:
        """Adds an offset that is drawn now and again `every` period. None or "off" removes it.

        `choices` is a range `(low, high)`, up to four of `(low, high, weight)`, or text such as
        "-80ms:80ms" and "0[9],2s[1]".
        """
        if choices is None or isinstance(choices, str):
            return self._core.jitter(choices, every, seed, undo_after)
        given: Any = choices
        try:
            rows = given if isinstance(given[0], (tuple, list)) else [(*given, 1)]
            rows = [(low, high, weight) for low, high, weight in rows]
        except (LookupError, TypeError, ValueError):
            raise TypeError(f"{choices!r} is not a jitter: give a range (low, high)") from None
        exact = [(_native.signed_ns(low), _native.signed_ns(high), w) for low, high, w in rows]
        return self._core.jitter(exact, every, seed, undo_after)

    def leap(self, kind: Literal["insert", "delete", "off"]) -> None:
        """Announces a leap second for the next UTC midnight. Only the common wall takes one."""
        self._core.leap(kind)

    def reset(self) -> None:
        """Clears this host's faults or, on the common wall, every fault of every host."""
        self._core.reset()

    def apply(self, fault: str) -> None:
        """Applies a fault as the command line takes it, such as "jump +6s --slew 20s"."""
        self._core.apply_text(fault)

    def sleep_until(self, date: Date | None = None, *, ns: int | None = None) -> None:
        """Blocks until this wall reaches `date`, whether by time, step or drift."""
        self._core.sleep_until(given_ns(date, ns))

    async def sleep_until_async(self, date: Date | None = None, *, ns: int | None = None) -> None:
        """Waits until this wall reaches `date`, whether by time, step or drift."""
        from . import _tasks

        if (wall_ns := given_ns(date, ns)) > self.now_ns():
            await _tasks.sleep(
                self._clock._core, lambda box, key: box.arm_for_date(self._core, wall_ns, key)
            )

    def call_at(self, date: Date, callback: Callable[..., object], *args: Any) -> Timer:
        """Runs `callback(*args)` when this wall reaches `date`."""
        wall_ns = _native.date_ns(date)
        return Timer(self._clock, self._core.arm, wall_ns, callback, args)
