"""A session that answers from a recording, in recorded order, and reaches nothing."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

from .._errors import DivergedError, Error
from .._native import Replayer, real_time
from .pump import Pump, Timer, Turn
from .session import AT_ONCE, BORROWED_LANE, MAIN_LANE, Call, Session, T, delay_ns, outside
from .values import Wire, decode, encode_arguments

# A thread that waits for its turn is woken when another acts. This only bounds a missed wake-up.
_LEAST_WAIT_SECONDS = 0.001

_Outcome = tuple[bool, Wire]


class ReplaySession(Session):
    is_replay = True

    def __init__(self, replayer: Replayer) -> None:
        super().__init__()
        self.replayer = replayer
        # The task that opened the block, and whether a failure has cancelled it.
        self.task = asyncio.current_task() if asyncio._get_running_loop() else None
        self.has_cancelled_task = False
        self._progress = threading.Event()

    def _new_pump(self, loop: asyncio.AbstractEventLoop) -> Pump:
        return _ReplayPump(self, loop)

    def is_anothers_turn(self) -> bool:
        """Whether the next event is that of a thread which may yet get to it."""
        mine, coming = self.lane(), self.replayer.next()
        if coming is None:
            # A thread that the recording did not wait for.
            return mine != MAIN_LANE
        lane = coming[0]
        is_alone = mine == MAIN_LANE and not self.live_lanes and lane != BORROWED_LANE
        return lane != mine and not is_alone

    def _in_turn(self, verb: Callable[..., T], *args: Any) -> T:
        while self.is_open and self.is_anothers_turn():
            with real_time():
                self._progress.wait(max(self.replayer.linger(), _LEAST_WAIT_SECONDS))
                self._progress.clear()
        self._check_open("an act")
        try:
            return verb(*args)
        finally:
            self.progressed()

    def progressed(self) -> None:
        if self.live_lanes:
            with real_time():
                self._progress.set()

    def read(self, source: str, real: float) -> Any:
        return self._in_turn(self.replayer.read, source)

    def draw(self, source: str, real: float) -> Any:
        return self._in_turn(self.replayer.draw, source)

    def draw_bytes(self, source: str, real: bytes) -> bytes:
        return self._in_turn(self.replayer.draw_bytes, source, len(real))

    def arm(self, name: str, seconds: float) -> int:
        return self._in_turn(self.replayer.arm, name, delay_ns(seconds))

    def cancel(self, id: int) -> None:
        # asyncio cancels timers where it expects no error. The failure is kept, and ends the block.
        try:
            if self.is_open:
                self._in_turn(self.replayer.cancel, id)
        except Error:
            for pump in list(self.pumps.values()):
                if pump.loop is asyncio._get_running_loop():
                    pump.schedule()

    def sleep(self, seconds: float) -> None:
        timer = self.arm("time.sleep", seconds)
        self._in_turn(self._take_firing, timer)

    def _take_firing(self, timer: int) -> None:
        coming = self.replayer.next()
        if coming is None or coming[1] != timer or self.replayer.turn()[0] != timer:
            self.replayer.diverge(f"a wait for #{timer} (time.sleep)")

    def begin(self, call: Call) -> int:
        self._check_open(call.name)
        arguments = outside(encode_arguments, call.arguments)
        return self._in_turn(self.replayer.call, call.kind, call.name, arguments)

    def perform(self, call: Call, real: Callable[[], T]) -> T:
        result: T = _unwrap(self._in_turn(self.replayer.outcome, self.begin(call)))
        return result

    def perform_as_is(self, call: Call, real: Callable[[], Any]) -> Any:
        id = self.begin(call)
        is_at_once = self._in_turn(self.replayer.ends_next_as, id, AT_ONCE)
        if is_at_once or asyncio._get_running_loop() is None:
            return _unwrap(self._in_turn(self.replayer.outcome, id))
        return self.outcome(id, call, real)

    async def outcome(self, id: int, call: Call, real: Callable[[], Awaitable[T]]) -> T:
        pump = self.pump(asyncio.get_running_loop())
        assert isinstance(pump, _ReplayPump)
        turn = Turn(pump.loop)
        outcome: _Outcome | None = None

        def give(given: _Outcome | None) -> None:
            nonlocal outcome
            outcome = given
            turn.give()

        pump.expect(id, give)
        cancelled = None
        while (latest := await turn.wait()) is not None:
            cancelled = latest
        if outcome is None:
            self.replayer.check()
            raise cancelled or _too_late(call.name)
        try:
            result: T = _unwrap(outcome)
        except asyncio.CancelledError as recorded:
            # A cancel scope knows its own cancellation by the message.
            raise cancelled or recorded from None
        return result

    def refuse(self, what: str, advice: str) -> NoReturn:
        self._check_open(what)
        self.replayer.diverge(f"{what} ({advice})")

    def _check_open(self, what: str) -> None:
        if not self.is_open:
            raise _too_late(what)

    def finish(self) -> list[int]:
        try:
            return self._in_turn(self.replayer.finish)
        finally:
            self.is_open = False
            for pump in list(self.pumps.values()):
                assert isinstance(pump, _ReplayPump)
                if not pump.loop.is_closed():
                    pump.loop.call_soon_threadsafe(pump.let_go, context=pump.context)
            self.pumps.clear()


def _too_late(what: str) -> DivergedError:
    return DivergedError(f"refused {what}: its replay has ended, and never reaches the real world")


def _unwrap(outcome: _Outcome) -> Any:
    is_ok, wire = outcome
    value = outside(decode, wire)
    if is_ok:
        return value
    raise value if isinstance(value, BaseException) else Exception(value)


class _ReplayPump(Pump):
    session: ReplaySession

    def __init__(self, session: ReplaySession, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(session, loop)
        # What to do at the turn of each timer and call. It gets None if the turn will never come.
        self._expected: dict[int, Callable[[_Outcome | None], None]] = {}
        self._pause: asyncio.Handle | None = None
        self._is_held = False
        self._has_failed = False

    def expect(self, id: int, give: Callable[[_Outcome | None], None]) -> None:
        self._expected[id] = give
        self.schedule()

    def forget(self, id: int) -> None:
        self._expected.pop(id, None)

    def give_next(self) -> None:
        if self._pause is not None:
            self._pause.cancel()
            self._pause = None
        if self._is_held or not self.session.is_open:
            return
        try:
            self.session.replayer.check()
            if self._expected:
                self._take_turn()
        except Error:
            self._fail()

    def _take_turn(self) -> None:
        replayer = self.session.replayer
        if self.session.is_anothers_turn():
            id, outcome, seconds = None, None, replayer.linger()
        else:
            id, outcome, seconds = replayer.turn()
        if id is not None:
            self.session.progressed()
            self._expected.pop(id, lambda _: None)(outcome)
        if seconds > 0:
            self._pause = self.later(seconds, self.schedule)
        else:
            self.schedule()

    def _fail(self) -> None:
        """Ends the program, which may be waiting for what will never come."""
        self._has_failed, had_failed = True, self._has_failed
        self.let_go()
        session = self.session
        if had_failed:
            return
        if session.task is None or session.task.get_loop() is not self.loop:
            for task in asyncio.all_tasks(self.loop):
                task.cancel()
        else:
            session.has_cancelled_task = session.task.cancel()

    def let_go(self) -> None:
        expected, self._expected = self._expected, {}
        for give in expected.values():
            give(None)

    def start(self, timer: Timer) -> None:
        def give(outcome: _Outcome | None) -> None:
            if outcome is None and not self._has_failed:
                # The block is over, so this is an ordinary timer again.
                timer.real = self.later(timer.delay, timer.fire)
            else:
                timer.fire()

        self.expect(timer.id, give)

    def when_done(self, id: int, work: asyncio.Future[Any], give: Callable[[], None]) -> None:
        def go_on(_: object) -> None:
            self._is_held = False
            give()
            self.schedule()

        def hold(outcome: _Outcome | None) -> None:
            self._is_held = outcome is not None
            work.add_done_callback(go_on, context=self.context)

        self.expect(id, hold)
