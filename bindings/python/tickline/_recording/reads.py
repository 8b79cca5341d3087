"""Takes the reads and sleeps that the native hooks on `time` and `datetime` see."""

from __future__ import annotations

import sys
from types import FrameType

from .. import real
from .session import Session, open_session

# How often these read the clock depends on how long they wait, on log levels or on the test run.
_UNRECORDED = {
    "_pytest",
    "asyncio",
    "concurrent",
    "logging",
    "multiprocessing",
    "queue",
    "selectors",
    "socket",
    "ssl",
    "subprocess",
    "threading",
}


def is_unrecorded(caller: FrameType) -> bool:
    return str(caller.f_globals.get("__name__")).partition(".")[0] in _UNRECORDED


def _callers_session() -> Session | None:
    session = open_session()
    return None if session is None or is_unrecorded(sys._getframe(2)) else session


def wall_ns(installed_ns: int | None) -> int | None:
    session = _callers_session()
    if session is None:
        return installed_ns
    return int(
        session.read("time.time_ns", real.time_ns() if installed_ns is None else installed_ns)
    )


def elapsed_ns(now_ns: int) -> int:
    session = _callers_session()
    return now_ns if session is None else int(session.read("time.monotonic_ns", now_ns))


def has_slept(seconds: float) -> bool:
    session = _callers_session()
    if session is not None:
        session.sleep(seconds)
    return session is not None
