"""Says who waits and where, and raises the clock's notices in the thread that installed it."""

from __future__ import annotations

import asyncio
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any

from . import _runner
from ._errors import LimitError, StalledError
from ._hooks.loops import engine_of
from ._hooks.main_task import trio_main_task
from ._native import installed_clock

_MOST_NAMED = 20
_LIBRARIES = sys.stdlib_module_names | {"anyio", "tornado", "trio"}


def past_limit(message: str, _has_deadline: bool) -> None:
    """The next timer is past the block's limit."""
    raise LimitError(_with_waiters(message))


def unattended(message: str, _has_deadline: bool) -> None:
    """Everything waits, and nobody advances. On a shared clock, another process still may."""
    if (clock := installed_clock()) and clock._is_shared():
        return _say(message)
    raise StalledError(_with_waiters(message) + "\nhelp: call advance, or pass skip=True")


def main_task_waits(message: str, has_deadline: bool) -> None:
    """Skipping goes on and on without waking the main task."""
    if not _runner.is_testing or has_deadline or _main_task_has_a_timer():
        return _say(message)
    raise StalledError(
        _with_waiters(message) + "\nhelp: if it only needs longer, raise stall_limit"
    )


def _say(message: str) -> None:
    print(f"tickline: {_with_waiters(message)}", file=sys.stderr)


def _main_task_has_a_timer() -> bool:
    engine = engine_of(asyncio._get_running_loop())
    if engine is None:
        return False
    awaited = engine.main_awaits()
    return any(arg is awaited for handle in engine.pending() for arg in handle._args or ())


def _with_waiters(message: str) -> str:
    frames = sys._current_frames()
    lines = [
        f"thread {thread.name!r} {_where(_callers(frames[thread.ident]))}"
        for thread in threading.enumerate()
        if thread.ident in frames
    ]
    if (loop := asyncio._get_running_loop()) is not None:
        for task in sorted(asyncio.all_tasks(loop), key=lambda task: task.get_name()):
            awaits = reversed(list(_awaits(task.get_coro())))
            lines.append(f"task {task.get_name()!r} {_where(awaits)}")
    if (task := trio_main_task()) is not None:
        lines.append(f"trio's main task {_where(reversed(list(_awaits(task.coro))))}")
    if len(lines) > _MOST_NAMED:
        lines[_MOST_NAMED:] = [f"and {len(lines) - _MOST_NAMED} more"]
    return "\n  ".join([message, *lines])


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _awaits(coroutine: Any) -> Iterator[FrameType]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await


def _where(innermost_first: Iterable[FrameType]) -> str:
    """The innermost place in the program's own code, or failing that in any but ours."""
    frames = [frame for frame in innermost_first if _package(frame) != "tickline"]
    own = [frame for frame in frames if _package(frame) not in _LIBRARIES]
    for frame in own or frames:
        place = f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
        return f"waits at {place} in {frame.f_code.co_name}"
    return "waits"


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
