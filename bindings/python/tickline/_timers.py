"""Callback timers and intervals."""

from __future__ import annotations

import contextvars
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._native import next_tick_ns, span_ns
from ._types import Duration

if TYPE_CHECKING:
    from ._clocks import Clock


def period_ns(period: Duration) -> int:
    """`period`, which must be above zero."""
    if (length_ns := span_ns(period)) == 0:
        raise ValueError(f"a period must be above zero, not {period!r}")
    return length_ns


class Timer:
    """A callback that a clock will run."""

    __slots__ = (
        "__weakref__",
        "_args",
        "_callback",
        "_clock",
        "_context",
        "_id",
        "_repeats",
        "deadline_ns",
    )

    deadline_ns: int | None
    """The planned time of its latest firing, or None before the first."""

    def __init__(
        self,
        clock: Clock,
        arm: Callable[[int, weakref.ref[Timer]], int],
        time_ns: int,
        callback: Callable[..., object],
        args: tuple[Any, ...],
        repeats: bool = False,
    ) -> None:
        if not callable(callback):
            raise TypeError(f"a timer's callback must be callable, not {callback!r}")
        self.deadline_ns = None
        self._clock, self._repeats = clock, repeats
        self._context, self._callback, self._args = contextvars.copy_context(), callback, args
        clock._timers.add(self)
        try:
            self._id = arm(time_ns, weakref.ref(self))
        except BaseException:
            clock._timers.discard(self)
            raise
        clock._expect_callback()

    def cancel(self) -> bool:
        """Stops it, and says whether it was still pending. Harmless when late or repeated."""
        self._clock._timers.discard(self)
        return self._clock._core.cancel(self._id)

    def _fire(self, deadline_ns: int) -> None:
        self.deadline_ns = deadline_ns
        if not self._repeats:
            self._clock._timers.discard(self)
        self._context.run(self._callback, *self._args)


class Interval:
    """Ticks at its start plus each whole period, for `for`, `async for`, or one at a time.

    Each tick gives its planned time in nanoseconds. A consumer that falls behind gets the first
    one that it missed, then the next one still in the future. Abandoning a wait loses no tick.
    """

    def __init__(self, clock: Clock, period: Duration) -> None:
        self._clock, self._period_ns = clock, period_ns(period)
        self._next_ns = clock.now_ns() + self._period_ns

    def tick(self) -> int:
        """Blocks until the next tick."""
        self._clock.sleep_until(ns=self._next_ns)
        return self._take()

    async def tick_async(self) -> int:
        """Waits for the next tick."""
        await self._clock.sleep_until_async(ns=self._next_ns)
        return self._take()

    def _take(self) -> int:
        planned_ns = self._next_ns
        next_ns = next_tick_ns(planned_ns, self._period_ns, self._clock.now_ns())
        # Past the end of time, the next wait is refused.
        self._next_ns = 2**63 if next_ns is None else next_ns
        return planned_ns

    def __iter__(self) -> Interval:
        return self

    def __aiter__(self) -> Interval:
        return self

    __next__ = tick
    __anext__ = tick_async
