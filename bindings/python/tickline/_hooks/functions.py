"""The standard library's Python functions whose code is swapped while a clock is installed.

Swapping the code reaches references taken earlier, leaves a test's mocks in charge, and does not
touch the classes, whose caches CPython gives up on after a thousand changes.
"""

from __future__ import annotations

import asyncio
import functools
import inspect
import multiprocessing.connection
import multiprocessing.pool
import subprocess
import threading
from asyncio import unix_events
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from types import CodeType, FunctionType
from typing import Any

from . import children, loops, pipes, threads

_Hook = Callable[..., Any]
_unix = vars(unix_events)
# Python 3.14 renamed it.
_ChildWatcher = _unix.get("ThreadedChildWatcher") or _unix["_ThreadedChildWatcher"]

unbound: list[tuple[Any, str, _Hook]] = [
    (asyncio.BaseEventLoop, "call_at", loops.call_at),
    (threading.Thread, "join", threads.join),
    (subprocess.Popen, "_execute_child", children.start),
    (subprocess.Popen, "_wait", children.wait),
    (subprocess.Popen, "_communicate", children.communicate),
    (asyncio.subprocess.Process, "wait", children.wait_async),
    (asyncio.subprocess.Process, "communicate", children.wait_async),
    (asyncio.StreamReader, "_wait_for_data", pipes.read_async),
    (_ChildWatcher, "add_child_handler", children.watch_async),
    (multiprocessing.connection, "wait", children.wait_for_connections),
    (multiprocessing.connection.Connection, "_recv_bytes", children.receive),
    (multiprocessing.pool.ApplyResult, "wait", children.wait_for_pool),
    (multiprocessing.pool.IMapIterator, "next", children.wait_for_pool),
    (ProcessPoolExecutor, "submit", children.submit),
]


def bind() -> list[tuple[FunctionType, CodeType, CodeType]]:
    """Each function, its code and the code to swap in. One that is mocked now stays unbound."""
    swaps = []
    for entry in list(unbound):
        owner, name, hook = entry
        function = inspect.unwrap(getattr(owner, name))
        module = getattr(owner, "__module__", owner.__name__)
        if inspect.isfunction(function) and function.__module__ == module:
            swaps.append((function, function.__code__, _stand_in(function, hook)))
            unbound.remove(entry)
    return swaps


def _stand_in(function: FunctionType, hook: _Hook) -> CodeType:
    """Code with `function`'s parameters, that calls `hook` with a copy of it and then those."""
    code = function.__code__
    original = FunctionType(code, function.__globals__, closure=function.__closure__)
    original.__defaults__, original.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    signature = inspect.signature(function)
    bare = [p.replace(default=p.empty, annotation=p.empty) for p in signature.parameters.values()]
    passed = ", ".join(f"{p}={p}" if p.kind == p.KEYWORD_ONLY else str(p) for p in bare)
    prefix, wait = ("async", "await") if inspect.iscoroutinefunction(function) else ("", "")
    # The code runs in the function's own globals, so the hook can only come in as a constant.
    source = f"{prefix} def {code.co_name}{inspect.Signature(bare)}:".lstrip()
    source += f" return {wait} 'hook'.__call__({passed})"
    made: dict[str, Any] = {}
    exec(compile(source, "<tickline>", "exec"), made)
    stand_in: CodeType = made[code.co_name].__code__
    call = functools.partial(hook, original)
    constants = tuple(call if value == "hook" else value for value in stand_in.co_consts)
    return stand_in.replace(co_consts=constants, co_freevars=code.co_freevars)
