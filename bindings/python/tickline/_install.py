"""Moves what the hooks in Python hold, after the installed clock has changed."""

from __future__ import annotations

from ._hooks import children, exchanges, loops, pipes, signals, threads


def follow(has_clock: bool) -> None:
    """`has_clock` is false once the interpreter is back on real time."""
    exchanges.forget_all()
    children.forget_all()
    pipes.forget_all()
    loops.follow_clock()
    if has_clock:
        threads.adopt_existing()
        signals.follow_clock()
    else:
        signals.hand_back()
