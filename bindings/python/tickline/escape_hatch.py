"""The real date while travelling, under the names that time-machine gives it."""

from __future__ import annotations

import datetime as _datetime
import time as _time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ._native import is_travelling, real_time

__all__ = ["datetime", "is_travelling", "time"]


def _on_real_time(owner: object, names: str) -> SimpleNamespace:
    def reader(name: str) -> Callable[..., Any]:
        def read(*args: Any, **kwargs: Any) -> Any:
            with real_time():
                return getattr(owner, name)(*args, **kwargs)

        return read

    return SimpleNamespace(**{name: reader(name) for name in names.split()})


time = _on_real_time(
    _time,
    "clock_gettime clock_gettime_ns gmtime localtime monotonic monotonic_ns strftime time time_ns",
)
datetime = SimpleNamespace(
    date=_on_real_time(_datetime.date, "today"),
    datetime=_on_real_time(_datetime.datetime, "now today utcnow"),
)
