"""Spawns commands on a timeline and advances it. See ../README.md."""

import itertools
import sys

import tickline

clock = tickline.VirtualClock("2030-01-01T00:00:00Z")
start_ns = clock.now_ns()


def say(event):
    print(f"advancer {event} {clock.now_ns() - start_ns}\n", end="", flush=True)


with clock.share() as timeline:
    for is_separator, words in itertools.groupby(sys.argv[1:], "--".__eq__):
        if not is_separator:
            host, *command = words
            timeline.spawn(command, host=host, preload=False)
    clock.call_later("2s", say, "timer")
    clock.advance("4s")
    clock.wall().jump("+500ms")
    clock.advance("2s")
    say("done")
