"""Clocks used by name, with nothing installed."""

import asyncio
import concurrent.futures
import gc
import select
import threading
import time
import weakref
from datetime import datetime, timedelta, timezone

import pytest

import tickline

SECOND = 10**9


@pytest.fixture
def clock():
    return tickline.VirtualClock(0)


@pytest.mark.parametrize("duration", [90, 90.0, timedelta(seconds=90), "1m30s", "PT90S"])
def test_a_duration_is_seconds_a_timedelta_or_text(clock, duration):
    clock.advance(duration)
    assert clock.now_ns() == 90 * SECOND


def test_a_date_with_no_zone_is_local(new_york):
    moments = [datetime(2030, 1, 1), datetime(2030, 1, 1).date(), "2030-01-01", 1_893_474_000]
    assert {tickline.VirtualClock(at).now() for at in moments} == {
        datetime(2030, 1, 1, 5, tzinfo=timezone.utc)
    }
    with tickline.virtual("2030-01-01", tz="Asia/Tokyo") as clock:
        assert clock.now() == datetime(2029, 12, 31, 15, tzinfo=timezone.utc)


@pytest.mark.parametrize(
    ("duration", "kind", "named"),
    [
        (-1, ValueError, "-1s"),
        ("1 month", ValueError, "1 month"),
        (float("inf"), ValueError, "inf"),
        (10**400, ValueError, "1000"),
        (None, TypeError, "None"),
        (b"5s", TypeError, "b'5s'"),
    ],
)
def test_a_bad_duration_is_named_and_moves_nothing(clock, duration, kind, named):
    with pytest.raises(kind, match=named):
        clock.advance(duration)
    assert clock.now_ns() == 0


def test_a_callbacks_exception_ends_the_advance_and_leaves_the_clock_usable(clock):
    fired = []
    clock.call_later(1, lambda: 1 / 0)
    clock.call_later(2, fired.append, "later")
    with pytest.raises(ZeroDivisionError):
        clock.advance(5)
    assert (clock.now_ns(), fired) == (SECOND, [])
    clock.advance(5)
    assert fired == ["later"]


def test_cancel_says_whether_the_timer_was_pending(clock):
    early, late = clock.call_later(1, int), clock.call_later(9, pytest.fail)
    clock.advance(5)
    assert (early.cancel(), late.cancel(), late.cancel()) == (False, True, False)
    assert clock.next_deadline_ns() is None


def test_a_dropped_clock_is_freed_with_its_callbacks():
    clock = tickline.VirtualClock()
    clock.call_every(1, clock.now_ns)
    with clock.install():
        time.sleep(2)
    reference = weakref.ref(clock)
    del clock
    gc.collect()
    assert reference() is None


def test_advance_until_gives_the_value_or_fails_at_its_bound(clock):
    results = []
    clock.call_later("10m", results.append, "ready")
    with pytest.raises(tickline.NotReachedError, match="within 5m"):
        clock.advance_until(lambda: results, within="5m")
    assert clock.advance_until(lambda: results and results[0], within="1h") == "ready"
    assert clock.now_ns() == 600 * SECOND


def test_advance_until_takes_a_future():
    with tickline.virtual(0, skip=False) as clock, concurrent.futures.ThreadPoolExecutor() as pool:
        assert clock.advance_until(pool.submit(lambda: time.sleep(7) or "slept")) == "slept"
        assert time.time() == 7


def test_another_thread_cannot_advance_meanwhile(clock):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        clock.call_later(1, lambda: pool.submit(clock.advance, 1).result())
        with pytest.raises(tickline.AlreadyAdvancingError):
            clock.advance(2)


def test_an_advance_names_the_thread_that_keeps_running():
    stop = []

    def spin():
        while not stop:
            pass

    with tickline.virtual(skip=False, stall_limit=0.2) as clock:
        threading.Thread(target=spin, name="cruncher").start()
        try:
            with pytest.raises(tickline.StalledError, match=r'"cruncher".* has been running'):
                clock.advance(1)
        finally:
            stop.append(1)


