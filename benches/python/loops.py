"""Timers on an event loop, beside async-solipsism, looptime and trio's MockClock."""

import asyncio

import async_solipsism
import looptime
import trio
import trio.testing
from measuring import best, report, seconds

import tickline

TIMERS = 100_000
PEERS = {
    "async-solipsism": async_solipsism.EventLoop,
    "looptime": lambda: looptime.patch_event_loop(asyncio.new_event_loop()),
}


async def one_task(sleep=asyncio.sleep, count=TIMERS):
    for _ in range(count):
        await sleep(1)


async def ten_sleeps(index, sleep=asyncio.sleep):
    for _ in range(10):
        await sleep(1 + index % 100 / 100)


async def many_tasks():
    await asyncio.gather(*map(ten_sleeps, range(10_000)))


async def many_trio_tasks():
    async with trio.open_nursery() as nursery:
        for index in range(2_000):
            nursery.start_soon(ten_sleeps, index, trio.sleep)


def armed_at(delays):
    async def work():
        loop, fired = asyncio.get_running_loop(), []
        for delay in delays:
            loop.call_later(delay, fired.append, None)
        await asyncio.sleep(max(delays) + 1)
        assert len(fired) == len(delays)

    return work


async def rearmed():
    loop, left = asyncio.get_running_loop(), iter(range(TIMERS))

    def again(delay):
        if next(left, None) is not None:
            loop.call_later(delay, again, delay)

    for index in range(100):
        again(1 + index / 100)
    await asyncio.sleep(TIMERS / 10)
    assert next(left, None) is None


async def timeouts_that_never_strike():
    loop = asyncio.get_running_loop()
    for _ in range(TIMERS):
        timeout = loop.call_later(30, print)
        await asyncio.sleep(0)
        timeout.cancel()


def run_ms(make_loop, work):
    loop = make_loop()
    elapsed = seconds(loop.run_until_complete, work())
    loop.close()
    return elapsed * 1e3


def compare(what, work, target=2, peers=("async-solipsism",)):
    def ours():
        with tickline.virtual():
            return run_ms(asyncio.new_event_loop, work)

    theirs = [lambda name=name: run_ms(PEERS[name], work) for name in peers]
    our_ms, *their_ms = best([ours, *theirs], rounds=5)
    for name, peer_ms in zip(peers, their_ms, strict=True):
        report(what, our_ms, name, peer_ms, "ms", target if peer_ms == min(their_ms) else None)


def compare_on_trio(what, *work):
    def ours():
        with tickline.virtual():
            return seconds(trio.run, *work) * 1e3

    def theirs():
        clock = trio.testing.MockClock(autojump_threshold=0)
        return seconds(lambda: trio.run(*work, clock=clock)) * 1e3

    our_ms, their_ms = best([ours, theirs], rounds=3)
    report(what, our_ms, "MockClock", their_ms, "ms", 2)


def run():
    # looptime takes over 100 us for each distinct deadline, so it runs only where there are few.
    compare("100,000 sleeps in one task", one_task)
    compare("10,000 tasks of 10 sleeps", many_tasks, 1.5, tuple(PEERS))
    compare("100,000 timers, all equal", armed_at([60] * TIMERS), peers=tuple(PEERS))
    compare("100,000 timers, descending", armed_at([n / 1000 for n in range(TIMERS, 0, -1)]))
    compare(
        "100,000 timers, scattered over 90 days",
        armed_at([n * 7919 % TIMERS * 77.7 for n in range(TIMERS)]),
    )
    compare("100,000 timers, re-armed in callbacks", rearmed)
    compare("100,000 timers, cancelled", timeouts_that_never_strike)
    compare_on_trio("trio, 10,000 sleeps in one task", one_task, trio.sleep, 10_000)
    compare_on_trio("trio, 2,000 tasks of 10 sleeps", many_trio_tasks)
