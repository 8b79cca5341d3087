"""The standard library's Python functions that are replaced while a clock is installed."""

from __future__ import annotations

import asyncio
import functools
import inspect
import multiprocessing.connection
import multiprocessing.pool
import subprocess
from asyncio import base_subprocess, unix_events
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from . import children, loops

_Hook = Callable[..., Any]
_unix = vars(unix_events)
# Python 3.14 renamed it.
_ChildWatcher = _unix.get("ThreadedChildWatcher") or _unix["_ThreadedChildWatcher"]

_HOOKS: list[tuple[object, str, _Hook]] = [
    (asyncio.BaseEventLoop, "call_at", loops.call_at),
    (subprocess.Popen, "_wait", children.wait),
    (subprocess.Popen, "_communicate", children.communicate),
    (asyncio.subprocess.Process, "wait", children.wait_async),
    (asyncio.subprocess.Process, "communicate", children.wait_async),
    (asyncio.StreamReader, "_wait_for_data", children.read_async),
    (_unix["_UnixWritePipeTransport"], "write", children.write_async),
    (base_subprocess.BaseSubprocessTransport, "_pipe_data_received", children.hear_async),
    (base_subprocess.BaseSubprocessTransport, "_process_exited", children.hear_async),
    (_ChildWatcher, "add_child_handler", children.watch_async),
    (multiprocessing.connection, "wait", children.wait_for_connections),
    (multiprocessing.pool.ApplyResult, "wait", children.wait_for_pool),
    (multiprocessing.pool.IMapIterator, "next", children.wait_for_pool),
    (multiprocessing.pool.IMapIterator, "__next__", children.wait_for_pool),
    (ProcessPoolExecutor, "submit", children.submit),
]


def _stand_in(original: _Hook, hook: _Hook) -> _Hook:
    def plain(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await hook(original, *args, **kwargs)

    return functools.wraps(original)(coroutine if inspect.iscoroutinefunction(original) else plain)


_stand_ins: dict[tuple[_Hook, _Hook], _Hook] = {}
# What was replaced, and by what.
_replaced: list[tuple[object, str, _Hook, _Hook]] = []


def replace() -> None:
    """Puts the hooks in, unless they are."""
    if _replaced:
        return
    for owner, name, hook in _HOOKS:
        original = getattr(owner, name)
        # Anything else is a test's mock, which is in charge.
        if inspect.isfunction(original):
            stand_in = _stand_ins.get((original, hook))
            if stand_in is None:
                stand_in = _stand_ins[original, hook] = _stand_in(original, hook)
            setattr(owner, name, stand_in)
            _replaced.append((owner, name, original, stand_in))


def restore() -> None:
    """Takes the hooks out, but leaves alone what has been patched since."""
    for owner, name, original, stand_in in _replaced:
        if getattr(owner, name) is stand_in:
            setattr(owner, name, original)
    _replaced.clear()
