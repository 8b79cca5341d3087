"""`record`, `replay` and `effect`."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import importlib
import inspect
import os
import platform
import random
import re
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from .. import _native
from .._errors import Error, StateError
from .._types import Duration
from . import guards, scheduling, timeouts
from .patches import Hook, Layer
from .recorder import RecordSession
from .replayer import ReplaySession
from .session import Call, Session, call_session, current, is_importing, outside
from .values import decode

Path = str | os.PathLike[str]
Redaction = bool | Mapping[str, Iterable[str | re.Pattern[str]]]
Function = TypeVar("Function", bound=Callable[..., Any])

# Each library that has hooks, and the name that shows it has finished loading.
_CLIENTS = {"httpx": "HTTPTransport", "requests": "Session"}
_HOOKED = {*_CLIENTS, "anyio.to_thread", "psycopg", "psycopg2", "sqlite3", "ssl", "uvloop"}


def _hook_clients(layer: Layer) -> None:
    for library, name in _CLIENTS.items():
        if hasattr(sys.modules.get(library), name):
            importlib.import_module(f"{__package__}.{library}_hooks").put_in(layer)


def _load(original: Hook, name: str, *args: Any) -> Any:
    """A library may be imported inside the block."""
    token = is_importing.set(True)
    try:
        module = original(name, *args)
    finally:
        is_importing.reset(token)
    if name in _HOOKED:
        for layer in (_clients, _guards, _scheduling):
            layer.refresh()
    return module


def _hook_scheduling(layer: Layer) -> None:
    scheduling.put_in(layer)
    timeouts.put_in(layer)
    layer.wrap(sys.modules["_frozen_importlib"], "_find_and_load", _load)


_clients = Layer(_hook_clients)
_guards = Layer(guards.put_in, guards.take_out)
_scheduling = Layer(_hook_scheduling)


def _enter(session: Session, undo: contextlib.ExitStack) -> None:
    # Only a process's first use of it draws random names.
    with contextlib.suppress(OSError):
        tempfile.gettempdir()
    for layer in (_clients, _scheduling):
        undo.callback(layer.release)
        layer.hold()
    _native.hold_recording_hooks(True)
    undo.callback(_native.hold_recording_hooks, False)
    # `gauss` keeps half of each draw for its next call.
    vars(random)["_inst"].gauss_next = None
    # Not `reset`: a fixture may leave the block in a copy of the context that entered it.
    undo.callback(current.set, None)
    current.set(session)


def _check_alone(what: str) -> None:
    """The outer one would miss the inner one's events, and a replay would reach the real world."""
    if call_session() is not None:
        raise StateError(f"cannot {what} inside another recording or replay")


class Record:
    """A block that is being recorded."""

    failure: Error | None = None
    """Why the recorder stopped, if it did. It is set when the block ends."""

    def __init__(self, path: Path, redact: Redaction) -> None:
        self._path = os.fspath(path)
        self._rules = _rules(redact)
        self._undo = contextlib.ExitStack()

    def __enter__(self) -> Record:
        _check_alone("record")
        about = {"language": "python", "runtime": f"python {platform.python_version()}"}
        session = RecordSession(_native.Recorder(self._path, self._rules, about))
        with contextlib.ExitStack() as undo:
            undo.callback(self._finish, session)
            _enter(session, undo)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *raised: object) -> None:
        self._undo.close()

    def _finish(self, session: RecordSession) -> None:
        session.is_open = False
        try:
            session.recorder.finish()
        except Error as failure:
            self.failure = failure


