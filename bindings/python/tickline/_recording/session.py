"""One recording or replay, as the hooks see it, and which one the running code belongs to."""

from __future__ import annotations

import abc
import asyncio
import collections
import contextlib
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

if TYPE_CHECKING:
    from .pump import Pump

T = TypeVar("T")

# Wraps the outcome of a function that might have returned an awaitable, and did not.
AT_ONCE = "sync"
# The lane of the thread that opened the session, and of those that only borrow its context.
MAIN_LANE = ""
BORROWED_LANE = "thread"

current: ContextVar[Session | None] = ContextVar("tickline_session", default=None)
# A module is loaded once, so whether that falls inside a block is chance. Its reads are left out.
is_importing: ContextVar[bool] = ContextVar("tickline_is_importing", default=False)


class Call(NamedTuple):
    kind: str
    name: str
    arguments: object
    parameters: Sequence[str] = ()
    """What the items of `arguments` are called, for redaction."""


class Session(abc.ABC):
    """Each thread's events have a lane of their own. A replay makes lanes take their turns."""

    is_replay: bool

    def __init__(self) -> None:
        self.is_open = True
        self.pumps: dict[asyncio.AbstractEventLoop, Pump] = {}
        self.live_lanes: set[str] = set()
        self._lanes = {threading.get_ident(): MAIN_LANE}
        self._started: collections.Counter[str] = collections.Counter()

    def lane(self) -> str:
        return self._lanes.get(threading.get_ident(), BORROWED_LANE)

    def new_lane(self) -> str:
        """Names work that the calling thread hands to another, alike in every run."""
        parent = self.lane()
        self._started[parent] += 1
        lane = f"{parent}.{self._started[parent]}" if parent else f"thread {self._started[parent]}"
        self.live_lanes.add(lane)
        return lane

    @contextlib.contextmanager
    def in_lane(self, lane: str) -> Iterator[None]:
        self._lanes[threading.get_ident()] = lane
        token = current.set(self)
        try:
            yield
        finally:
            current.reset(token)
            del self._lanes[threading.get_ident()]
            self.live_lanes.discard(lane)

    def pump(self, loop: asyncio.AbstractEventLoop) -> Pump:
        if loop not in self.pumps:
            self.pumps[loop] = self._new_pump(loop)
        return self.pumps[loop]

    @abc.abstractmethod
    def _new_pump(self, loop: asyncio.AbstractEventLoop) -> Pump: ...

    @abc.abstractmethod
    def read(self, source: str, real: float) -> Any: ...

    @abc.abstractmethod
    def draw(self, source: str, real: float) -> Any: ...

    @abc.abstractmethod
    def draw_bytes(self, source: str, real: bytes) -> bytes: ...

    @abc.abstractmethod
    def arm(self, name: str, seconds: float) -> int: ...

    @abc.abstractmethod
    def cancel(self, id: int) -> None: ...

    @abc.abstractmethod
    def sleep(self, seconds: float) -> None: ...

    @abc.abstractmethod
    def begin(self, call: Call) -> int: ...

    @abc.abstractmethod
    def perform(self, call: Call, real: Callable[[], T]) -> T: ...

    @abc.abstractmethod
    def perform_as_is(self, call: Call, real: Callable[[], Any]) -> Any:
        """As `perform`, but gives an awaitable if `real` does."""

    @abc.abstractmethod
    async def outcome(self, id: int, call: Call, real: Callable[[], Awaitable[T]]) -> T: ...

    @abc.abstractmethod
    def refuse(self, what: str, advice: str) -> None:
        """The program does what cannot be recorded. A recording stops, and a replay fails."""

    async def perform_async(self, call: Call, real: Callable[[], Awaitable[T]]) -> T:
        if asyncio._get_running_loop() is None:
            self.refuse(f"{call.name} outside asyncio", "other event loops are not recorded")
            return await real()
        return await self.outcome(self.begin(call), call, real)


def open_session() -> Session | None:
    """The session that gets the running code's reads, draws and timers."""
    session = current.get()
    return session if session is not None and session.is_open and not is_importing.get() else None


def call_session() -> Session | None:
    """The session that gets its calls. What is left of a replayed program stays off the world."""
    session = current.get()
    return session if session is not None and (session.is_open or session.is_replay) else None


def outside(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    token = current.set(None)
    try:
        return function(*args, **kwargs)
    finally:
        current.reset(token)


def delay_ns(seconds: float) -> int:
    """Held to what a recording can say, since a delay may be infinite."""
    return round(min(seconds, 9e9) * 1e9) if seconds > 0 else 0
