"""Makes asyncio's loops tickline's while a clock is installed, and gives them back afterwards.

A loop that has changed its own scheduling is left as it is, and runs on the hooks of `time` and
`select`.
"""

from __future__ import annotations

import asyncio
import contextlib
import heapq
import math
import os
import signal
import sys
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

from .._errors import UnsupportedError
from .._native import Engine, Handle, is_on_a_clock
from . import main_task

_LENT = ("time", "call_soon", "call_later", "call_at", "create_future", "get_debug", "_run_once")
_LONGEST_SELECT = 86_400
_ENGINE = "_tickline_engine"
_adopted: weakref.WeakSet[Any] = weakref.WeakSet()


def engine_of(loop: object) -> Engine | None:
    """What runs `loop`, if it is tickline's."""
    return getattr(loop, "__dict__", {}).get(_ENGINE)


def _is_stock(loop: Any) -> bool:
    if not isinstance(loop, asyncio.SelectorEventLoop) or loop.is_closed():
        return False
    methods = (getattr(getattr(loop, name), "__func__", None) for name in _LENT)
    return hasattr(getattr(loop, "_selector", None), "fileno") and all(
        getattr(method, "__module__", None) == "asyncio.base_events" for method in methods
    )


def _adopt(loop: Any) -> Engine | None:
    engine = engine_of(loop)
    if engine is not None and not engine.is_current():
        _give_back(loop)
        engine = None
    if engine is not None or not is_on_a_clock() or not _is_stock(loop):
        return engine
    engine = Engine(loop)
    for handle in sorted(loop._scheduled):
        handle._scheduled = False
        if not handle.cancelled():
            engine.take_over(handle, handle.when())
    loop._scheduled.clear()
    loop._timer_cancelled_count = 0

    def close() -> None:
        if not loop.is_running():
            _give_back(loop)
        stock_close()

    stock_close = loop.close
    vars(loop).update({name: getattr(engine, name) for name in _LENT})
    vars(loop).update({_ENGINE: engine, "close": close})
    _adopted.add(loop)
    return engine


def _give_back(loop: Any) -> None:
    engine = vars(loop).pop(_ENGINE, None)
    if engine is None:
        return
    _adopted.discard(loop)
    for name in (*_LENT, "close"):
        vars(loop).pop(name, None)
    for handle in engine.stop():
        if handle.cancelled():
            continue
        stock = handle
        if type(handle) is Handle:
            stock = asyncio.TimerHandle(handle._when, handle._run, (), loop)
            handle._move_to(stock)
        stock._scheduled = True
        heapq.heappush(loop._scheduled, stock)


def rehome(loop: Any) -> bool:
    """Puts the calling thread's loop on whatever is installed now. True if that is a clock."""
    engine = _adopt(loop)
    if engine is not None:
        engine.run_here(asyncio.current_task(loop) if loop.is_running() else None)
    return engine is not None


def follow_clock() -> None:
    """Moves loops after the installed clock has changed. One in another thread moves itself."""
    if _adopted:
        for loop in [loop for loop in _adopted if not loop.is_running()]:
            _give_back(loop)
    if (running := asyncio._get_running_loop()) is not None:
        rehome(running)


def adopt_running() -> bool:
    """For a loop from before the block, at its next wait. True if it has just become ours."""
    loop = asyncio._get_running_loop()
    if loop is None or engine_of(loop) is not None:
        return False
    if isinstance(loop, asyncio.BaseEventLoop):
        # Past 194 days a float cannot add a nanosecond, and the loop would never find a timer due.
        step = 2 * math.ulp(loop.time() + _LONGEST_SELECT)
        vars(loop)["_clock_resolution"] = max(vars(loop)["_clock_resolution"], step)
    return rehome(loop)


def refuse_if_foreign(loop: object) -> None:
    """A loop written in C keeps its own time, which only the preload can reach."""
    if loop is None or isinstance(loop, asyncio.BaseEventLoop) or is_preloaded():
        return
    if any(kind.__module__.partition(".")[0] in ("uvloop", "rloop") for kind in type(loop).__mro__):
        raise UnsupportedError(
            f"{type(loop).__module__}.{type(loop).__name__} cannot be put on the clock: its timers "
            "are not Python's\nhelp: use asyncio's own loop, or spawn the program on a timeline"
        )


def refuse_gevent() -> None:
    """Its loop is written in C too, and has every wait once it has patched the library."""
    monkey = sys.modules.get("gevent.monkey")
    if monkey and monkey.is_anything_patched() and not is_preloaded():
        raise UnsupportedError(
            "a program that gevent has patched cannot be put on the clock: its timers are not "
            "Python's\nhelp: use travel for dates alone, or spawn the program on a timeline"
        )


def is_preloaded() -> bool:
    """Whether this process's C library is on a timeline, and with it any child's."""
    return "libtickline_preload" in os.environ.get("LD_PRELOAD", "")


def set_running_loop(original: Callable[[Any], None], loop: Any, /) -> None:
    """_asyncio._set_running_loop"""
    try:
        refuse_if_foreign(loop)
    except UnsupportedError:
        # It has taken the signals already, and will not get to giving them back.
        with contextlib.suppress(ValueError):
            signal.set_wakeup_fd(-1)
        raise
    original(loop)
    main_task.watch.future = main_task.watch.mark = None
    if loop is None:
        return
    if (engine := _adopt(loop)) is not None:
        engine.run_here(_future_being_run())
    else:
        main_task.watch.future = _future_being_run()


def _future_being_run() -> Any:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code is asyncio.BaseEventLoop.run_until_complete.__code__:
            return frame.f_locals["future"]
        frame = frame.f_back
    return None


def call_at(original: Callable[..., Any], loop: Any, /, *args: Any, **kwargs: Any) -> Any:
    """BaseEventLoop.call_at, for a timer that is armed before its loop runs."""
    engine = _adopt(loop)
    return original(loop, *args, **kwargs) if engine is None else engine.call_at(*args, **kwargs)


def report_failure(loop: Any, handle: Handle, callback: object, error: BaseException) -> None:
    """Passes a callback's exception to its loop, as asyncio's own handles do."""
    message = f"Exception in callback {getattr(callback, '__qualname__', callback)}"
    loop.call_exception_handler({"message": message, "exception": error, "handle": handle})


def describe(handle: Handle) -> str:
    """A handle's repr."""
    kind = "Handle" if handle._when is None else f"TimerHandle when={handle._when}"
    return f"<{kind} {'cancelled' if handle.cancelled() else repr(handle._callback)}>"
