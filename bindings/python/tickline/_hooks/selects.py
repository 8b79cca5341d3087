"""`select`, `poll`, `epoll` and `kqueue`: look without waiting, and wait on the clock."""

from __future__ import annotations

import contextlib
import math
import operator
import select
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from .._errors import Error
from .._native import deadline_after, has_children, poll_registrations, valid_seconds, wait_ready
from . import main_task, pipes
from .loops import adopt_running

Found = TypeVar("Found")
# poll and epoll take a C int.
_MOST_MILLISECONDS = 2**31 - 1
_NOTHING_DUE = contextlib.nullcontext()


def _look_until(
    look: Callable[[], Found],
    watches: Callable[[], Iterable[tuple[int, int]]],
    seconds: float | None,
    is_any: Callable[[Any], bool] = bool,
    watched: Callable[[], Iterable[tuple[int, int]]] | None = None,
    is_indoors: bool = False,
) -> Found:
    """`watched` is what `watches` stand for, where that differs. Indoors, no answer is due."""
    deadline_ns = deadline_after(seconds)
    while not is_any(found := look()):
        try:
            has_child = not is_indoors and has_children()
            with pipes.awaiting((watched or watches)()) if has_child else _NOTHING_DUE:
                if not wait_ready(
                    list(watches()), deadline_ns, main_task.still_waits(), is_indoors
                ):
                    break
        except Error as error:
            if not main_task.raise_in_trio(error):
                raise
            break
    return found


def _is_wait(timeout: object, longest: float = math.inf) -> bool:
    """False for a call that returns at once, or that the builtin will refuse."""
    return timeout is None or 0 < (valid_seconds(timeout) or 0) <= longest


def _forever_if_negative(timeout: Any, longest: float) -> Any:
    number = operator.index(timeout) if hasattr(timeout, "__index__") else timeout
    return None if isinstance(number, (int, float)) and -longest <= number < 0 else timeout


def select_lists(original: Callable[..., Any], *args: Any) -> Any:
    """select.select"""
    timeout = args[3] if len(args) == 4 else None
    if len(args) not in (3, 4) or not _is_wait(timeout):
        return original(*args)
    lists = [list(files) for files in args[:3]]

    def watches() -> Iterable[tuple[int, int]]:
        for files, event in zip(
            lists, (select.POLLIN, select.POLLOUT, select.POLLPRI), strict=True
        ):
            yield from ((file if isinstance(file, int) else file.fileno(), event) for file in files)

    return _look_until(lambda: original(*lists, 0), watches, timeout, any)


def poll(original: Callable[..., Any], poller: Any, milliseconds: Any = None, /) -> Any:
    """select.poll().poll"""
    milliseconds = _forever_if_negative(milliseconds, _MOST_MILLISECONDS + 1)
    if not _is_wait(milliseconds, _MOST_MILLISECONDS):
        return original(poller, milliseconds)
    seconds = None if milliseconds is None else float(milliseconds) / 1000
    return _look_until(lambda: original(poller, 0), poll_registrations(poller).items, seconds)


def epoll(
    original: Callable[..., Any], poller: Any, /, timeout: Any = None, maxevents: int = -1
) -> Any:
    """select.epoll.poll"""
    timeout = _forever_if_negative(timeout, (_MOST_MILLISECONDS + 1) / 1000)
    if not _is_wait(timeout, _MOST_MILLISECONDS / 1000):
        return original(poller, timeout, maxevents)
    if adopt_running():
        return original(poller, 0, maxevents)
    descriptor = poller.fileno()
    return _look_until(
        lambda: original(poller, 0, maxevents),
        lambda: [(descriptor, select.POLLIN)],
        timeout,
        watched=lambda: pipes.in_epoll(descriptor),
        is_indoors=main_task.trio_only_sleeps_on(poller),
    )


def kqueue(
    original: Callable[..., Any], queue: Any, changes: Any, most: int, timeout: Any = None, /
) -> Any:
    """select.kqueue.control"""
    if not most or not _is_wait(timeout):
        return original(queue, changes, most, timeout)
    watches = [(queue.fileno(), select.POLLIN)]
    return original(queue, changes, most, 0) or _look_until(
        lambda: original(queue, None, most, 0), lambda: watches, timeout
    )
