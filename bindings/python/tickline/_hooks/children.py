"""Waits for other processes, which need real time unless they are on the timeline."""

from __future__ import annotations

import contextlib
import multiprocessing.process
import os
import select
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from .._native import (
    LONGEST_POLL,
    Claim,
    await_process,
    await_start,
    deadline_after,
    real_time,
    wait_ready,
    watch_process,
)
from . import pipes
from .loops import is_preloaded
from .threads import is_main_thread

Method = Callable[..., Any]

# For each child that was last seen running: when that was, and the claim on its end.
_polls: dict[int, tuple[float, Claim | None]] = {}


def _awaiting(pid: int | None) -> AbstractContextManager[object]:
    if is_preloaded():
        return contextlib.nullcontext()
    return await_process(pid or 0, f"child process {pid}" if pid else "a child process", False)


def start(original: Method, child: Any, /, *args: Any) -> None:
    """Popen._execute_child"""
    original(child, *args)
    if not is_preloaded():
        await_start(child.pid)


def wait(original: Method, child: Any, /, timeout: float | None) -> Any:
    """Popen._wait. With a timeout it would poll, which needs time to move."""
    with _awaiting(child.pid):
        if child.returncode is not None:
            return child.returncode
        if (ending := watch_process(child.pid)) is None:
            return original(child, timeout)
        try:
            has_ended = wait_ready([(ending, select.POLLIN)], deadline_after(timeout))
        finally:
            os.close(ending)
        if not has_ended and timeout is not None:
            raise subprocess.TimeoutExpired(child.args, timeout)
        return original(child, None)


def _is_housekeeping() -> bool:
    """The library looks over all its children now and then, and waits for none of them."""
    frame: Any = sys._getframe(2)
    while frame and str(frame.f_globals.get("__name__")).startswith(
        ("multiprocessing.", "subprocess")
    ):
        if frame.f_code.co_name in ("_cleanup", "_join_exited_workers"):
            return True
        frame = frame.f_back
    return False


def poll(original: Method, pid: int, options: int, /) -> Any:
    """os.waitpid. Asking after a child again and again is a wait for it, up to the stall limit."""
    answer = original(pid, options)
    if answer[0]:
        _polls.pop(pid, None)
        pipes.forget(answer[0])
    elif not is_preloaded() and not _is_housekeeping():
        now = time.monotonic()
        last, claim = _polls.get(pid, (now, None))
        if claim is None and 0 < now - last <= LONGEST_POLL:
            claim = await_process(max(pid, 0), f"child process {pid}", True)
        _polls[pid] = now, claim
    return answer


def forget_all() -> None:
    """For when the clock changes."""
    _polls.clear()


def communicate(original: Method, child: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Popen._communicate"""
    with _awaiting(child.pid):
        return original(child, *args, **kwargs)


async def wait_async(original: Method, child: Any, /, *args: Any, **kwargs: Any) -> Any:
    """asyncio's Process.wait and Process.communicate"""
    with _awaiting(child.pid):
        return await original(child, *args, **kwargs)


def watch_async(original: Method, /, *args: Any) -> Any:
    """asyncio watches each child from a thread, whether or not anything awaits it."""
    with real_time():
        return original(*args)


def await_other_processes(timeout: float | None) -> Claim | None:
    """For a wait on what `multiprocessing` shares between processes, if there are any.

    An idle pool's threads wait on those too, but with no timeout.
    """
    has_others = multiprocessing.parent_process() or vars(multiprocessing.process)["_children"]
    if has_others and (timeout or (timeout is None and is_main_thread())) and not is_preloaded():
        return await_process(0, "another process", False)
    return None


def wait_for_connections(original: Method, objects: Any, timeout: float | None, /) -> Any:
    """multiprocessing.connection.wait"""
    with await_other_processes(timeout) or contextlib.nullcontext():
        return original(objects, timeout)


def receive(original: Method, /, *args: Any) -> Any:
    """Connection._recv_bytes"""
    with await_other_processes(None) or contextlib.nullcontext():
        return original(*args)


def wait_for_pool(original: Method, /, *args: Any, **kwargs: Any) -> Any:
    """A wait for one of a multiprocessing pool's results."""
    is_threaded = type(getattr(args[0], "_pool", None)).__name__ == "ThreadPool"
    with contextlib.nullcontext() if is_threaded else _awaiting(None):
        return original(*args, **kwargs)


def submit(original: Method, /, *args: Any, **kwargs: Any) -> Any:
    """ProcessPoolExecutor.submit"""
    with contextlib.ExitStack() as stack:
        stack.enter_context(_awaiting(None))
        future = original(*args, **kwargs)
        awaiting = stack.pop_all()
    future.add_done_callback(lambda _: awaiting.close())
    return future
