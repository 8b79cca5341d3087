"""Ticks three times, then sleeps until a date. See ../README.md."""

import asyncio
import os
import sys

import tickline


def say(*words):
    os.write(1, " ".join(map(str, words)).encode() + b"\n")


async def main(name):
    clock = tickline.attach().install()
    start_ns, start_wall_ns = clock.now_ns(), clock.wall_ns()
    say(name, "start")
    ticks = clock.interval("1s")
    for _ in range(3):
        await ticks.tick_async()
        say(name, "tick", clock.now_ns() - start_ns)
    await clock.own_wall().sleep_until_async(ns=start_wall_ns + 5 * 10**9)
    say(name, "woke", clock.now_ns() - start_ns)


asyncio.run(main(sys.argv[1]))
