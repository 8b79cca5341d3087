"""A session that lets the program reach the real world, and writes down what it gets."""

from __future__ import annotations

import asyncio
import collections
import inspect
import time
from collections.abc import Awaitable, Callable
from typing import Any

from .._native import Recorder
from .pump import Pump, Timer, Turn
from .session import AT_ONCE, Call, Session, T, current, delay_ns, outside
from .values import Wire, encode_arguments, encode_result, encode_thrown


class RecordSession(Session):
    is_replay = False

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def _new_pump(self, loop: asyncio.AbstractEventLoop) -> Pump:
        return _RecordPump(self, loop)

    def read(self, source: str, real: float) -> float:
        self.recorder.read(self.lane(), source, real)
        return real

    def draw(self, source: str, real: float) -> float:
        self.recorder.draw(self.lane(), source, real)
        return real

    def draw_bytes(self, source: str, real: bytes) -> bytes:
        self.recorder.draw(self.lane(), source, real)
        return real

    def arm(self, name: str, seconds: float) -> int:
        return self.recorder.arm(self.lane(), name, delay_ns(seconds))

    def cancel(self, id: int) -> None:
        self.recorder.cancel(self.lane(), id)

    def sleep(self, seconds: float) -> None:
        timer = self.arm("time.sleep", seconds)
        outside(time.sleep, seconds)
        self.recorder.fire(self.lane(), timer)

    def begin(self, call: Call) -> int:
        try:
            arguments = outside(encode_arguments, call.arguments)
            return self.recorder.call(self.lane(), call.kind, call.name, arguments, call.parameters)
        except Exception as error:
            self.refuse(f"the arguments of {call.name}: {error}", "pass it plain data")
            return 0

    def perform(self, call: Call, real: Callable[[], T]) -> T:
        id = self.begin(call)
        try:
            result = outside(real)
        except BaseException as error:
            self.complete(id, False, self._encode(call, False, error))
            raise
        self.complete(id, True, self._encode(call, True, result))
        return result

    def perform_as_is(self, call: Call, real: Callable[[], Any]) -> Any:
        id = self.begin(call)
        try:
            result = outside(real)
        except BaseException as error:
            self.complete(id, False, (AT_ONCE, self._encode(call, False, error)))
            raise
        if inspect.isawaitable(result):
            return self.outcome(id, call, lambda: result)
        self.complete(id, True, (AT_ONCE, self._encode(call, True, result)))
        return result

    async def outcome(self, id: int, call: Call, real: Callable[[], Awaitable[T]]) -> T:
        # It stays in the caller's task, whose cancellation and context it may rely on.
        result: Any
        token = current.set(None)
        try:
            is_ok, result = True, await real()
        except (Exception, asyncio.CancelledError) as error:
            is_ok, result = False, error
        current.reset(token)
        wire = self._encode(call, is_ok, result)

        pump = self.pump(asyncio.get_running_loop())
        assert isinstance(pump, _RecordPump)
        turn = Turn(pump.loop)

        def give() -> None:
            self.complete(id, is_ok, wire)
            turn.give()

        pump.offer(give)
        while (cancelled := await turn.wait()) is not None:
            is_ok, result = False, cancelled
            wire = self._encode(call, False, cancelled)
        if is_ok:
            return result  # type: ignore[no-any-return]
        raise result

    def complete(self, id: int, is_ok: bool, wire: Wire) -> None:
        self.recorder.complete(self.lane(), id, is_ok, wire)

    def refuse(self, what: str, advice: str) -> None:
        self.recorder.fail(f"it cannot hold {what}\nhelp: {advice}")

    def _encode(self, call: Call, is_ok: bool, value: object) -> Wire:
        try:
            return outside(encode_result if is_ok else encode_thrown, value)
        except Exception as error:
            advice = "return plain data, dataclasses, named tuples or enums"
            self.refuse(f"the outcome of {call.name}: {error}", advice)
            return None


class _RecordPump(Pump):
    session: RecordSession

    def __init__(self, session: RecordSession, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(session, loop)
        self._arrived: collections.deque[Callable[[], None]] = collections.deque()

    def offer(self, give: Callable[[], None]) -> None:
        self._arrived.append(give)
        self.schedule()

    def give_next(self) -> None:
        if self._arrived:
            self._arrived.popleft()()
        if self._arrived:
            self.schedule()

    def start(self, timer: Timer) -> None:
        def give() -> None:
            if not timer.cancelled():
                self.session.recorder.fire(self.session.lane(), timer.id)
                timer.fire()

        timer.real = self.later(timer.delay, self.offer, give)

    def when_done(self, id: int, work: asyncio.Future[Any], give: Callable[[], None]) -> None:
        def complete() -> None:
            self.session.complete(id, True, None)
            give()

        work.add_done_callback(lambda _: self.offer(complete), context=self.context)
