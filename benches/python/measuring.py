"""Best of N, taken in turns with the peer."""

import gc
import time
import timeit
from datetime import datetime

import tickline

ROUNDS = 15


def best(contenders, rounds=ROUNDS):
    """Each contender's least time. Taking turns spreads a noisy machine's slow spells evenly."""
    times = [[measure() for measure in contenders] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def report(what, ours, peer, theirs, unit, target=None):
    ratio = theirs / ours
    verdict = (
        "" if target is None else f"  target {target}x: {'met' if ratio >= target else 'MISSED'}"
    )
    print(f"{what:<48}{ours:>9.1f} {unit}  {peer:<16}{theirs:>9.1f} {unit} {ratio:>6.2f}x{verdict}")


def per_call_ns(statement, calls, **names):
    names |= {"time": time, "datetime": datetime}
    return (
        timeit.timeit(statement, timer=tickline.real.perf_counter, globals=names, number=calls)
        / calls
        * 1e9
    )


def seconds(work, *args):
    gc.collect()
    start = tickline.real.perf_counter()
    work(*args)
    return tickline.real.perf_counter() - start
