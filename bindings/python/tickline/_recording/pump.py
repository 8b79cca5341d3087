"""Gives a program on an event loop what comes from outside, one event at a time.

An event is given only once all that the last one made runnable has run, when recording as in
replay. So the order of events settles the order of everything else.
"""

from __future__ import annotations

import abc
import asyncio
import contextvars
from collections.abc import Callable
from typing import Any

from .._native import MOST_TURNS_TO_SETTLE
from .session import Session, current, outside


class Pump(abc.ABC):
    def __init__(self, session: Session, loop: asyncio.AbstractEventLoop) -> None:
        self.session = session
        self.loop = loop
        # In no session, so that the pump's own callbacks do not count as the program's.
        self.context = contextvars.Context()
        self._is_stirred = False
        self._is_scheduled = False
        self._rounds = 0

    def stir(self) -> None:
        """The program has made one of its callbacks ready."""
        self._is_stirred = True
        self.schedule()

    def schedule(self) -> None:
        if not self._is_scheduled:
            self._is_scheduled = True
            self.loop.call_soon(self._run, context=self.context)

    def later(self, seconds: float, callback: Callable[..., None], *args: Any) -> asyncio.Handle:
        """A timer that is not the program's."""
        return outside(self.loop.call_later, seconds, callback, *args, context=self.context)

    def _run(self) -> None:
        self._is_scheduled = False
        was_stirred, self._is_stirred = self._is_stirred, False
        self._rounds = self._rounds + 1 if was_stirred else 0
        if self._rounds % MOST_TURNS_TO_SETTLE == 0:
            self.give_next()
        if was_stirred:
            self.schedule()

    @abc.abstractmethod
    def give_next(self) -> None: ...

    @abc.abstractmethod
    def start(self, timer: Timer) -> None: ...

    @abc.abstractmethod
    def when_done(self, id: int, work: asyncio.Future[Any], give: Callable[[], None]) -> None:
        """Ends the call `id` and calls `give`, in its turn, once `work` is done."""

    def forget(self, id: int) -> None:  # noqa: B027
        """The program has given up on the timer or call `id`."""


class Timer:
    """What `call_later` and `call_at` give in a session."""

    def __init__(
        self,
        pump: Pump,
        name: str,
        delay: float,
        run: Callable[[], object],
        context: contextvars.Context | None,
    ) -> None:
        self.delay = delay
        self.id = pump.session.arm(name, delay)
        self.real: asyncio.Handle | None = None
        self._pump = pump
        self._run = run
        self._context = context or contextvars.copy_context()
        self._when = outside(pump.loop.time) + delay
        self._is_cancelled = False
        self._has_fired = False
        pump.start(self)

    def fire(self) -> None:
        self._has_fired = True
        self._pump.loop.call_soon(self._run_unless_cancelled, context=self._context)

    def _run_unless_cancelled(self) -> None:
        if not self._is_cancelled:
            self._run()

    def cancel(self) -> None:
        was_pending = not (self._is_cancelled or self._has_fired)
        self._is_cancelled = True
        if not was_pending:
            return
        if self.real is not None:
            self.real.cancel()
        self._pump.forget(self.id)
        if current.get() is self._pump.session:
            self._pump.session.cancel(self.id)

    def cancelled(self) -> bool:
        return self._is_cancelled

    def when(self) -> float:
        session = self._pump.session
        return float(session.read("timer.when", self._when)) if session.is_open else self._when

    def get_context(self) -> contextvars.Context:
        return self._context


class Turn:
    """A call's turn to end. Being cancelled is an outcome like any other, and waits for it too."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._future: asyncio.Future[None] | None = None
        self._has_come = False

    def give(self) -> None:
        self._has_come = True
        if self._future is not None and not self._future.done():
            self._future.set_result(None)

    async def wait(self) -> asyncio.CancelledError | None:
        """Gives a cancellation that came before the turn. One that came after it is raised."""
        if self._has_come:
            return None
        self._future = self._loop.create_future()
        try:
            await self._future
        except asyncio.CancelledError as cancelled:
            if self._has_come:
                raise
            return cancelled
        return None
