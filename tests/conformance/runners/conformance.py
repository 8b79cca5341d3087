"""Runs one conformance script from standard input. See ../README.md."""

import sys
from decimal import Decimal

import tickline


def date(nanoseconds):
    return f"@{Decimal(nanoseconds).scaleb(-9):f}"


class Runner:
    def __init__(self):
        self.clock = None
        self.timers = {}
        self.inside = {}

    def run(self, command, *words):
        try:
            getattr(self, command)(*words)
        except (ValueError, tickline.Error):
            print("error")

    def fire(self, name, repeats=False):
        planned = [self.timers[name].deadline_ns] if repeats else []
        print(name, self.clock.now_ns(), *planned)
        for words in self.inside.pop(name, []):
            self.run(*words)

    def start(self, time_ns):
        self.clock = tickline.VirtualClock(date(time_ns))

    def at(self, name, time_ns):
        self.timers[name] = self.clock.call_at(date(time_ns), self.fire, name)

    def every(self, name, period_ns):
        self.timers[name] = self.clock.call_every(f"{period_ns}ns", self.fire, name, True)

    def at_wall(self, name, wall_ns):
        self.timers[name] = self.clock.wall().call_at(date(wall_ns), self.fire, name)

    def on(self, name, *words):
        self.inside.setdefault(name, []).append(words)

    def cancel(self, name):
        self.timers[name].cancel()

    def advance_to(self, time_ns):
        self.clock.advance_to(ns=int(time_ns))

    def suspend(self, duration_ns):
        self.clock.suspend(f"{duration_ns}ns")

    def now(self):
        print("now", self.clock.now_ns())

    def fault(self, *words):
        self.clock.wall().apply(" ".join(words))

    def wall(self):
        print("wall", self.clock.wall_ns())

    def host_fault(self, host, *words):
        self.clock.wall(host).apply(" ".join(words))

    def host_wall(self, host):
        print("wall", self.clock.wall(host).now_ns())

    def rng(self, seed, count):
        generator = tickline.Rng(int(seed))
        print("rng", *(generator.next_u32() for _ in range(int(count))))


runner = Runner()
for line in sys.stdin:
    runner.run(*line.split())
