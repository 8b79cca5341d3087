"""The clocks: system, virtual and attached. Code that only reads and sleeps works on any."""

from __future__ import annotations

import functools
import os
import sys
import weakref
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar, overload

from . import _conditions, _dates
from ._native import Claim, Scheduler, date_ns, format_date, signed_ns, span_ns
from ._timeline import Status, Timeline
from ._timers import Interval, Timer, period_ns
from ._types import Date, Duration
from ._wall import Wall, given_ns

if TYPE_CHECKING:
    from concurrent.futures import Future

_Value = TypeVar("_Value")
_Self = TypeVar("_Self", bound="Clock")


class Clock:
    """Reads time, sleeps and arms timers; and advances, unless it follows real time.

    Now never goes back, and timers are armed on it. The date is a `wall`'s, which takes faults.
    """

    # A `virtual` block makes its clock without `__init__`, and sets `_core` alone.
    __slots__ = ("__dict__", "__weakref__", "_core")
    _timeline: weakref.ref[Timeline] | None = None
    _is_attached = False

    def __init__(self, core: Scheduler) -> None:
        self._core = core

    @functools.cached_property
    def _timers(self) -> set[Timer]:
        # Threads that come here at once must get the same set.
        return vars(self).setdefault("_timers", set())  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<tickline.{type(self).__name__} at {format_date(self.now_ns())}>"

    def now_ns(self) -> int:
        """Now, in nanoseconds since the epoch."""
        return self._core.now_ns()

    def now(self) -> datetime:
        """Now, in UTC."""
        return _dates.aware_utc(self.now_ns())

    def wall_ns(self) -> int:
        """The date that this process reads, faults included."""
        return self._core.wall_ns()

    def wall(self, host: str | None = None) -> Wall:
        """The wall of `host`, or with no host the wall common to all."""
        return Wall(self, self._core.wall(host))

    def own_wall(self) -> Wall:
        """The wall that this process reads: its host's, if it is attached under one."""
        return Wall(self, self._core.own_wall())

    @property
    def seed(self) -> int:
        """The timeline's seed."""
        return self._core.seed()

    @property
    def stall_limit(self) -> float:
        """How many real seconds something may keep time from moving."""
        return self._core.stall_limit_ns() / 1e9

    @stall_limit.setter
    def stall_limit(self, limit: Duration) -> None:
        self._core.set_stall_limit(limit)

    def sleep(self, duration: Duration) -> None:
        """Blocks for `duration`, running this clock's callbacks meanwhile."""
        self._core.sleep_until(self.now_ns() + signed_ns(duration))

    def sleep_until(self, time: Date | None = None, *, ns: int | None = None) -> None:
        """Blocks until now reaches `time`, or `ns` nanoseconds since the epoch."""
        self._core.sleep_until(given_ns(time, ns))

    async def sleep_async(self, duration: Duration) -> None:
        """Waits for `duration`."""
        await self.sleep_until_async(ns=self._core.now_for_arming_ns() + signed_ns(duration))

    async def sleep_until_async(self, time: Date | None = None, *, ns: int | None = None) -> None:
        """Waits until now reaches `time`, or `ns` nanoseconds since the epoch."""
        from . import _tasks

        if (deadline_ns := given_ns(time, ns)) > self._core.now_for_arming_ns():
            await _tasks.sleep(self._core, lambda box, key: box.arm(self._core, deadline_ns, key))
        else:
            await _tasks.let_others_run()

    def interval(self, period: Duration) -> Interval:
        """Ticks at now plus each whole `period`."""
        return Interval(self, period)

    def call_later(self, delay: Duration, callback: Callable[..., object], *args: Any) -> Timer:
        """Runs `callback(*args)` after `delay`."""
        deadline_ns = self._core.now_for_arming_ns() + signed_ns(delay)
        return Timer(self, self._core.arm, deadline_ns, callback, args)

    def call_at(self, time: Date, callback: Callable[..., object], *args: Any) -> Timer:
        """Runs `callback(*args)` when now reaches `time`."""
        return Timer(self, self._core.arm, date_ns(time), callback, args)

    def call_every(self, period: Duration, callback: Callable[..., object], *args: Any) -> Timer:
        """Runs `callback(*args)` at now plus each whole `period`, until it is cancelled."""
        return Timer(self, self._core.arm_every, period_ns(period), callback, args, True)

    def next_deadline_ns(self) -> int | None:
        """When this process's next timer is due."""
        return self._core.next_deadline_ns()

    def fileno(self) -> int:
        """A descriptor that is readable while `dispatch` has something to run.

        From now on, callbacks run only on the calling thread.
        """
        return self._core.fd()

    def dispatch(self) -> None:
        """Runs the callbacks that are due."""
        self._core.dispatch()

    def advance(self, duration: Duration) -> None:
        """Moves now by `duration`, stopping at each timer on the way."""
        self.advance_to(ns=self._core.after_ns(signed_ns(duration)))

    def advance_to(self, time: Date | None = None, *, ns: int | None = None) -> None:
        """Moves now to `time`, stopping at each timer on the way. The past leaves now alone."""
        self._core.begin_to(given_ns(time, ns), False, False).finish(None)

    def suspend(self, duration: Duration) -> None:
        """Moves now by `duration` in one leap. Overdue timers then fire once, late."""
        self._core.begin_to(self._core.after_ns(signed_ns(duration)), True, False).finish(None)

    def advance_until(
        self,
        condition: Callable[[], _Value | None] | Future[_Value],
        *,
        within: Duration | None = None,
    ) -> _Value:
        """Skips until `condition` gives something true, or is done, and gives that value.

        Raises NotReachedError once `within` has passed, or ProgramFailedError if a spawned
        program fails meanwhile.
        """
        awaited = _conditions.Blocking(condition)
        self._core.begin_until(_within_ns(within), False).finish(awaited.holds)
        return awaited.value()  # type: ignore[no-any-return]

    async def advance_async(self, duration: Duration) -> None:
        """`advance`, while the calling task's loop runs its other tasks and its I/O."""
        await self._move_async(signed_ns(duration), leaps=False)

    async def advance_to_async(self, time: Date | None = None, *, ns: int | None = None) -> None:
        """`advance_to`, while the calling task's loop runs its other tasks and its I/O."""
        from . import _tasks

        time_ns = given_ns(time, ns)
        await _tasks.advance(self._core, lambda: self._core.begin_to(time_ns, False, True))

    async def suspend_async(self, duration: Duration) -> None:
        """`suspend`, while the calling task's loop runs its other tasks and its I/O."""
        await self._move_async(signed_ns(duration), leaps=True)

    @overload
    async def advance_until_async(
        self,
        condition: Awaitable[_Value] | Future[_Value] | Callable[[], Awaitable[_Value | None]],
        *,
        within: Duration | None = None,
    ) -> _Value: ...

    @overload
    async def advance_until_async(
        self, condition: Callable[[], _Value | None], *, within: Duration | None = None
    ) -> _Value: ...

    async def advance_until_async(self, condition: Any, *, within: Duration | None = None) -> Any:
        """`advance_until`, for an awaitable too, or a predicate that is async."""
        from . import _tasks

        within_ns = _within_ns(within)
        with _conditions.InTask(condition) as awaited:
            await _tasks.advance(
                self._core, lambda: self._core.begin_until(within_ns, True), awaited.holds
            )
            return awaited.value()

    def hold(self) -> Claim:
        """Stops time, for every process and with no limit, until the claim is released."""
        return self._core.hold()

    def share(
        self, name: str | None = None, *, trace: str | os.PathLike[str] | None = None
    ) -> Timeline:
        """Opens a virtual clock to other processes. An attached one gives its own timeline.

        With `trace`, every process's timers and every fault are written to that file.
        """
        timeline = Timeline(self, name, trace)
        self._timeline = weakref.ref(timeline)
        return timeline

    def status(self) -> Status:
        """Who is on the clock, what is next, and what holds time."""
        return Status._of(self._core)

    def copy(self) -> VirtualClock:
        """A new clock with this one's now, seed and faults, and none of its timers."""
        copy = VirtualClock.__new__(VirtualClock)
        Clock.__init__(copy, self._core.copy())
        return copy

    def capsule(self) -> object:
        """This clock for C code in the process: a capsule named "tickline.clock".

        It holds a `tickline_clock *`, which C code must clone in order to keep.
        """
        return self._core.capsule()

    def install(self: _Self, *, skip: bool | None = None) -> _Self:
        """Puts the whole interpreter on this clock, until `uninstall` or the end of a `with`.

        With `skip`, a wait ends at once when every thread waits. That is the default, except for
        an attached clock, which another process advances. The system clock installs nothing.
        """
        if not self._core.is_system():
            self._core.install(self, not self._is_attached if skip is None else skip)
        return self

    def uninstall(self) -> None:
        """Undoes `install`. Waits that are under way go on with the time that they have left."""
        self._core.uninstall()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.uninstall()

    async def _move_async(self, by_ns: int, *, leaps: bool) -> None:
        from . import _tasks

        core = self._core
        await _tasks.advance(core, lambda: core.begin_to(core.after_ns(by_ns), leaps, True))

    def _is_shared(self) -> bool:
        timeline = self._timeline and self._timeline()
        return self._is_attached or bool(timeline and not timeline.closed)

    def _expect_callback(self) -> None:
        # A virtual clock's callbacks run inside its advances. No one here advances the others.
        if not isinstance(self, VirtualClock) and "asyncio" in sys.modules:
            from . import _tasks

            _tasks.dispatch_on_running_loop(self._core, self)


def _within_ns(within: Duration | None) -> int | None:
    return None if within is None else span_ns(within)


class SystemClock(Clock):
    """The machine's clock. Its now does not go back when the machine's date is stepped."""

    def __init__(self) -> None:
        super().__init__(Scheduler.system())


class VirtualClock(Clock):
    """A clock that moves only when it is advanced or, once installed, skips.

    It starts `at` a date, or at the real one. No advance or skip takes it more than `limit` on.
    """

    def __init__(
        self,
        at: Date | None = None,
        *,
        seed: int = 0,
        limit: Duration | None = None,
        stall_limit: Duration | None = None,
    ) -> None:
        super().__init__(Scheduler.new_virtual(at, seed, limit, stall_limit))


def attach() -> Clock:
    """The timeline that this process was started on, or the system clock if there is none.

    Raises TimelineLostError if there is one that cannot be reached.
    """
    core = Scheduler.attach()
    if core.is_system():
        return SystemClock()
    clock = Clock(core)
    clock._is_attached = True
    return clock
