"""One deterministic virtual timeline for a whole system.

    with tickline.virtual("2030-01-01T00:00:00Z") as clock:
        time.sleep(3600)  # returns at once

Importing this package changes nothing.
"""

from typing import TYPE_CHECKING

try:
    from . import _native  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"cannot load tickline's native extension from {__path__[0]}\n"
        "help: install the wheel for this platform, or install from source with Rust on the PATH"
    ) from error

from . import escape_hatch, real
from ._clocks import Clock, SystemClock, VirtualClock, attach
from ._errors import (
    AlreadyAdvancingError,
    DamagedError,
    DivergedError,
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

if TYPE_CHECKING:
    from ._recording import Record, Replay, effect, record, recorded_events, replay, wrap_dbapi
else:

    def __getattr__(name):
        """Loads record and replay when one of their names is first used."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _recording

        return getattr(_recording, name)


__all__ = [
    "AlreadyAdvancingError",
    "Claim",
    "Clock",
    "DamagedError",
    "Date",
    "DivergedError",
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
    "Record",
    "Replay",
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
    "effect",
    "escape_hatch",
    "freeze_time",
    "naive_mode",
    "real",
    "real_time",
    "record",
    "recorded_events",
    "replay",
    "travel",
    "virtual",
    "wrap_dbapi",
]

__version__ = VERSION

naive_mode: NaiveMode = NaiveMode.MIXED
"""How `travel` reads a date with no zone."""
