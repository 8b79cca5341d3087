"""Many timers, threads, blocks and timelines. `make stress-python` runs these at full size."""

import asyncio
import gc
import os
import socket
import sys
import threading
import time
from pathlib import Path

import pytest

import tickline

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it counts what /proc shows")
IS_FULL = bool(os.environ.get("TICKLINE_STRESS"))
# More than the reads that make a spin, which arming must not be taken for.
TIMERS = 10_000_000 if IS_FULL else 120_000


def resident_bytes():
    # This keeps thousands of the names that have been looked up.
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def holdings():
    """Descriptors, threads, children, and mappings of files."""
    tasks = Path("/proc/self/task")
    return (
        len(os.listdir("/proc/self/fd")),
        len(os.listdir(tasks)),
        (tasks / str(os.getpid()) / "children").read_text(),
        sum("/" in line for line in Path("/proc/self/maps").read_text().splitlines()),
    )


def settled_holdings(expected):
    """One of tickline's own threads may take a moment to see that it is not needed."""
    for _ in range(3000):
        if holdings()[1] <= expected:
            break
        tickline.real.sleep(0.01)
    return holdings()


def assert_no_leak(once, rounds):
    threads = holdings()[1]
    for _ in range(rounds // 10):
        once()
    before, memory, blocks = settled_holdings(threads), resident_bytes(), sys.getallocatedblocks()
    for _ in range(rounds):
        once()
    assert resident_bytes() - memory < 1 << 20
    assert sys.getallocatedblocks() - blocks < min(rounds // 2, 1000)
    after = settled_holdings(before[1])
    assert (after[0], after[2:]) == (before[0], before[2:])
    assert after[1] <= before[1]


class Firings:
    """Checks the order of timers without keeping them."""

    def __init__(self, clock):
        self.clock, self.count, self.on_time = clock, 0, 0

    def __call__(self):
        self.count += 1
        self.on_time += self.clock.now_ns() == self.count * 10**9


def scattered_seconds():
    return (index * 7919 % TIMERS + 1 for index in range(TIMERS))


def test_a_clocks_timers_fire_in_order_in_bounded_memory():
    with tickline.virtual(0, stall_limit="1h") as clock:
        fire, memory = Firings(clock), resident_bytes()
        for seconds in scattered_seconds():
            clock.call_later(seconds, fire)
        assert (resident_bytes() - memory) / TIMERS < 600
        clock.advance(TIMERS)
    assert (fire.count, fire.on_time) == (TIMERS, TIMERS)


def test_a_loops_timers_fire_in_order_in_bounded_memory():
    async def main():
        loop, memory = asyncio.get_running_loop(), resident_bytes()
        for seconds in scattered_seconds():
            loop.call_later(seconds, fire)
        assert (resident_bytes() - memory) / TIMERS < 600
        await asyncio.sleep(TIMERS)

    with tickline.virtual(0, stall_limit="1h") as clock:
        fire = Firings(clock)
        asyncio.run(main())
    assert (fire.count, fire.on_time) == (TIMERS, TIMERS)


def test_a_thousand_threads_each_wake_at_their_time():
    count, rounds, woke = 1000, 100 if IS_FULL else 2, []

    def work(index):
        for turn in range(rounds):
            (time.sleep if turn % 2 else threading.Event().wait)(count if turn else count - index)
            woke.append(time.time())

    with tickline.virtual(0, stall_limit="1h"):
        threads = [threading.Thread(target=work, args=[index]) for index in range(count)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert woke == list(range(1, count * rounds + 1))


@pytest.mark.parametrize("skip", [True, False])
def test_installing_and_uninstalling_leaks_nothing(skip):
    def once():
        with tickline.virtual(skip=skip) as clock, tickline.travel(0):
            clock.call_later(60, clock.now)
            (time.sleep if skip else clock.advance)(1)

    assert_no_leak(once, 100_000 if IS_FULL else 10_000)


def test_blocks_with_a_loop_a_thread_and_a_socket_leak_nothing():
    async def main():
        asyncio.get_running_loop().call_later(60, print)
        await asyncio.to_thread(time.sleep, 1)
        near, far = socket.socketpair()
        with near, far:
            near.send(b"x")

    def once():
        with tickline.virtual():
            asyncio.run(main())

    assert_no_leak(once, 10_000 if IS_FULL else 100)


def test_sharing_and_closing_leaks_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TICKLINE_DIR", str(tmp_path))

    def once():
        with tickline.virtual() as clock, clock.share() as timeline:
            timeline.spawn(["sleep", "3600"])
            time.sleep(1)

    assert_no_leak(once, 1000 if IS_FULL else 30)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_workers_with_a_timeline_each_do_not_disturb_each_other(pytester):
    workers, tests = (8, 200) if IS_FULL else (2, 8)
    pytester.makepyfile(f"""
        import subprocess, time, pytest, tickline

        @pytest.mark.parametrize("day", range({tests}))
        def test_it(day):
            start = day * 86_400
            with tickline.virtual(start) as clock, clock.share() as timeline:
                script = "for step in 1 2 3; do sleep 600; date +%s; done"
                with timeline.spawn(["sh", "-c", script], stdout=subprocess.PIPE) as child:
                    dates = [int(word) - start for word in child.communicate()[0].split()]
                assert (dates, time.time() - start) == ([600, 1200, 1800], 1800)
                assert not timeline.status().ran_at_real_speed
    """)
    plugins = ["--disable-plugin-autoload", "-p", "xdist", "-p", "tickline"]
    result = pytester.runpytest_subprocess(*plugins, "-n", str(workers), timeout=600)
    result.assert_outcomes(passed=tests)
