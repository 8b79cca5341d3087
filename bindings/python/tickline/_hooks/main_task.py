"""Whether the main task of a loop that is not tickline's has run, so that its deadlock shows."""

from __future__ import annotations

import math
import sys
import threading
from typing import Any, NoReturn


class _Watch(threading.local):
    future: Any = None
    """What the thread's asyncio loop is run for."""
    mark: object = None


watch = _Watch()


def still_waits() -> bool:
    """True if the main task waits with no deadline, for what it did when this was last asked."""
    before, watch.mark = watch.mark, _mark_in_asyncio() or _mark_in_trio()
    return before is not None and before == watch.mark


def _mark_in_asyncio() -> object:
    if watch.future is None:
        return None
    awaited = getattr(watch.future, "_fut_waiter", watch.future)
    # A sleep is the commonest wait with a deadline, and shows in the innermost coroutine.
    coroutine: Any = getattr(watch.future, "get_coro", lambda: None)()
    while hasattr(getattr(coroutine, "cr_await", None), "cr_code"):
        coroutine = coroutine.cr_await
    is_sleep = getattr(coroutine, "cr_code", None) is sys.modules["asyncio"].sleep.__code__
    return None if is_sleep or awaited is None else [awaited]


def _trio_runner() -> Any:
    context = getattr(sys.modules.get("trio._core._run"), "GLOBAL_RUN_CONTEXT", None)
    return getattr(context, "runner", None)


def trio_main_task() -> Any:
    """The main task of the calling thread's trio run, if it has one."""
    return getattr(_trio_runner(), "main_task", None)


def trio_only_sleeps_on(poller: object) -> bool:
    """Whether `poller` is that of such a run, and watches nothing but trio's own wake-up socket."""
    try:
        runner = _trio_runner()
        manager, wakeup = runner.io_manager, runner.entry_queue.wakeup.wakeup_sock
        return manager._epoll is poller and manager._registered.keys() <= {wakeup.fileno()}
    except AttributeError:
        return False


def _mark_in_trio() -> object:
    task = trio_main_task()
    try:
        has_deadline = task is None or task._cancel_status.effective_deadline() < math.inf
        return None if has_deadline else (id(task), task._schedule_points)
    except AttributeError:
        return None


def raise_in_trio(error: Exception) -> bool:
    """Ends the wait of trio's main task with `error`, which would crash trio's own loop.

    False if there is no such task, or its wait cannot be ended.
    """

    def deliver() -> NoReturn:
        raise error

    task = trio_main_task()
    if getattr(task, "_abort_func", None) is None:
        return False
    task._attempt_abort(deliver)
    return True
