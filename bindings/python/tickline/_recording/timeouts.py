"""Whether a thread's timed wait ran out. A replay ends such a wait at once."""

from __future__ import annotations

import concurrent.futures
import functools
import queue
import sys
import threading
from typing import Any, NamedTuple

from .._errors import DivergedError
from .._native import is_off_the_clock
from .patches import Hook, Layer
from .reads import is_unrecorded
from .session import open_session


class _Wait(NamedTuple):
    owner: type
    name: str
    timeout_at: int
    error: type[Exception] | None = None
    """What it raises when it runs out. Otherwise it returns False."""


_WAITS = [
    _Wait(threading.Event, "wait", 1),
    _Wait(threading.Semaphore, "acquire", 2),
    _Wait(queue.Queue, "get", 2, queue.Empty),
    _Wait(queue.Queue, "put", 3, queue.Full),
    _Wait(concurrent.futures.Future, "result", 1, concurrent.futures.TimeoutError),
]
_TIMER = threading.Timer.run.__code__  # tickline: allow


def _wait(wait: _Wait, original: Hook, /, *args: Any, **kwargs: Any) -> Any:
    timeout = args[wait.timeout_at] if len(args) > wait.timeout_at else kwargs.get("timeout")
    session = open_session() if timeout and not is_off_the_clock() else None
    caller = sys._getframe(2)
    # How often the library waits for its own ends is a race, but a Timer waits once.
    if session is None or (is_unrecorded(caller) and caller.f_code is not _TIMER):
        return original(*args, **kwargs)
    source = f"{wait.owner.__name__}.{wait.name} timed out"
    if session.is_replay:
        try:
            has_run_out = session.read(source, 0)
        except DivergedError:
            # A wait that outlives the block is an ordinary one.
            if session.is_open:
                raise
            has_run_out = False
        if not has_run_out:
            return original(*args, **kwargs)
        if wait.error:
            raise wait.error
        return False
    has_run_out = False
    try:
        result = original(*args, **kwargs)
        has_run_out = wait.error is None and not result
        return result
    except Exception as error:
        # A future's own result may be a timeout too.
        has_run_out = type(error) is wait.error and not (wait.name == "result" and args[0].done())
        raise
    finally:
        if session.is_open:
            session.read(source, int(has_run_out))


def put_in(layer: Layer) -> None:
    for wait in _WAITS:
        layer.wrap(wait.owner, wait.name, functools.partial(_wait, wait))
