"""Takes the reads and sleeps that the native hooks on `time` and `datetime` see."""

from __future__ import annotations

import sys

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


def _callers_session() -> Session | None:
    session = open_session()
    if session is None:
        return None
    module = str(sys._getframe(2).f_globals.get("__name__"))
    return None if module.partition(".")[0] in _UNRECORDED else session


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
