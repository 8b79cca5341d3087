"""What an advance-until waits for."""

from __future__ import annotations

from collections.abc import Awaitable
from typing import Any


class Blocking:
    """A predicate, or a future from `concurrent.futures`."""

    def __init__(self, condition: Any) -> None:
        self._future = condition if hasattr(condition, "add_done_callback") else None
        self._predicate = condition
        self._value: Any = None
        if isinstance(condition, Awaitable):
            raise TypeError(f"{condition!r} must be awaited: use advance_until_async")
        if self._future is None and not callable(condition):
            raise TypeError(f"{condition!r} is not a condition: give a function or a future")

    def holds(self) -> bool:
        """Tests the condition."""
        if self._future is not None:
            return bool(self._future.done())
        self._value = self._predicate()
        if isinstance(self._value, Awaitable):
            return self._start(self._value)
        return bool(self._value)

    def value(self) -> Any:
        """What it gave, once it holds."""
        return self._value if self._future is None else self._future.result()

    def _start(self, answer: Awaitable[Any]) -> bool:
        getattr(answer, "close", int)()
        raise TypeError(f"{self._predicate!r} is async: use advance_until_async")


class InTask(Blocking):
    """Those, an awaitable, or an async predicate, which is asked again once it has answered."""

    def __init__(self, condition: Any) -> None:
        import asyncio

        self._own_task: asyncio.Future[Any] | None = None
        self._question: asyncio.Future[Any] | None = None
        if not isinstance(condition, Awaitable):
            super().__init__(condition)
            return
        self._future = asyncio.ensure_future(condition)
        if self._future is not condition:
            self._own_task = self._future

    def holds(self) -> bool:
        """Tests the condition."""
        if self._question is not None:
            if not self._question.done():
                return False
            self._value, self._question = self._question.result(), None
            if self._value:
                return True
        return super().holds()

    def _start(self, answer: Awaitable[Any]) -> bool:
        import asyncio

        self._question = asyncio.ensure_future(answer)
        return False

    def __enter__(self) -> InTask:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        for task in (self._own_task, self._question):
            if task is not None:
                task.cancel()
