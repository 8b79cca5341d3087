"""The `virtual_clock` fixtures, the `tickline` marker and `--tickline`.

Until one of them or of tickline's blocks is used, the plugin changes nothing.
"""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import Any

import pytest

from . import _runner, real
from ._clocks import VirtualClock
from ._native import format_date, format_duration, real_time, stall_limit_under
from ._virtual import virtual

_SESSION_FIXTURE = "session_virtual_clock"


@dataclass
class _Block:
    """A test's time on a clock."""

    clock: VirtualClock
    start_ns: int
    undo: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)


_BLOCK = pytest.StashKey[_Block]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("tickline").addoption(
        "--tickline",
        action="store_true",
        help="run every test on virtual time, and report how much waiting was skipped",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "tickline(at=None, skip=True, tz=None, seed=None, limit=None, stall_limit=None): run the "
        "test on a virtual clock, as tickline.virtual does; tickline(False) keeps it on real time",
    )
    config.pluginmanager.register(_Plugin(config), "tickline-hooks")
    was_testing, _runner.is_testing = _runner.is_testing, True
    config.add_cleanup(lambda: setattr(_runner, "is_testing", was_testing))
    _runner.before_first_use.append(_keep_pytest_real)


def _keep_pytest_real() -> None:
    """pytest reads the time through one module, so that its durations can be kept real."""
    timing = vars(sys.modules["_pytest.timing"])
    for name in ("perf_counter", "sleep", "time"):
        if timing.get(name) is getattr(time, name):
            timing[name] = getattr(real, name)


@pytest.fixture
def virtual_clock(request: pytest.FixtureRequest) -> VirtualClock:
    """A virtual clock that the whole interpreter is on for this test.

    The `tickline` marker gives its options.
    """
    if _marker(request.node).args == (False,):
        pytest.fail("virtual_clock is asked for by a test marked tickline(False)", pytrace=False)
    if _SESSION_FIXTURE in request.fixturenames:
        request.getfixturevalue(_SESSION_FIXTURE)
    return _open(request.node).clock


@pytest.fixture(scope="session")
def session_virtual_clock(request: pytest.FixtureRequest) -> Iterator[VirtualClock]:
    """One virtual clock, from the first test that asks for it to the end of the session."""
    with virtual() as clock:
        request.config.stash[_SESSION_CLOCK] = clock
        yield clock


_SESSION_CLOCK = pytest.StashKey[VirtualClock]()


def _marker(item: pytest.Item) -> pytest.Mark:
    return item.get_closest_marker("tickline", pytest.mark.tickline.mark)


def _fixtures(item: pytest.Item) -> list[str]:
    return getattr(item, "fixturenames", [])


def _wants_a_clock(item: pytest.Item) -> bool:
    is_marked = item.get_closest_marker("tickline") is not None
    is_asked = is_marked or item.config.getoption("tickline")
    is_asked = is_asked or not {"virtual_clock", _SESSION_FIXTURE}.isdisjoint(_fixtures(item))
    return bool(is_asked) and not any(arg is False for arg in _marker(item).args)


def _open(item: pytest.Item) -> _Block:
    if _BLOCK not in item.stash:
        marker, undo = _marker(item), contextlib.ExitStack()
        clock = item.config.stash.get(_SESSION_CLOCK, None)
        if clock is None or _SESSION_FIXTURE not in _fixtures(item) or marker.args or marker.kwargs:
            clock = undo.enter_context(virtual(*marker.args, **marker.kwargs))
        item.stash[_BLOCK] = _Block(clock, clock.now_ns(), undo)
    return item.stash[_BLOCK]


class _Plugin:
    def __init__(self, config: pytest.Config) -> None:
        self._reports = bool(config.getoption("tickline"))
        self._tests = self._skipped_ns = 0

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        # A whole suite's wider fixtures wait too. One test's date must not leak into them.
        is_plain = item.get_closest_marker("tickline") is None
        if self._reports and is_plain and _SESSION_FIXTURE not in _fixtures(item):
            _open(item)
        yield
        if _wants_a_clock(item):
            _open(item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, Any, Any]:
        if request.scope == "function" and _wants_a_clock(request.node):
            _open(request.node)
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        try:
            yield
        finally:
            if block := item.stash.get(_BLOCK, None):
                block.undo.close()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        with _off_the_clock():
            report = yield
        if block := item.stash.get(_BLOCK, None):
            if report.failed:
                start, seed = format_date(block.start_ns), block.clock.seed
                elapsed = format_duration(block.clock.now_ns() - block.start_ns)
                note = f"the clock started at {start} with seed {seed}, and has run for {elapsed}"
                report.sections.append(("tickline", note))
            if call.when == "teardown":
                del item.stash[_BLOCK]
                # pytest-xdist carries a report's attributes to the controller, in 32-bit numbers.
                vars(report)["tickline_ns"] = str(block.clock.now_ns() - block.start_ns)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        if skipped_ns := getattr(report, "tickline_ns", None):
            self._tests += 1
            self._skipped_ns += int(skipped_ns)
        with _off_the_clock():
            yield

    @pytest.hookimpl(wrapper=True, optionalhook=True)
    def pytest_timeout_set_timer(
        self, item: pytest.Item, settings: Any
    ) -> Generator[None, Any, Any]:
        _runner.stall_limit = stall_limit_under(settings.timeout)
        block = item.stash.get(_BLOCK, None)
        if block and "stall_limit" not in _marker(item).kwargs:
            block.clock.stall_limit = _runner.stall_limit
        _runner.has_alarm = settings.method == "signal"
        # Its thread may not reach its wait before the test installs a clock.
        with _off_the_clock() if _runner.has_alarm else real_time():
            return (yield)

    @pytest.hookimpl(wrapper=True, optionalhook=True)
    def pytest_timeout_cancel_timer(self) -> Generator[None, Any, Any]:
        _runner.stall_limit, _runner.has_alarm = None, False
        with _off_the_clock():
            return (yield)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._reports:
            skipped = format_duration(round(self._skipped_ns, -6))
            tests = f"{self._tests} test{'' if self._tests == 1 else 's'}"
            terminalreporter.write_line(f"tickline: skipped {skipped} of waiting in {tests}")


def _off_the_clock() -> contextlib.AbstractContextManager[object]:
    return contextlib.nullcontext() if _runner.before_first_use else real_time()
