"""`virtual`: one block on one virtual clock."""

from __future__ import annotations

import random
from typing import Any

from . import _decorate, _zones
from ._clocks import VirtualClock
from ._native import Block


class Surroundings:
    """What a block changes besides the clock: the local zone, and the state of `random`."""

    def __init__(self, zone: str | None) -> None:
        self._random_state: Any = None
        if zone is not None:
            _zones.enter(self, zone)

    def seed(self, seed: int) -> None:
        self._random_state = random.getstate()
        random.seed(seed)

    def restore(self) -> None:
        _zones.leave(self)
        if self._random_state is not None:
            random.setstate(self._random_state)


class virtual(Block, _decorate.Reusable):
    """Puts the whole interpreter on a new virtual clock, as a context manager or a decorator.

    at: the date to start at. The default is the real one.
    skip: whether a wait ends at once when every thread waits. Without it, only advances move time.
    tz: the local time zone, in which `at` is read if it has none.
    seed: seeds the timeline, and `random` for the length of the block.
    limit: the most virtual time that may pass, after which LimitError names who waits.
    stall_limit: how long, in real time, something may keep time from moving. The default is 10 s.
    """

    async def __aenter__(self) -> VirtualClock:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        self.__exit__(kind, error, traceback)
