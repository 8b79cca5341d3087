"""Entering a block and reading the date, beside time-machine."""

import sys
import time
import types
from datetime import datetime, timezone

import time_machine
from measuring import best, per_call_ns, report

import tickline

DATE = datetime(2030, 1, 1)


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
    entering("virtual at a datetime", tickline.virtual)
    entering("virtual at a timestamp", tickline.virtual, 1_893_456_000)
    entering("virtual at text", tickline.virtual, "2030-01-01T00:00:00+00:00")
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


def outside_a_block():
    with tickline.virtual():
        time.sleep(3600)
        time.monotonic()
    for name in ("time", "monotonic"):
        functions = getattr(time, name), getattr(tickline.real, name)
        ours, theirs = best([lambda f=f: per_call_ns("f()", 200_000, f=f) for f in functions])
        report(f"time.{name}() after a block", ours, "never hooked", theirs, "ns")


def run():
    dates()
    sys.modules.update({f"filler{n}": types.ModuleType(f"filler{n}") for n in range(5000)})
    entering("travel, 5,000 more modules", tickline.travel)
    outside_a_block()
