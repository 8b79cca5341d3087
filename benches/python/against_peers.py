"""tickline beside time-machine, async-solipsism and looptime: best of N, taken in turns."""

import asyncio
import gc
import sys
import time
import timeit
import types
from datetime import datetime, timezone

import async_solipsism
import looptime
import time_machine

import tickline

ROUNDS = 15
DATE = datetime(2030, 1, 1)


def best(contenders, rounds=ROUNDS):
    """Each contender's least time. Taking turns spreads a noisy machine's slow spells evenly."""
    times = [[measure() for measure in contenders] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def report(what, ours, peer, theirs, unit, target=None):
    ratio = theirs / ours
    verdict = (
        "" if target is None else f"  target {target}x: {'met' if ratio >= target else 'MISSED'}"
    )
    print(f"{what:<44}{ours:>8.0f} {unit}  {peer:<16}{theirs:>8.0f} {unit} {ratio:>6.1f}x{verdict}")


def per_call_ns(statement, calls, **names):
    names |= {"time": time, "datetime": datetime}
    return (
        timeit.timeit(statement, timer=tickline.real.perf_counter, globals=names, number=calls)
        / calls
        * 1e9
    )


def entering(what, ours, destination=DATE):
    def timed(block):
        return lambda: per_call_ns("with block(to): pass", 3000, block=block, to=destination)

    our_ns, their_ns = best([timed(ours), timed(time_machine.travel)])
    report(f"enter and leave, {what}", our_ns, "time-machine", their_ns, "ns", 2)


def inside(block, statement):
    def measure():
        with block():
            return per_call_ns(statement, 50_000)

    return measure


def dates():
    entering("travel to a datetime", tickline.travel)
    entering("travel to a timestamp", tickline.travel, 1_893_456_000)
    entering("travel to a UTC datetime", tickline.travel, DATE.replace(tzinfo=timezone.utc))
    entering("travel to text", tickline.travel, "2030-01-01T00:00:00+00:00")
    entering("virtual", tickline.virtual)
    for statement, target in [("time.time()", 8), ("datetime.now()", 3)]:
        blocks = {
            "stopped travel": (
                lambda: tickline.travel(DATE, tick=False),
                lambda: time_machine.travel(DATE, tick=False),
            ),
            "ticking travel": (lambda: tickline.travel(DATE), lambda: time_machine.travel(DATE)),
            "virtual": (lambda: tickline.virtual(DATE), lambda: time_machine.travel(DATE)),
        }
        for name, pair in blocks.items():
            ours, theirs = best([inside(block, statement) for block in pair])
            report(f"{statement}, {name}", ours, "time-machine", theirs, "ns", target)


async def one_task():
    for _ in range(100_000):
        await asyncio.sleep(1)


async def many_tasks():
    async def task(index):
        for _ in range(10):
            await asyncio.sleep(1 + index % 100 / 100)

    await asyncio.gather(*map(task, range(10_000)))


def run_ms(make_loop, work):
    gc.collect()
    loop, start = make_loop(), tickline.real.perf_counter()
    loop.run_until_complete(work())
    elapsed = tickline.real.perf_counter() - start
    loop.close()
    return elapsed * 1e3


def sleeps(what, work, target):
    def ours():
        with tickline.virtual():
            return run_ms(asyncio.new_event_loop, work)

    peers = {
        "async-solipsism": lambda: run_ms(async_solipsism.EventLoop, work),
        "looptime": lambda: run_ms(
            lambda: looptime.patch_event_loop(asyncio.new_event_loop()), work
        ),
    }
    # A peer that is several times behind the other needs no second run to show it.
    first = {name: measure() for name, measure in peers.items()}
    close = [name for name in peers if first[name] < 3 * min(first.values())]
    our_ms, *their_ms = best([ours, *(peers[name] for name in close)], rounds=5)
    times = first | dict(zip(close, their_ms, strict=True))
    for name, theirs in times.items():
        report(what, our_ms, name, theirs, "ms", target if theirs == min(times.values()) else None)


def outside_a_block():
    with tickline.virtual():
        time.sleep(3600)
        time.monotonic()
    for name in ("time", "monotonic"):
        functions = getattr(time, name), getattr(tickline.real, name)
        ours, theirs = best([lambda f=f: per_call_ns("f()", 200_000, f=f) for f in functions])
        report(f"time.{name}() after a block", ours, "never hooked", theirs, "ns")


def main():
    dates()
    sys.modules.update({f"filler{n}": types.ModuleType(f"filler{n}") for n in range(5000)})
    entering("travel, 5,000 more modules", tickline.travel)
    sleeps("100,000 sleeps in one task", one_task, 2)
    sleeps("10,000 tasks of 10 sleeps", many_tasks, 1.5)
    outside_a_block()


main()
