"""What a test runner asks of the clocks that its tests make."""

from __future__ import annotations

from collections.abc import Callable

is_testing = False
"""Whether a deadlock is an error, and not only something to say."""

stall_limit: float | None = None
"""The default stall limit, where the running test has a timeout to stay under."""

has_alarm = False
"""Whether the process's real alarm is the runner's, which a test's own must leave alone."""

before_first_use: list[Callable[[], None]] = []
"""How the runner shields itself, before anything is installed for the first time."""
