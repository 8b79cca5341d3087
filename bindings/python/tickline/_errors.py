"""What can go wrong. A bad date or duration is a ValueError or a TypeError instead."""


class Error(Exception):
    """The base of tickline's own errors."""

    __module__ = "tickline"

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:
            cls.__module__ = "tickline"


class StalledError(Error):
    """Something kept time from moving for the stall limit, or everything waited that long."""


class LimitError(Error):
    """A block's virtual time would have passed its `limit`."""


class NotReachedError(Error):
    """An advance-until ran out of time before its condition held."""


class AlreadyAdvancingError(Error):
    """Another thread or process is the advancer."""


class NeedsAsyncError(Error):
    """A participant waits on this process, which a synchronous advance cannot serve."""


class ProgramFailedError(Error):
    """A spawned program failed during an advance-until."""


class TimelineLostError(Error):
    """The shared timeline cannot be reached, was closed, or its owner died."""


class UnsupportedError(Error):
    """This clock, interpreter, event loop or platform cannot do that."""


class OperatingSystemError(Error):
    """The operating system refused something."""


class DivergedError(Error):
    """A replayed program did not do what was recorded."""

    sequence: int | None = None
    """The event that should have come next."""
    expected: str | None = None
    actual: str | None = None


class DamagedError(Error):
    """A recording is corrupt, cut short or oversized, or is not a recording."""


class StateError(Error, RuntimeError):
    """Something was started twice, or stopped without being started."""


class NaiveDateError(Error, ValueError, RuntimeError):
    """`travel` was given a date with no zone, and `naive_mode` is ERROR."""


class InternalError(Error):
    """A bug in tickline."""
