"""What a fixture adds to each of many tiny pytest tests, beside time-machine's and freezegun."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import best, report

TESTS = 2000
SUITE = """
import time, pytest, freezegun

@pytest.fixture
def empty():
    yield

@pytest.fixture
def travelled(time_machine):
    time_machine.move_to(1_893_456_000)

@pytest.fixture
def frozen():
    with freezegun.freeze_time("2030-01-01"):
        yield

@pytest.mark.parametrize("index", range({tests}))
def test_it(index, {fixture}):
    time.time()
"""
CONFTEST = """
import pytest, time

@pytest.hookimpl(wrapper=True)
def pytest_runtestloop():
    start = time.process_time()
    yield
    print(f"took {time.process_time() - start} s")
"""


def each_us(fixture, *plugins, tests=TESTS):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_tiny.py").write_text(SUITE.format(tests=tests, fixture=fixture))
        Path(folder, "conftest.py").write_text(CONFTEST)
        command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload"]
        command += [f"-p{plugin}" for plugin in plugins]
        output = subprocess.check_output(command, cwd=folder, text=True)
    return float(re.search(r"took (\S+) s", output)[1]) / tests * 1e6


def run():
    contenders = [
        lambda: each_us("virtual_clock", "tickline"),
        lambda: each_us("travelled", "time_machine"),
        lambda: each_us("frozen", tests=200),
        lambda: each_us("empty"),
        lambda: each_us("empty", "tickline"),
    ]
    ours, travelled, frozen, empty, unused = best(contenders, rounds=3)
    report("a tiny test with virtual_clock", ours, "time-machine", travelled, "us")
    report("a tiny test with virtual_clock", ours, "freezegun", frozen, "us")
    report("a tiny test with virtual_clock", ours, "an empty fixture", empty, "us")
    report("a tiny test that does not use the plugin", unused, "no plugin", empty, "us")
