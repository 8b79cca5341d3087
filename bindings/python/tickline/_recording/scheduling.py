"""The hooks on asyncio's loops and on threads."""

from __future__ import annotations

import asyncio
import concurrent.futures
import functools
import sys
import threading
import types
from collections.abc import Callable, Iterable, Iterator
from contextvars import Context
from typing import Any

from .patches import Hook, Layer
from .pump import Timer, Turn
from .session import Call, current, open_session, outside

Loop = asyncio.AbstractEventLoop


class _LoopMethod:
    """Stands in front of a loop's method, even one that a virtual clock has set on the instance."""

    def __init__(self, name: str, hook: Hook, original: Hook) -> None:
        self._name = name

        @functools.wraps(original)
        def method(loop: Loop, *args: Any, **kwargs: Any) -> Any:
            return hook(vars(loop).get(name) or original.__get__(loop), loop, *args, **kwargs)

        self._method = method

    def __get__(self, loop: Loop | None, owner: type | None = None) -> Any:
        return self if loop is None else types.MethodType(self._method, loop)

    def __set__(self, loop: Loop, value: object) -> None:
        vars(loop)[self._name] = value

    def __delete__(self, loop: Loop) -> None:
        del vars(loop)[self._name]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._method(*args, **kwargs)


def _call_soon(original: Hook, loop: Loop, *args: Any, context: Context | None = None) -> Any:
    handle = original(*args, context=context)
    session = current.get() if context is None else context.get(current)
    if session is not None and session.is_open:
        session.pump(loop).stir()
    return handle


def _time(original: Hook, loop: Loop) -> Any:
    now, session = original(), open_session()
    # The loop itself reads the time at each turn, however many there are.
    if session is None or sys._getframe(2).f_globals.get("__name__") == "asyncio.base_events":
        return now
    return session.read("loop.time", now)


def _call_later(
    original: Hook,
    loop: Loop,
    delay: float,
    callback: Hook,
    *args: Any,
    context: Context | None = None,
) -> Any:
    session = open_session()
    if session is None or delay is None:
        return original(delay, callback, *args, context=context)
    return Timer(session.pump(loop), "call_later", delay, lambda: callback(*args), context)


def _call_at(
    original: Hook,
    loop: Loop,
    when: float,
    callback: Hook,
    *args: Any,
    context: Context | None = None,
) -> Any:
    session = open_session()
    if session is None or when is None:
        return original(when, callback, *args, context=context)
    return Timer(
        session.pump(loop), "call_at", when - loop.time(), lambda: callback(*args), context
    )


def _run_in_executor(original: Hook, loop: Loop, *args: Any, **kwargs: Any) -> Any:
    """The function runs in a replay too. Its end reaches the loop in recorded order."""
    session = open_session()
    if session is None:
        return original(*args, **kwargs)
    pump = session.pump(loop)
    id = session.begin(Call("thread", "run_in_executor", None))
    work: asyncio.Future[Any] = asyncio.ensure_future(original(*args, **kwargs), loop=loop)
    answer = loop.create_future()

    def give() -> None:
        if answer.done() or work.cancelled():
            answer.cancel()
        elif (error := work.exception()) is not None:
            answer.set_exception(error)
        else:
            answer.set_result(work.result())

    def give_up(_: object) -> None:
        if answer.cancelled() and not work.cancelled():
            work.cancel()
            pump.forget(id)
            session.cancel(id)

    answer.add_done_callback(give_up)
    pump.when_done(id, work, give)
    return answer


async def _run_sync(original: Hook, function: Hook, /, *args: Any, **kwargs: Any) -> Any:
    """anyio's `to_thread`, whose pool of threads outlives any session."""
    session, loop = open_session(), asyncio._get_running_loop()
    if session is None or loop is None:
        return await original(function, *args, **kwargs)
    lane, work, turn = session.new_lane(), loop.create_future(), Turn(loop)
    session.pump(loop).when_done(session.begin(Call("thread", "run_sync", None)), work, turn.give)
    token = current.set(None)
    error: BaseException | None = None
    try:
        result = await original(session.in_lane(lane)(function), *args, **kwargs)
    except (Exception, asyncio.CancelledError) as raised:
        error = raised
    current.reset(token)
    session.live_lanes.discard(lane)
    work.set_result(None)
    while (cancelled := await turn.wait()) is not None:
        error = cancelled
    if error is not None:
        raise error
    return result


_LOOP_HOOKS: dict[str, Hook] = {
    "call_soon": _call_soon,
    "time": _time,
    "call_later": _call_later,
    "call_at": _call_at,
    "run_in_executor": _run_in_executor,
}


class _OrderedSet(set[Any]):
    """Goes through its items in the order of their adding, and not of their addresses."""

    def __init__(self, items: Iterable[Any] = ()) -> None:
        self._order = dict.fromkeys(items)
        super().__init__(self._order)

    def add(self, item: Any) -> None:
        self._order[item] = None
        super().add(item)

    def discard(self, item: Any) -> None:
        self._order.pop(item, None)
        super().discard(item)

    def __iter__(self) -> Iterator[Any]:
        others = [item for item in super().__iter__() if item not in self._order]
        return iter([item for item in self._order if item in self] + others)

    def pop(self) -> Any:
        item = next(iter(self)) if self else super().pop()
        self.discard(item)
        return item


def _new_set(items: Iterable[Any] = ()) -> set[Any]:
    return set(items) if open_session() is None else _OrderedSet(items)


def _all_tasks(original: Hook, *args: Any, **kwargs: Any) -> Any:
    tasks = original(*args, **kwargs)
    if open_session() is None:
        return tasks
    return _OrderedSet(sorted(tasks, key=lambda task: (len(task.get_name()), task.get_name())))


def _start(original: Hook, thread: threading.Thread) -> None:
    session = current.get()
    if session is not None:
        vars(thread)["run"] = session.in_lane(session.new_lane())(thread.run)
    outside(original, thread)


def _submit(
    original: Hook, executor: object, function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    session = current.get()
    if session is None:
        return original(executor, function, *args, **kwargs)
    lane = session.new_lane()

    def run() -> Any:
        with session.in_lane(lane):
            return function(*args, **kwargs)

    future = outside(original, executor, run)
    # It may be cancelled before it runs.
    future.add_done_callback(lambda _: session.live_lanes.discard(lane))
    return future


def put_in(layer: Layer) -> None:
    for loop_class in (asyncio.BaseEventLoop, getattr(sys.modules.get("uvloop"), "Loop", None)):
        for name, hook in _LOOP_HOOKS.items() if loop_class else ():
            layer.replace(loop_class, name, functools.partial(_LoopMethod, name, hook))
    # `wait`, `as_completed` and `TaskGroup` start and cancel tasks in the order of a set.
    for module in (asyncio.tasks, sys.modules.get("asyncio.taskgroups")):
        if module is not None:
            layer.replace(module, "set", lambda _: _new_set)
    layer.wrap(asyncio.tasks, "all_tasks", _all_tasks)
    layer.wrap(sys.modules.get("anyio.to_thread"), "run_sync", _run_sync)
    layer.wrap(threading.Thread, "start", _start)
    layer.wrap(concurrent.futures.ThreadPoolExecutor, "submit", _submit)
