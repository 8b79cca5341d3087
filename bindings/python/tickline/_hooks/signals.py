"""The process's alarm, and timed waits for signals.

An alarm on the clock is a thread that waits there, so time skips to it even while the main thread
is blocked in the kernel.
"""

from __future__ import annotations

import _thread
import contextlib
import math
import operator
import os
import select
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .. import _runner
from .._errors import UnsupportedError
from .._native import deadline_after, original, valid_seconds, wait_ready, watch_signals

Builtin = Callable[..., Any]
_ALL_SIGNALS = signal.valid_signals()
_set_real_timer = signal.setitimer


@contextlib.contextmanager
def _blocking(signals: Iterable[int]) -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _rounded_ns(seconds: float) -> int:
    """Up to a microsecond, as CPython does."""
    return math.ceil(round(seconds * 1e6, 3)) * 1000 or (1000 if seconds else 0)


class _Alarm:
    pending: _Alarm | None = None

    def __init__(self, seconds: float, interval: float) -> None:
        self._deadline_ns = time.monotonic_ns() + _rounded_ns(seconds)
        self._interval_ns = _rounded_ns(interval)
        self._cancelled, started = _thread.allocate_lock(), _thread.allocate_lock()
        self._cancelled.acquire()
        started.acquire()
        # The program's signals are for its own threads.
        with _blocking(_ALL_SIGNALS):
            _Alarm.pending = self
            _thread.start_new_thread(self._ring, (started,))
        # Its wait is armed before the caller's next, which settles a tie between them.
        started.acquire()

    def _ring(self, started: _thread.LockType) -> None:
        started.release()
        while _Alarm.pending is self:
            if (left_ns := self._deadline_ns - time.monotonic_ns()) > 0:
                self._cancelled.acquire(timeout=min(left_ns / 1e9, _thread.TIMEOUT_MAX))
                continue
            if self._interval_ns:
                self._deadline_ns += (1 + -left_ns // self._interval_ns) * self._interval_ns
            else:
                _Alarm.pending = None
            os.kill(os.getpid(), signal.SIGALRM)

    def left(self) -> tuple[float, float]:
        return max(self._deadline_ns - time.monotonic_ns(), 1000) / 1e9, self._interval_ns / 1e9

    def cancel(self) -> tuple[float, float]:
        _Alarm.pending = None
        self._cancelled.release()
        return self.left()


os.register_at_fork(after_in_child=lambda: setattr(_Alarm, "pending", None))


def _is_before_exec() -> bool:
    """An alarm that `preexec_fn` sets is for the program to come, and no thread outlives that."""
    frame: Any = sys._getframe()
    while frame and (frame.f_code.co_name, frame.f_globals.get("__name__")) != (
        "_execute_child",
        "subprocess",
    ):
        frame = frame.f_back
    return frame is not None


def _set(seconds: float, interval: float) -> tuple[float, float]:
    if _is_before_exec():
        return original(_set_real_timer)(signal.ITIMER_REAL, seconds, interval)
    if alarm := _Alarm.pending:
        before = alarm.cancel()
    else:
        before = (
            (0.0, 0.0) if _runner.has_alarm else original(_set_real_timer)(signal.ITIMER_REAL, 0)
        )
    if seconds:
        _Alarm(seconds, interval)
    return before


def follow_clock() -> None:
    """Moves a pending alarm to the clock that is now installed, before that can skip past it."""
    if alarm := _Alarm.pending:
        _Alarm(*alarm.cancel())


def hand_back() -> None:
    """Gives the kernel an alarm that is still pending, with the time that it has left."""
    if alarm := _Alarm.pending:
        original(_set_real_timer)(signal.ITIMER_REAL, *alarm.cancel())


def alarm(builtin: Builtin, seconds: Any, /) -> Any:
    """signal.alarm"""
    if not -(2**31) <= operator.index(seconds) < 2**31:
        return builtin(seconds)
    left, _ = _set(operator.index(seconds) % 2**32, 0)
    return max(int(left + 0.5), 1) if left else 0


def set_timer(builtin: Builtin, which: Any, seconds: Any, interval: Any = 0.0, /) -> Any:
    """signal.setitimer. Its other timers count processor time."""
    first, then = valid_seconds(seconds), valid_seconds(interval)
    if operator.index(which) != signal.ITIMER_REAL or first is None or then is None:
        return builtin(which, seconds, interval)
    return _set(first, then)


def get_timer(builtin: Builtin, which: Any, /) -> Any:
    """signal.getitimer"""
    if operator.index(which) != signal.ITIMER_REAL:
        return builtin(which)
    if alarm := _Alarm.pending:
        return alarm.left()
    return (0.0, 0.0) if _runner.has_alarm else builtin(which)


def execute(builtin: Builtin, /, *args: Any, **kwargs: Any) -> Any:
    """os.execv and os.execve, which an alarm outlives."""
    hand_back()
    return builtin(*args, **kwargs)


def timed_wait(builtin: Builtin, signals: Any, timeout: Any, /) -> Any:
    """signal.sigtimedwait"""
    if not (seconds := valid_seconds(timeout)):
        return builtin(signals, timeout)
    signals, deadline_ns = list(signals), deadline_after(seconds)
    # The builtin takes a signal that is not blocked, too.
    with _blocking(signals):
        if (pending := watch_signals(signals)) is None:
            raise UnsupportedError("cannot put sigtimedwait on the clock: there is no signalfd")
        try:
            is_ready = True
            while (found := builtin(signals, 0)) is None and is_ready:
                is_ready = wait_ready([(pending, select.POLLIN)], deadline_ns)
            return found
        finally:
            os.close(pending)


def set_timerfd(builtin: Builtin, /, *args: Any, **kwargs: Any) -> Any:
    """os.timerfd_settime and its `_ns` form"""
    if kwargs.get("initial"):
        raise UnsupportedError(
            "a timerfd cannot be put on the clock: the kernel keeps its time\n"
            "help: spawn the program on a timeline, or set it inside tickline.real_time()"
        )
    return builtin(*args, **kwargs)
