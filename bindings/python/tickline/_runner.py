"""What a test runner asks of the clocks that its tests make."""

from __future__ import annotations

from collections.abc import Callable

is_testing = False
"""Whether a deadlock is an error, and not only something to say."""

stall_limit: float | None = None
"""The default stall limit, where the running test has a timeout to stay under."""

before_first_use: list[Callable[[], None]] = []


def prepare() -> None:
    """Lets the runner shield itself, before anything is installed for the first time."""
    while before_first_use:
        before_first_use.pop()()
