"""The machine's own clocks, whatever is installed.

Use these to time a test, as `time.monotonic` and `time.perf_counter` keep the time that a block
skipped.
"""

from __future__ import annotations

import time as _time

from ._native import original as _original

__all__ = [
    "monotonic",
    "monotonic_ns",
    "perf_counter",
    "perf_counter_ns",
    "sleep",
    "time",
    "time_ns",
]

time = _original(_time.time)
time_ns = _original(_time.time_ns)
monotonic = _original(_time.monotonic)
monotonic_ns = _original(_time.monotonic_ns)
perf_counter = _original(_time.perf_counter)
perf_counter_ns = _original(_time.perf_counter_ns)
sleep = _original(_time.sleep)