def test_a_limit_stops_an_advance():
    clock = tickline.VirtualClock(0, limit="1m")
    with pytest.raises(tickline.LimitError, match="1970-01-01T00:01:00Z"):
        clock.advance("2m")


def test_an_interval_gives_the_first_missed_tick_and_then_the_next_to_come():
    with tickline.virtual(0) as clock:
        ticks = clock.interval(10)
        planned = [ticks.tick()]
        time.sleep(35)
        planned += [next(ticks), next(ticks)]
    assert planned == [10 * SECOND, 20 * SECOND, 50 * SECOND]


def test_abandoning_a_wait_loses_no_tick():
    async def main(clock):
        ticks = clock.interval(10)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(ticks.tick_async(), 4)
        return await anext(ticks), time.time()

    with tickline.virtual(0) as clock:
        assert asyncio.run(main(clock)) == (10 * SECOND, 10)


def test_an_async_advance_settles_all_that_each_timer_makes_runnable(clock):
    log = []

    async def relay(name, seconds):
        await clock.sleep_async(seconds)
        for _ in range(300):
            await asyncio.create_task(asyncio.sleep(0))
        log.append((name, clock.now_ns() // SECOND))

    async def main():
        tasks = [asyncio.create_task(relay(*given)) for given in [("b", 2), ("a", 1), ("c", 2)]]
        await asyncio.gather(clock.advance_async(1), clock.advance_async(2))
        assert all(task.done() for task in tasks)

    asyncio.run(main())
    assert (log, clock.now_ns()) == ([("a", 1), ("b", 2), ("c", 2)], 3 * SECOND)


def test_advance_until_async_takes_a_coroutine_or_an_async_predicate(clock):
    async def late(seconds):
        await clock.sleep_async(seconds)
        return clock.now_ns() >= 60 * SECOND and "late"

    async def main():
        assert await clock.advance_until_async(late(30)) is False
        assert await clock.advance_until_async(lambda: late(10), within="1h") == "late"
        await clock.suspend_async("30d")

    asyncio.run(main())
    assert clock.now_ns() == (60 + 30 * 86_400) * SECOND


def test_the_system_clock_sleeps_ticks_and_calls_back_in_real_time():
    async def main(clock):
        called = asyncio.Event()
        clock.call_later(0.01, called.set)
        await called.wait()
        await clock.sleep_async(0.01)
        await clock.interval(0.01).tick_async()

    clock, fired = tickline.SystemClock(), []
    start_ns = clock.now_ns()
    clock.call_later(0.005, fired.append, "in a sleep")
    clock.sleep(0.01)
    asyncio.run(main(clock))
    assert fired == ["in a sleep"]
    assert clock.now_ns() - start_ns >= 40_000_000
    with pytest.raises(tickline.UnsupportedError, match="cannot be advanced"):
        clock.advance(1)


def test_a_descriptor_tells_any_loop_when_to_dispatch():
    clock, fired = tickline.SystemClock(), []
    clock.call_later(0.01, fired.append, "due")
    assert select.select([clock], [], [], 30)[0] == [clock]
    clock.dispatch()
    assert (fired, select.select([clock], [], [], 0)[0]) == (["due"], [])


def test_attach_and_install_do_nothing_in_production(run_python):
    result = run_python("""
        import sys, time, tickline
        clock = tickline.attach().install()
        print(type(clock).__name__, tickline.escape_hatch.is_travelling(), "asyncio" in sys.modules)
    """)
    assert result.stdout == "SystemClock False False\n"


def test_leaving_restores_the_standard_library():
    import multiprocessing.connection
    import subprocess

    owners = [subprocess.Popen, asyncio.BaseEventLoop, multiprocessing.connection]
    before = [dict(vars(owner)) for owner in owners]
    with tickline.virtual(), tickline.virtual():
        pass
    assert [dict(vars(owner)) for owner in owners] == before


def test_a_clock_is_installed_once(clock):
    with clock.install(), pytest.raises(tickline.StateError, match="installed already"):
        clock.install()
