"""One deterministic virtual timeline for a whole system.

    with tickline.virtual("2030-01-01T00:00:00Z") as clock:
        time.sleep(3600)  # returns at once

Importing this package changes nothing.
"""

from . import escape_hatch, real
from ._clocks import Clock, SystemClock, VirtualClock, attach
from ._errors import (
    AlreadyAdvancingError,
    Error,
    InternalError,
    LimitError,
    NaiveDateError,
    NeedsAsyncError,
    NotReachedError,
    OperatingSystemError,
    ProgramFailedError,
    StalledError,
    StateError,
    TimelineLostError,
    UnsupportedError,
)
from ._freeze import FrozenTime, configure, freeze_time
from ._native import VERSION, Claim, Rng, can_share, real_time
from ._timeline import Participant, Status, Timeline
from ._timers import Interval, Timer
from ._travel import NaiveMode, Traveller, travel
from ._types import Date, Duration
from ._virtual import virtual
from ._wall import Wall

__all__ = [
    "AlreadyAdvancingError",
    "Claim",
    "Clock",
    "Date",
    "Duration",
    "Error",
    "FrozenTime",
    "InternalError",
    "Interval",
    "LimitError",
    "NaiveDateError",
    "NaiveMode",
    "NeedsAsyncError",
    "NotReachedError",
    "OperatingSystemError",
    "Participant",
    "ProgramFailedError",
    "Rng",
    "StalledError",
    "StateError",
    "Status",
    "SystemClock",
    "Timeline",
    "TimelineLostError",
    "Timer",
    "Traveller",
    "UnsupportedError",
    "VirtualClock",
    "Wall",
    "attach",
    "can_share",
    "configure",
    "escape_hatch",
    "freeze_time",
    "naive_mode",
    "real",
    "real_time",
    "travel",
    "virtual",
]

__version__ = VERSION

naive_mode: NaiveMode = NaiveMode.MIXED
"""How `travel` reads a date with no zone."""
