"""The `virtual_clock` fixtures, the `tickline` marker and `--tickline`.

Until one of them or of tickline's blocks is used, the plugin changes nothing.
"""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass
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
    own: virtual | None
    """None for the session's clock."""


_BLOCK = pytest.StashKey[_Block]()
_PLUGIN = pytest.StashKey["_Plugin"]()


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
    plugin = config.stash[_PLUGIN] = _Plugin(config)
    # A pytest-xdist controller runs no test, but adds up the reports.
    if plugin.is_for_all:
        plugin.start()
    was_testing, _runner.is_testing = _runner.is_testing, True
    config.add_cleanup(lambda: setattr(_runner, "is_testing", was_testing))
    _runner.before_first_use += [_keep_pytest_real, plugin.start]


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
    if _options(request.node)[0] == (False,):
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


def _options(item: pytest.Item) -> tuple[tuple[Any, ...], Mapping[str, Any]]:
    marker = item.get_closest_marker("tickline")
    return (marker.args, marker.kwargs) if marker else ((), {})


def _fixtures(item: pytest.Item) -> list[str]:
    return getattr(item, "fixturenames", [])


def _wants_a_clock(item: pytest.Item) -> bool:
    if marker := item.get_closest_marker("tickline"):
        return not any(arg is False for arg in marker.args)
    names = _fixtures(item)
    is_asked = "virtual_clock" in names or _SESSION_FIXTURE in names
    return is_asked or item.config.stash[_PLUGIN].is_for_all


def _open(item: pytest.Item) -> _Block:
    if _BLOCK not in item.stash:
        item.config.stash[_PLUGIN].start()
        (args, kwargs), own = _options(item), None
        clock = item.config.stash.get(_SESSION_CLOCK, None)
        if clock is None or _SESSION_FIXTURE not in _fixtures(item) or args or kwargs:
            own = virtual(*args, **kwargs)
            clock = own.__enter__()
        item.stash[_BLOCK] = _Block(clock, clock.now_ns(), own)
    return item.stash[_BLOCK]


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None]:
    plugin = item.config.stash[_PLUGIN]
    if _wants_a_clock(item):
        plugin.start()
        # A whole suite's wider fixtures wait too. One test's date must not leak into them.
        is_plain = plugin.is_for_all and item.get_closest_marker("tickline") is None
        if is_plain and _SESSION_FIXTURE not in _fixtures(item):
            _open(item)
    yield
    if _BLOCK not in item.stash and _wants_a_clock(item):
        _open(item)


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_timeout_set_timer(item: pytest.Item, settings: Any) -> Generator[None, Any, Any]:
    _runner.stall_limit = stall_limit_under(settings.timeout)
    block = item.stash.get(_BLOCK, None)
    if block and "stall_limit" not in _options(item)[1]:
        block.clock.stall_limit = _runner.stall_limit
    _runner.has_alarm = settings.method == "signal"
    # Its thread may not reach its wait before the test installs a clock.
    with _off_the_clock() if _runner.has_alarm else real_time():
        return (yield)


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_timeout_cancel_timer() -> Generator[None, Any, Any]:
    _runner.stall_limit, _runner.has_alarm = None, False
    with _off_the_clock():
        return (yield)


class _Plugin:
    """The hooks that a suite pays for only once it has used tickline."""

    def __init__(self, config: pytest.Config) -> None:
        self.is_for_all = bool(config.getoption("tickline"))
        self._manager: pytest.PytestPluginManager | None = config.pluginmanager
        self._tests = self._skipped_ns = 0

    def start(self) -> None:
        if manager := self._manager:
            self._manager = None
            manager.register(self, "tickline-hooks")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, Any, Any]:
        item = request.node
        if request.scope == "function" and _BLOCK not in item.stash and _wants_a_clock(item):
            _open(item)
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        try:
            yield
        finally:
            if (block := item.stash.get(_BLOCK, None)) and block.own:
                block.own.__exit__(None, None, None)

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

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.is_for_all:
            skipped = format_duration(round(self._skipped_ns, -6))
            tests = f"{self._tests} test{'' if self._tests == 1 else 's'}"
            terminalreporter.write_line(f"tickline: skipped {skipped} of waiting in {tests}")


def _off_the_clock() -> contextlib.AbstractContextManager[object]:
    return contextlib.nullcontext() if _runner.before_first_use else real_time()
