"""Waits for the output of a child, which needs real time unless it is on the timeline.

A thread that only collects a background child's log waits there for ever, and must not keep time
at real speed. So the waits for one child share the stall limit. It starts anew when the child is
sent input, and at each blocking read by the main thread.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
import select
import stat
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .. import real
from .._native import Claim, await_process, has_children
from .loops import is_preloaded
from .main_task import trio_main_task
from .threads import is_main_thread

Method = Callable[..., Any]
Pipe = tuple[str, int]
_INPUT, _OUTPUTS = (0,), (1, 2)
_MOST_REMEMBERED = 1024
# Linux's device number for the far ends of pseudo-terminals.
_TERMINALS = 136

# By pid: how long its output has been waited for, and the claim on an answer to its input.
_waited_ns: dict[int, int] = {}
_requests: dict[int, Claim] = {}
# By a pipe and the streams that were looked at: the child that has it there.
_owners: dict[tuple[Pipe, tuple[int, ...]], int | None] = {}


def _text(path: str) -> str:
    try:
        with open(path) as file:
            return file.read()
    except OSError:
        return ""


def _pipe_at(file: int | str) -> Pipe | None:
    """What names a pipe or a pseudo-terminal, alike at both of its ends."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    if stat.S_ISFIFO(status.st_mode):
        return "pipe", status.st_ino
    if not stat.S_ISCHR(status.st_mode):
        return None
    if os.major(status.st_rdev) == _TERMINALS:
        return "terminal", os.minor(status.st_rdev)
    index = _field("tty-index", file) if isinstance(file, int) else None
    return None if index is None else ("terminal", index)


def _children() -> list[int]:
    lists = glob.glob("/proc/self/task/*/children") if has_children() else []
    return [] if is_preloaded() else [int(pid) for path in lists for pid in _text(path).split()]


def _child_behind(descriptor: int, streams: tuple[int, ...]) -> int | None:
    """The child that has this pipe as one of `streams`, and answers through a pipe."""
    if (pipe := _pipe_at(descriptor)) is None:
        return None
    if (pipe, streams) in _owners:
        return _owners.get((pipe, streams))
    owner, children = None, _children()
    for pid in children:
        pipes = [_pipe_at(f"/proc/{pid}/fd/{stream}") for stream in range(3)]
        answers = streams is _OUTPUTS or pipes[1] not in (None, _pipe_at(1))
        if answers and any(pipes[stream] == pipe for stream in streams):
            owner = pid
    if len(_owners) >= _MOST_REMEMBERED:
        _owners.clear()
    for pid in _waited_ns.keys() - children:
        forget(pid)
    # A terminal's number is used again once it is closed.
    if pipe[0] == "pipe":
        _owners[pipe, streams] = owner
    return owner


@contextlib.contextmanager
def _awaiting_output(pid: int) -> Iterator[None]:
    waited_ns, began_ns = _waited_ns.setdefault(pid, 0), real.monotonic_ns()
    try:
        with await_process(pid, f"output from child process {pid}", True, waited_ns):
            _requests.pop(pid, None)
            yield
    finally:
        # Input that was sent meanwhile has begun the count anew.
        if _requests.pop(pid, None) is None and pid in _waited_ns:
            _waited_ns[pid] += real.monotonic_ns() - began_ns


def _descriptor(file: Any) -> int:
    return file if isinstance(file, int) else int(file.fileno())


def read(original: Method, file: Any, /, *args: Any) -> Any:
    """os.read and FileIO's reads, of a pipe."""
    descriptor = _descriptor(file)
    if (pid := _child_behind(descriptor, _OUTPUTS)) is None:
        return original(file, *args)
    if is_main_thread() and os.get_blocking(descriptor):
        _waited_ns[pid] = 0
    with _awaiting_output(pid):
        return original(file, *args)


def write(original: Method, file: Any, /, *args: Any) -> Any:
    """os.write and FileIO.write, to a pipe. Input for a child is a request."""
    if (pid := _child_behind(_descriptor(file), _INPUT)) is not None:
        _waited_ns[pid] = 0
        _requests[pid] = await_process(pid, f"an answer from child process {pid}", True)
    return original(file, *args)


async def read_async(original: Method, reader: Any, /, *args: Any) -> Any:
    """asyncio.StreamReader._wait_for_data"""
    child = getattr(getattr(reader._transport, "_protocol", None), "proc", None)
    if child is None or is_preloaded():
        return await original(reader, *args)
    with _awaiting_output(child.get_pid()):
        return await original(reader, *args)


def awaiting(watches: Iterable[tuple[int, int]]) -> contextlib.ExitStack:
    """For a wait on descriptors, of which some may be a child's output or tell of its end."""
    claims = contextlib.ExitStack()
    for descriptor in (descriptor for descriptor, events in watches if events & select.POLLIN):
        if (pid := _child_behind(descriptor, _OUTPUTS)) is not None:
            claims.enter_context(_awaiting_output(pid))
        # asyncio watches every child's end, and trio only one that a task waits for.
        elif trio_main_task() and (pid := _field("Pid", descriptor)) and not is_preloaded():
            claims.enter_context(await_process(pid, f"child process {pid}", False))
    return claims


def _field(name: str, descriptor: int) -> int | None:
    found = re.search(rf"^{name}:\s*(\d+)", _info(descriptor), re.M)
    return int(found[1]) if found else None


def _info(descriptor: int) -> str:
    return _text(f"/proc/self/fdinfo/{descriptor}")


def in_epoll(descriptor: int) -> Iterator[tuple[int, int]]:
    """What an epoll descriptor watches."""
    for watched, events in re.findall(r"^tfd:\s*(\d+) events:\s*(\w+)", _info(descriptor), re.M):
        yield int(watched), int(events, 16)


def forget(pid: int) -> None:
    """For a child that has ended."""
    _waited_ns.pop(pid, None)
    _requests.pop(pid, None)


def forget_all() -> None:
    """For when the clock changes."""
    _requests.clear()
    _owners.clear()
