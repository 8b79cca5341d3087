"""`virtual`: one block on one virtual clock."""

from __future__ import annotations

import contextlib
from datetime import tzinfo

from . import _decorate, _zones
from ._clocks import VirtualClock
from ._types import Date, Duration


class virtual(_decorate.Reusable):
    """Puts the whole interpreter on a new virtual clock, as a context manager or a decorator.

    at: the date to start at. The default is the real one.
    skip: whether a wait ends at once when every thread waits. Without it, only advances move time.
    tz: the local time zone, in which `at` is read if it has none.
    seed: seeds the timeline, and `random` for the length of the block.
    limit: the most virtual time that may pass, after which LimitError names who waits.
    stall_limit: how long, in real time, something may keep time from moving. The default is 10 s.
    """

    def __init__(
        self,
        at: Date | None = None,
        *,
        skip: bool = True,
        tz: str | tzinfo | None = None,
        seed: int | None = None,
        limit: Duration | None = None,
        stall_limit: Duration | None = None,
    ) -> None:
        if callable(at):
            raise TypeError(f"{at!r} is not a date: to decorate it, write @tickline.virtual()")
        self._at, self._skip, self._seed = at, skip, seed
        self._limit, self._stall_limit = limit, stall_limit
        self._zone = None if tz is None else _zones.setting_for(tz)
        self._open: list[contextlib.ExitStack] = []

    def __enter__(self) -> VirtualClock:
        with contextlib.ExitStack() as undo:
            if self._zone is not None:
                _zones.enter(undo, self._zone)
                undo.callback(_zones.leave, undo)
            seed = 0 if self._seed is None else self._seed
            clock = VirtualClock(
                self._at, seed=seed, limit=self._limit, stall_limit=self._stall_limit
            )
            if self._seed is not None:
                import random

                undo.callback(random.setstate, random.getstate())
                random.seed(self._seed)
            undo.enter_context(clock.install(skip=self._skip))
            self._open.append(undo.pop_all())
        return clock

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._open.pop().close()

    async def __aenter__(self) -> VirtualClock:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        self.__exit__(kind, error, traceback)
