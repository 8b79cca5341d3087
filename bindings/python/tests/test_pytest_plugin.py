"""The plugin, in real runs of pytest."""

import re

import pytest

SUITE = """
import asyncio, threading, time
import pytest

@pytest.fixture(scope="module")
def warmed_up():
    time.sleep(600)

def test_sleeps(warmed_up):
    time.sleep(3600)

@pytest.mark.asyncio
async def test_awaits():
    await asyncio.sleep(1800)

@pytest.mark.anyio
async def test_on_anyio():
    import anyio
    await anyio.sleep(900)

@pytest.mark.tickline(False)
def test_stays_real():
    import tickline
    assert not tickline.escape_hatch.is_travelling()
"""


@pytest.fixture
def run(pytester):
    pytester.makeini("[pytest]\nasyncio_default_fixture_loop_scope = function")

    def run(source, *options):
        pytester.makepyfile(source)
        return pytester.runpytest_subprocess("-p", "no:time_machine", *options, timeout=120)

    return run


@pytest.mark.parametrize("options", [[], pytest.param(["-n", "2"], marks=pytest.mark.slow)])
def test_an_unmodified_suite_runs_on_virtual_time_and_durations_stay_real(run, options):
    result = run(SUITE, "--tickline", "--durations=0", "--timeout=100", *options)
    result.assert_outcomes(passed=5)
    result.stdout.fnmatch_lines(["tickline: skipped 2h10m of waiting in 4 tests"])
    durations = re.findall(r"([\d.]+)s\b(?: call| setup| teardown|.* ===)", result.stdout.str())
    assert durations
    assert max(map(float, durations)) < 500


def test_installing_the_package_changes_nothing(run):
    source = """
        import sys, time, _pytest.timing
        def test_it(request):
            assert _pytest.timing.time is time.time
            assert "tickline._install" not in sys.modules
            assert not [name for name in request.fixturenames if "clock" in name]
    """
    result = run(source)
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("tickline:*")


def test_fixtures_and_the_marker(run):
    source = """
        import time, pytest

        @pytest.fixture(scope="module")
        def made_once():
            return time.time()

        @pytest.fixture
        def made_for_the_test():
            yield time.time()
            assert time.time() == 160

        @pytest.mark.tickline(at=100, skip=False)
        def test_marked(made_once, made_for_the_test, virtual_clock):
            virtual_clock.advance(60)
            assert (made_once > 1e9, made_for_the_test, time.time()) == (True, 100, 160)

        @pytest.mark.tickline(5, seed=9)
        def test_fails():
            time.sleep(90)
            assert False

        def test_real_again():
            assert time.time() > 1e9

        start = []

        def test_session(session_virtual_clock):
            start.append(time.time_ns())
            time.sleep(3600)

        def test_session_goes_on(virtual_clock, session_virtual_clock):
            assert virtual_clock is session_virtual_clock
            assert time.time_ns() - start[0] == 3600 * 10**9
    """
    result = run(source)
    result.assert_outcomes(passed=4, failed=1)
    result.stdout.fnmatch_lines(
        ["the clock started at 1970-01-01T00:00:05Z with seed 9, and has run for 1m30s"]
    )


def test_a_deadlock_beside_a_periodic_timer_fails_and_names_the_waiter(run):
    source = """
        import asyncio, threading, time, pytest

        pytestmark = pytest.mark.tickline(stall_limit=0.5)

        def wait_for_the_reply():
            threading.Event().wait()

        def test_threads():
            done = threading.Event()
            def beat():
                while not done.wait(1):
                    pass
            threading.Thread(target=beat).start()
            try:
                wait_for_the_reply()
            finally:
                done.set()

        async def await_the_reply():
            await asyncio.Event().wait()

        @pytest.mark.asyncio
        async def test_tasks():
            async def beat():
                while True:
                    await asyncio.sleep(1)
            heart = asyncio.create_task(beat())
            await await_the_reply()

        def test_the_next_one_runs():
            time.sleep(60)
    """
    result = run(source)
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(
        [
            "E * tickline.StalledError: the main task has not been woken in 500ms of skipping*",
            "E * thread 'MainThread' waits at *.py:6 in wait_for_the_reply",
            "E * task * waits at *.py:20 in await_the_reply",
        ]
    )


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_pytest_timeout_stays_on_real_time(run, method):
    source = """
        import signal, time, pytest, tickline

        @pytest.mark.timeout(100)
        def test_a_long_virtual_wait_passes(session_virtual_clock):
            time.sleep(3600)

        @pytest.mark.timeout(5)
        def test_the_stall_limit_is_under_the_timeout(virtual_clock):
            assert virtual_clock.stall_limit == 3

        @pytest.mark.timeout(0.5)
        def test_a_real_hang_is_stopped(virtual_clock):
            assert (signal.alarm(3600), signal.alarm(0)) == (0, 3600)
            with virtual_clock.hold():
                time.sleep(1)
    """
    result = run(source, "-v", f"--timeout-method={method}")
    result.stdout.fnmatch_lines(["*virtual_wait_passes PASSED*", "*under_the_timeout PASSED*"])
    result.stdout.fnmatch_lines(["*+ Timeout +*" if method == "thread" else "*Failed: Timeout*"])
    assert result.ret == 1
