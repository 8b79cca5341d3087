"""Sleeps and advances for a task on an asyncio loop, whether or not the clock is installed."""

from __future__ import annotations

import asyncio
import itertools
import weakref
from collections.abc import Callable
from typing import Any

from ._errors import Error, UnsupportedError
from ._native import MOST_TURNS_TO_SETTLE, Advance, Mailbox, Scheduler


def running_loop() -> asyncio.AbstractEventLoop:
    """The calling task's loop."""
    loop = asyncio._get_running_loop()
    if loop is None:
        raise UnsupportedError(
            "a clock's async methods need a running asyncio loop\n"
            "help: under another library, install the clock and use that library's own sleep"
        )
    return loop


class _Sleepers:
    """One loop's sleeping tasks. The loop watches the mailbox only while there are some."""

    def __init__(self) -> None:
        self.mailbox = Mailbox()
        self.keys = itertools.count()
        self.futures: dict[int, asyncio.Future[None]] = {}


# By loop and clock. Each lock lives only while tasks hold it or wait for it.
_advancers: weakref.WeakValueDictionary[tuple[int, int], asyncio.Lock]
_advancers = weakref.WeakValueDictionary()


async def sleep(core: Scheduler, arm: Callable[[Mailbox, int], int]) -> None:
    """Waits for the timer that `arm` makes, given a mailbox and a key."""
    loop = running_loop()
    # Kept on the loop, so that it lives exactly as long, and keeps the loop's sleepers alive.
    sleepers = vars(loop).get("_tickline_sleepers")
    if sleepers is None:
        sleepers = vars(loop)["_tickline_sleepers"] = _Sleepers()
    key, future = next(sleepers.keys), loop.create_future()
    timer = arm(sleepers.mailbox, key)
    try:
        if not sleepers.futures:
            loop.add_reader(sleepers.mailbox.fileno(), _deliver, sleepers)
        sleepers.futures[key] = future
        await future
    finally:
        was_pending = core.cancel(timer)
        sleepers.futures.pop(key, None)
        if not sleepers.futures and not loop.is_closed():
            loop.remove_reader(sleepers.mailbox.fileno())
    if was_pending:
        # It was woken because the timeline is lost, which this raises.
        core.dispatch()


def _deliver(sleepers: _Sleepers) -> None:
    for key in sleepers.mailbox.take():
        future = sleepers.futures.get(key)
        if future is not None and not future.done():
            future.set_result(None)


def dispatch_on_running_loop(core: Scheduler, keep_alive: object) -> None:
    """Has the calling thread's loop, if it has one, run the clock's callbacks as they come due."""
    loop = asyncio._get_running_loop()
    if loop is None:
        return

    def dispatch(_clock: object) -> None:
        try:
            core.dispatch()
        except Error:
            loop.remove_reader(descriptor)
            raise

    descriptor = core.fd()
    loop.add_reader(descriptor, dispatch, keep_alive)


async def _settle(ready: Any) -> bool:
    """Turns the loop until a whole turn has had nothing for any other task."""
    for _ in range(MOST_TURNS_TO_SETTLE):
        was_alone = not ready
        # tickline: allow, since it only yields
        await asyncio.sleep(0)
        if was_alone and not ready:
            return True
    return False


async def advance(
    core: Scheduler,
    begin: Callable[[], Advance | None],
    holds: Callable[[], bool] = lambda: False,
) -> None:
    """Steps what `begin` makes to its end, or until `holds`. One loop's advances queue."""
    loop = running_loop()
    if not isinstance(loop, asyncio.SelectorEventLoop):
        raise UnsupportedError(f"cannot advance from {loop!r}: it does not say when it is idle")
    insides: Any = loop
    selector = insides._selector
    descriptor = selector.fileno() if hasattr(selector, "fileno") else -1
    async with _advancers.setdefault((id(loop), id(core)), asyncio.Lock()):
        if (steps := begin()) is None:
            return
        try:
            is_idle = True
            while (step := steps.step(is_idle, descriptor, len(selector.get_map()) > 1)) != "done":
                if step == "check" and holds():
                    return
                is_idle = await _settle(insides._ready)
        finally:
            steps.close()


async def let_others_run() -> None:
    """For a sleep that is due at once, so that a loop of them starves nobody."""
    running_loop()
    # tickline: allow, since it only yields
    await asyncio.sleep(0)
