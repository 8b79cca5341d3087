"""`virtual`: one block on one virtual clock."""

from __future__ import annotations

import random
from datetime import tzinfo
from typing import Any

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
        self._open: list[tuple[VirtualClock, object, Any]] = []

    def __enter__(self) -> VirtualClock:
        block, seed = object(), self._seed
        try:
            if self._zone is not None:
                _zones.enter(block, self._zone)
            clock = VirtualClock(
                self._at,
                seed=0 if seed is None else seed,
                limit=self._limit,
                stall_limit=self._stall_limit,
            ).install(skip=self._skip)
        except BaseException:
            _zones.leave(block)
            raise
        self._open.append((clock, block, None if seed is None else random.getstate()))
        if seed is not None:
            random.seed(seed)
        return clock

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        clock, block, random_state = self._open.pop()
        try:
            clock.uninstall()
        finally:
            _zones.leave(block)
            if random_state is not None:
                random.setstate(random_state)

    async def __aenter__(self) -> VirtualClock:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        self.__exit__(kind, error, traceback)
