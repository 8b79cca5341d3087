"""Exceptions as data, and rebuilt so that `except` takes the branch that it took when recorded."""

from __future__ import annotations

import contextlib
import sys
import types
from typing import Any

# Kept outside an exception's `__dict__`.
_SLOTS = ("errno", "strerror", "filename", "filename2", "code", "value", "name")
_PSYCOPG2_SLOTS = ("pgcode", "pgerror")


def find_class(module: object, name: str) -> type | None:
    """A class that is loaded already. Nothing is imported."""
    found: Any = sys.modules.get(module) if isinstance(module, str) else None
    if "<locals>" not in name:
        for part in name.split("."):
            found = getattr(found, "__dict__", {}).get(part)
        if isinstance(found, type):
            return found
    # One made in a function has no name to be reached by. The latest is the likeliest.
    unvisited: list[type] = [object]
    matches = []
    while unvisited and module is not None:
        kind = unvisited.pop()
        if kind.__qualname__ == name and vars(kind).get("__module__") == module:
            matches.append(kind)
        derived: list[type] = type.__subclasses__(kind)
        unvisited += (sub for sub in derived if sub.__bases__[0] is kind)
    return matches[0] if matches else None


def _slots(kind: type) -> list[str]:
    names = (*_SLOTS, *_PSYCOPG2_SLOTS)
    return [
        name for name in names if isinstance(getattr(kind, name, None), types.MemberDescriptorType)
    ]


def _state(error: BaseException) -> dict[str, Any]:
    """Drivers turn what they hold in C, such as a constraint's name, into data for pickling."""
    with contextlib.suppress(Exception):
        state: Any = error.__reduce__()[2]
        return {**vars(error), **state}
    return vars(error)


def describe_error(error: BaseException) -> dict[str, Any]:
    kind = type(error)
    bases = [base for base in kind.__mro__ if issubclass(base, BaseException)]
    slots = {name: getattr(error, name, None) for name in _slots(kind)}
    described = {
        "classes": [base.__qualname__ for base in bases],
        "modules": [base.__module__ for base in bases],
        "name": kind.__name__,
        "message": str(error),
        "args": list(error.args),
        "fields": {
            **{name: value for name, value in slots.items() if value is not None},
            **_state(error),
        },
    }
    return described if error.__cause__ is None else {**described, "cause": error.__cause__}


def rebuild_error(data: dict[str, Any]) -> BaseException:
    """It gets the nearest of its classes that is loaded, and none of that class's code is run."""
    found = map(find_class, data.get("modules", ()), data["classes"])
    kinds = (kind for kind in found if kind and issubclass(kind, BaseException))
    kind: Any = next((kind for kind in kinds if not hasattr(kind, "__del__")), Exception)
    args, fields = data.get("args", [data["message"]]), data["fields"]
    news = (vars(base).get("__new__") for base in kind.__mro__)
    new = next(new for new in news if isinstance(new, types.BuiltinFunctionType))
    error: BaseException = new(kind, *args)
    initialise = next(base for base in kind.__mro__ if base.__module__ == "builtins").__init__
    with contextlib.suppress(TypeError):
        initialise(error, *args)
    BaseException.args.__set__(error, tuple(args))  # type: ignore[attr-defined]
    slots = {name: fields.pop(name) for name in _slots(kind) if name in fields}
    if (
        isinstance(getattr(kind, "__setstate__", None), types.MethodDescriptorType)
        and "pgcode" in slots
    ):
        # Its slots are read-only, and this is how it is unpickled.
        error.__setstate__(slots)
    else:
        for name, value in slots.items():
            with contextlib.suppress(AttributeError):
                getattr(kind, name).__set__(error, value)
    vars(error).update(fields)
    if isinstance(data.get("cause"), BaseException):
        error.__cause__ = data["cause"]
    return error
