"""Turns a block into a decorator of functions and test cases."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from unittest import TestCase

Function = TypeVar("Function", bound=Callable[..., Any])
Block = Callable[[], AbstractContextManager[Any]]
# Makes the call, given the function, what the block gave, and the caller's arguments.
Invoke = Callable[[Callable[..., Any], Any, tuple[Any, ...], dict[str, Any]], Any]


def _as_called(
    function: Callable[..., Any], _entered: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    return function(*args, **kwargs)


# pytest counts the parameters in these methods' code, so it passes a wrapper the optional one too.
_PYTEST_HOOKS = ("setup_class", "teardown_class", "setup_method", "teardown_method")


def _with_what_it_takes(
    function: Callable[..., Any], _entered: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    return function(*args[: len(inspect.signature(function).parameters)], **kwargs)


def around_function(block: Block, function: Function, invoke: Invoke = _as_called) -> Function:
    """Runs each call of `function`, to its end, inside a fresh `block()`."""
    if not callable(function):
        raise TypeError(f"cannot decorate {function!r}: it is not a function")

    def plain(*args: Any, **kwargs: Any) -> Any:
        with block() as entered:
            return invoke(function, entered, args, kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with block() as entered:
            return await invoke(function, entered, args, kwargs)

    def generator(*args: Any, **kwargs: Any) -> Iterator[Any]:
        with block() as entered:
            return (yield from invoke(function, entered, args, kwargs))  # type: ignore[no-any-return]

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        with block() as entered:
            async with contextlib.aclosing(invoke(function, entered, args, kwargs)) as items:
                step = items.asend(None)
                while True:
                    try:
                        item = await step
                    except StopAsyncIteration:
                        return
                    try:
                        step = items.asend((yield item))
                    except Exception as error:
                        step = items.athrow(error)

    wrapper: Callable[..., Any] = plain
    if inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    return cast(Function, functools.wraps(function)(wrapper))


def _is_test_case(cls: type) -> bool:
    """Whether `cls` is a unittest.TestCase, without importing unittest."""
    unittest = sys.modules.get("unittest")
    return unittest is not None and issubclass(cls, unittest.TestCase)


def _around_test_case(block: Block, cls: type[TestCase]) -> None:
    """Keeps `cls` inside a `block()` from the start of setUpClass to the end of tearDownClass."""
    set_up = inspect.getattr_static(cls, "setUpClass")
    tear_down = inspect.getattr_static(cls, "tearDownClass")
    blocks = contextlib.ExitStack()

    def set_up_inside(case: type[TestCase]) -> None:
        with contextlib.ExitStack() as attempt:
            attempt.enter_context(block())
            set_up.__get__(None, case)()
            blocks.push(attempt.pop_all())
        # For a subclass whose tearDownClass does not call this one.
        case.addClassCleanup(blocks.close)

    def tear_down_inside(case: type[TestCase]) -> None:
        with blocks:
            tear_down.__get__(None, case)()

    cls.setUpClass = classmethod(set_up_inside)  # type: ignore[assignment, method-assign]
    cls.tearDownClass = classmethod(tear_down_inside)  # type: ignore[assignment, method-assign]


def _around_methods(block: Block, cls: type) -> None:
    """Runs each public method of `cls`, inherited or its own, inside a `block()`."""
    for name in (name for name in dir(cls) if not name.startswith("_")):
        member = inspect.getattr_static(cls, name)
        invoke = _with_what_it_takes if name in _PYTEST_HOOKS else _as_called
        if isinstance(member, (staticmethod, classmethod)):
            setattr(cls, name, type(member)(around_function(block, member.__func__, invoke)))
        elif inspect.isfunction(member):
            setattr(cls, name, around_function(block, member, invoke))
        elif inspect.isfunction(getattr(member, "_fixture_function", None)):
            # Since pytest 8.4 a fixture is an object that holds its function.
            fixture = type(member)(
                function=around_function(block, member._fixture_function),
                fixture_function_marker=member._fixture_function_marker,
                _ispytest=True,
            )
            setattr(cls, name, fixture)


class Reusable:
    """A block that can be open more than once, and that decorates functions and classes."""

    _open: list[Any]

    def __call__(self, decorated: Function) -> Function:
        if not isinstance(decorated, type):
            return self._around_function(decorated)
        if _is_test_case(decorated):
            _around_test_case(self._fresh, decorated)
        else:
            self._around_plain_class(decorated)
        return decorated

    def _around_function(self, function: Function) -> Function:
        return around_function(self._fresh, function)

    def _around_plain_class(self, cls: type) -> None:
        _around_methods(self._fresh, cls)

    def _fresh(self) -> Any:
        """A copy that is not open, so that overlapping calls each end their own block."""
        fresh = copy.copy(self)
        fresh._open = []
        return fresh
