from __future__ import annotations

import os
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable, Iterator

import pytest

pytest_plugins = ["pytester"]


@pytest.fixture
def new_york() -> Iterator[None]:
    """Gives the machine a zone that is not UTC, so that mixing the two up shows."""
    before = os.environ.get("TZ")
    os.environ["TZ"] = "America/New_York"
    time.tzset()
    yield
    if before is None:
        del os.environ["TZ"]
    else:
        os.environ["TZ"] = before
    time.tzset()


@pytest.fixture
def run_python() -> Callable[..., subprocess.CompletedProcess[str]]:
    """Runs a program in an interpreter of its own."""

    def run(source: str, **options: object) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-c", textwrap.dedent(source)]
        return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)

    return run
