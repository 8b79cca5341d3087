"""A new thread is where its parent is: on the clock, or off it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any

from .._native import (
    Starting,
    adopt_waiting_threads,
    await_process,
    is_off_the_clock,
    name_this_thread,
    real_time,
)

_IS_REAL = "_tickline_is_real"


def start(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """_thread.start_new_thread and _thread.start_joinable_thread"""
    if not args or not callable(function := args[0]):
        return original(*args, **kwargs)
    thread = getattr(function, "__self__", None)
    if is_off_the_clock():
        if isinstance(thread, threading.Thread):
            vars(thread)[_IS_REAL] = True

        def run_in_real_time(*args: Any, **kwargs: Any) -> Any:
            with real_time():
                return function(*args, **kwargs)

        return original(run_in_real_time, *args[1:], **kwargs)

    starting = Starting(thread.name if isinstance(thread, threading.Thread) else repr(function))

    def run(*args: Any, **kwargs: Any) -> Any:
        starting.enter()
        return function(*args, **kwargs)

    try:
        return original(run, *args[1:], **kwargs)
    except BaseException:
        starting.cancel()
        raise


def join(original: Callable[..., None], thread: threading.Thread, timeout: Any, /) -> None:
    """Thread.join. A thread that is off the clock needs real time to end."""
    if not vars(thread).get(_IS_REAL):
        return original(thread, timeout)
    with await_process(0, f"thread {thread.name!r}, which is on real time,", False):
        return original(thread, timeout)


def is_main_thread() -> bool:
    """Whether the caller is the thread that the program began on."""
    return threading.get_ident() == threading.main_thread().ident


def adopt_existing() -> None:
    """Counts the threads that already wait, since the block may hand them work."""
    this = threading.current_thread()
    name_this_thread(this.name)
    if threading.active_count() > 1:
        frames = sys._current_frames()
        others = [
            (thread.native_id, thread.name)
            for thread in threading.enumerate()
            if thread is not this and thread.native_id and thread.ident in frames
            # asyncio watches each child from a thread, whether or not anything awaits it.
            if frames[thread.ident].f_code.co_name != "_do_waitpid"
        ]
        del frames
        adopt_waiting_threads(others)