class Replay:
    """A block that is being replayed."""

    def __init__(self, source: Path | bytes, stall_limit: Duration | None) -> None:
        self.redacted: list[int] = []
        """The events at which the program was handed a redacted value. Set when the block ends."""
        self._source = source
        self._limit_ns = None if stall_limit is None else _native.span_ns(stall_limit)
        if self._limit_ns == 0:
            raise ValueError("a stall limit must be above zero")
        self._undo = contextlib.ExitStack()
        self._session: ReplaySession | None = None

    def __enter__(self) -> Replay:
        _check_alone("replay")
        session = ReplaySession(_native.Replayer(self._source, self._limit_ns))
        # These stay in for as long as any code could still run in the replay's context.
        for layer in (_clients, _guards):
            weakref.finalize(session, layer.release)
            layer.hold()
        with contextlib.ExitStack() as undo:
            _enter(session, undo)
            self._undo, self._session = undo.pop_all(), session
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        session, self._session = self._session, None
        assert session is not None
        if session.has_cancelled_task and sys.version_info >= (3, 11) and session.task:
            session.task.uncancel()
        try:
            self.redacted = outside(session.finish)
        except Error as failure:
            is_same = isinstance(error, Error) and error.args == failure.args
            if is_same or isinstance(error, KeyboardInterrupt):
                return
            # A program that broke leaves events over, and why it broke is what matters.
            raise failure from (None if isinstance(error, asyncio.CancelledError) else error)
        finally:
            self._undo.close()


def record(path: Path, *, redact: Redaction = True) -> Record:
    """Writes all that the block takes from outside to `path`.

    `redact` is False, or adds rules under the keys `names`, `keep`, `values` and `patterns`.
    """
    return Record(path, redact)


def replay(source: Path | bytes, *, stall_limit: Duration | None = None) -> Replay:
    """Runs the block on a recording in place of the world. Raises DivergedError if it strays."""
    return Replay(source, stall_limit)


def recorded_events(source: Path | bytes) -> list[dict[str, Any]]:
    """The events of a recording, whichever language made it."""
    events: list[dict[str, Any]] = decode(_native.recorded_events(source))
    return events


def _rules(redact: Redaction) -> list[tuple[str, str]] | None:
    if isinstance(redact, bool):
        return [] if redact else None
    if not isinstance(redact, Mapping):
        raise TypeError(f"redact must be False or a dict of rules, not {redact!r}")
    for option, rules in redact.items():
        if isinstance(rules, str):
            raise TypeError(f"redact[{option!r}] must be a list")
    return [(option, _rule_text(rule)) for option, rules in redact.items() for rule in rules]


def _rule_text(rule: str | re.Pattern[str]) -> str:
    if not isinstance(rule, re.Pattern):
        return rule
    letters = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
    flags = "".join(letter for letter, flag in letters.items() if rule.flags & flag)
    return f"(?{flags}){rule.pattern}" if flags else rule.pattern


def effect(name: str) -> Callable[[Function], Function]:
    """Has a function's calls recorded, and answered from the recording in a replay."""
    if not isinstance(name, str) or not name:
        raise TypeError(f'an effect needs a name, as in @effect("price"), not {name!r}')

    def decorate(function: Function) -> Any:
        if not callable(function):
            raise TypeError(f"effect takes a function, not {function!r}")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"the effect {name!r} cannot be a generator: have it return a list")
        describe = _describer(name, function)

        def plain(*args: Any, **kwargs: Any) -> Any:
            session = call_session()
            if session is None:
                return function(*args, **kwargs)
            return session.perform_as_is(describe(args, kwargs), lambda: function(*args, **kwargs))

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            session = call_session()
            if session is None:
                return await function(*args, **kwargs)
            call = describe(args, kwargs)
            return await session.perform_async(call, lambda: function(*args, **kwargs))

        return functools.wraps(function)(
            coroutine if inspect.iscoroutinefunction(function) else plain
        )

    return decorate


def _describer(name: str, function: Hook) -> Callable[[tuple[Any, ...], dict[str, Any]], Call]:
    """Arguments are a list, as in other languages, with those that only have names at its end."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        signature = inspect.signature(lambda *args, **kwargs: None)
    names = [p.name for p in signature.parameters.values() if p.kind <= p.VAR_POSITIONAL]
    # A receiver holds connections and counters, which differ from run to run.
    first = int(names[:1] in (["self"], ["cls"]))

    def describe(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        if kwargs:
            with contextlib.suppress(TypeError):
                bound = signature.bind(*args, **kwargs)
                args, kwargs = bound.args, bound.kwargs
        arguments = [*args[first:], kwargs] if kwargs else list(args[first:])
        return Call("effect", name, arguments, names[first : len(args)])

    return describe
