"""Runs the programs that `make build-recording` builds."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def programs():
    return {
        "tickline": ROOT / "target/release/tickline",
        "rust": ROOT / "target/release/order-book",
        "c": ROOT / "build/examples/order-book/order_book",
    }


@pytest.fixture(scope="session")
def run(programs):
    """Runs a program to a good end, and gives what it printed."""

    def run(name, *arguments, **options):
        command = [programs[name], *arguments]
        ran = subprocess.run(command, capture_output=True, text=True, timeout=60, **options)
        assert ran.returncode == 0, ran.stderr
        return ran

    return run
