"""Puts the interpreter on a clock, and takes it off."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from . import _runner
from ._errors import StateError
from ._hooks import children, exchanges, loops, methods, threads

if TYPE_CHECKING:
    from ._clocks import Clock

# Innermost last.
installed: list[Clock] = []


def install(clock: Clock, skip: bool) -> None:
    """Makes `clock` the innermost."""
    if clock in installed:
        raise StateError(f"{clock!r} is installed already")
    if not clock._core.is_real_time():
        loops.refuse_if_foreign(asyncio._get_running_loop())
    _runner.prepare()
    clock._core.install(skip)
    installed.append(clock)
    try:
        _follow()
    except BaseException:
        uninstall(clock)
        raise


def uninstall(clock: Clock) -> None:
    """Does nothing if `clock` is not installed."""
    if clock in installed:
        installed.remove(clock)
        try:
            clock._core.uninstall()
        finally:
            _follow()


def _follow() -> None:
    exchanges.forget_all()
    children.forget_all()
    loops.follow_clock()
    if all(clock._core.is_real_time() for clock in installed):
        methods.restore()
    else:
        methods.replace()
        threads.adopt_existing()
