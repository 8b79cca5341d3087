"""Waking threads. No peer does that, so it stands beside threads that hand a plain lock on."""

import threading
import time

from measuring import best, report

import tickline

WAKES = 20_000


def each_us(count, work):
    """Runs `work(index, rounds)` on `count` threads, and times the rounds in the middle."""
    rounds, marks = WAKES // count, []

    def timed_rounds(index):
        for turn in range(rounds + 4):
            if index == 0 and turn in (2, rounds + 2):
                marks.append(tickline.real.perf_counter())
            yield

    threads = [threading.Thread(target=work, args=(n, timed_rounds(n))) for n in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return (marks[1] - marks[0]) / WAKES * 1e6


def on_the_clock(count):
    def work(index, rounds):
        time.sleep(index / count)
        for _ in rounds:
            time.sleep(1)

    with tickline.virtual(stall_limit="1h"):
        return each_us(count, work)


def by_plain_locks(count):
    def work(index, rounds):
        for _ in rounds:
            locks[index].acquire()
            locks[(index + 1) % count].release()

    locks = [threading.Lock() for _ in range(count)]
    for lock in locks[1:]:
        lock.acquire()
    return each_us(count, work)


def run():
    for count in (10, 100, 1000):
        ours, floor = best([lambda n=count: on_the_clock(n), lambda n=count: by_plain_locks(n)], 3)
        report(f"a wake, among {count} sleeping threads", ours, "a plain lock", floor, "us")
