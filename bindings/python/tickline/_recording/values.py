"""Python's values to the data that a recording holds, and back.

Nothing is imported or constructed on a recording's word. A class is looked for among those that
are loaded, must be of a kind that is plain data, and has its fields set without its `__init__`.
"""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import enum
import ipaddress
import pathlib
import sys
import uuid
import zoneinfo
from collections.abc import Callable, Mapping
from typing import Any, Literal

from .thrown import describe_error, find_class, rebuild_error

# A value as the native module takes and gives it. A tuple is a type's name and its data.
Wire = Any

_PLAIN = (type(None), bool, float, bytes)
_DERIVABLE: list[Any] = [str, int, float, bytes, list, tuple]
_LARGEST = 2**127
_SET_FIELDS = "model_fields_set"
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)


class Opaque:
    """Stands for what an error held that is not data, such as a connection."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


def _datetime_text(moment: datetime.datetime) -> str:
    key = getattr(moment.tzinfo, "key", None)
    return f"{moment.isoformat()}[{key}]" if key else moment.isoformat()


def _datetime(text: str) -> datetime.datetime:
    stamp, _, zone = text.partition("[")
    moment = datetime.datetime.fromisoformat(stamp)
    return moment.astimezone(zoneinfo.ZoneInfo(zone.rstrip("]"))) if zone else moment


_ADDRESSES = [
    getattr(ipaddress, f"IPv{version}{kind}")
    for version in (4, 6)
    for kind in ("Address", "Network", "Interface")
]
# Each type's name in a recording, how to get its data, and how to rebuild it.
_TYPES: dict[type, tuple[str, Callable[[Any], Any], Callable[[Any], Any]]] = {
    tuple: ("tuple", list, tuple),
    set: ("Set", lambda items: sorted(items, key=repr), set),
    frozenset: ("frozenset", lambda items: sorted(items, key=repr), frozenset),
    bytearray: ("bytearray", bytes, bytearray),
    memoryview: (
        "memoryview",
        lambda view: {"format": view.format, "bytes": bytes(view)},
        lambda data: memoryview(data["bytes"]).cast(data["format"]),
    ),
    complex: ("complex", repr, complex),
    decimal.Decimal: ("Decimal", str, decimal.Decimal),
    uuid.UUID: ("UUID", str, uuid.UUID),
    pathlib.PosixPath: ("Path", str, pathlib.Path),
    datetime.datetime: ("datetime", _datetime_text, _datetime),
    datetime.date: ("date", str, datetime.date.fromisoformat),
    datetime.time: ("time", str, datetime.time.fromisoformat),
    datetime.timedelta: (
        "timedelta",
        lambda span: {
            "days": span.days,
            "seconds": span.seconds,
            "microseconds": span.microseconds,
        },
        lambda parts: datetime.timedelta(**parts),
    ),
    **{kind: (kind.__name__, str, kind) for kind in _ADDRESSES},
}


def encode_result(value: object) -> Wire:
    """What a result must come back as: anything that would not is refused."""
    return _Encoder("result").encode(value)


def encode_arguments(value: object) -> Wire:
    """Arguments are only compared, so an instance counts by its class and its public fields."""
    return _Encoder("argument").encode(value)


def encode_thrown(value: object) -> Wire:
    """Errors hold connections and the like, of which only the `repr` is kept."""
    return _Encoder("thrown").encode(value)


class _Encoder:
    def __init__(self, role: Literal["result", "argument", "thrown"]) -> None:
        self._role = role
        self._ancestors: list[int] = []
        self._is_in_instance = False

    def encode(self, value: Any) -> Wire:
        kind = type(value)
        if kind is str:
            return value if value.isascii() else _text(value)
        if kind is int:
            return value if -_LARGEST <= value < _LARGEST else ("bigint", hex(value))
        if kind in _PLAIN:
            return value
        if id(value) in self._ancestors:
            return self._opaque(value, "cycle")
        self._ancestors.append(id(value))
        wire = self._compound(value, kind)
        self._ancestors.pop()
        return wire

    def _compound(self, value: Any, kind: type) -> Wire:
        encode = self.encode
        if kind is list:
            return [encode(item) for item in value]
        if kind is dict:
            if all(type(key) is str and _text(key) is key for key in value):
                return {key: encode(item) for key, item in value.items()}
            return ("Map", [[encode(key), encode(item)] for key, item in value.items()])
        if kind in _TYPES:
            name, data_of, _ = _TYPES[kind]
            return (name, encode(data_of(value)))
        if isinstance(value, BaseException):
            return ("Error", encode(describe_error(value)))
        fields = _data_fields(value)
        if fields is None:
            return self._other(value, kind)
        module = {} if self._role == "argument" else {"module": kind.__module__}
        return ("object", {**module, "class": kind.__qualname__, "fields": encode(fields)})

    def _other(self, value: Any, kind: type) -> Wire:
        if self._role == "result" or self._is_in_instance:
            return self._opaque(value, kind.__qualname__)
        for plain in _DERIVABLE:
            if issubclass(kind, plain):
                return self.encode(plain(value))
        if isinstance(value, Mapping):
            return self.encode(dict(value))
        if self._role == "thrown" or callable(value):
            return self._opaque(value, kind.__qualname__)
        self._is_in_instance = True
        slots = [name for base in kind.__mro__ for name in vars(base).get("__slots__", ())]
        names = [name for name in (*getattr(value, "__dict__", ()), *slots) if name[0] != "_"]
        fields = self.encode({name: getattr(value, name, None) for name in names})
        self._is_in_instance = False
        return ("object", {"class": kind.__qualname__, "fields": fields})

    def _opaque(self, value: object, name: str) -> Wire:
        if self._role == "result":
            raise TypeError(f"a replay could not rebuild its {name}")
        return ("opaque", _text(repr(value)) if self._role == "thrown" else name)


def _text(text: str) -> Wire:
    try:
        text.encode()
    except UnicodeEncodeError:
        return ("utf16", text.encode("utf-16-le", "surrogatepass"))
    return text


def _is_model(kind: type) -> bool:
    base = getattr(sys.modules.get("pydantic.main"), "BaseModel", None)
    return base is not None and issubclass(kind, base) and hasattr(kind, "model_fields")


def _data_fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, enum.Enum):
        return {"name": value.name} if value.name in type(value).__members__ else None
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if _is_model(type(value)) and not value.__pydantic_private__:
        return {**dict(value), _SET_FIELDS: sorted(value.model_fields_set)}
    return None


def _rebuild_object(data: dict[str, Any]) -> Any:
    kind: Any = find_class(data.get("module"), data["class"])
    fields = data["fields"]
    if kind is None:
        return fields
    if issubclass(kind, enum.Enum):
        return kind.__members__[fields["name"]]
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return tuple.__new__(kind, fields.values())
    if _is_model(kind):
        return _rebuild_model(kind, fields)
    if not dataclasses.is_dataclass(kind) or hasattr(kind, "__del__"):
        return fields
    instance: object = object.__new__(kind)  # type: ignore[arg-type]
    for field in dataclasses.fields(kind):
        if field.name in fields:
            object.__setattr__(instance, field.name, fields[field.name])
    return instance


def _rebuild_model(kind: Any, fields: dict[str, Any]) -> Any:
    given = fields.pop(_SET_FIELDS)
    own = {name: value for name, value in fields.items() if name in kind.model_fields}
    extra = {name: value for name, value in fields.items() if name not in own}
    state = {
        "__dict__": own,
        "__pydantic_fields_set__": set(given),
        "__pydantic_extra__": extra if kind.model_config.get("extra") == "allow" else None,
        "__pydantic_private__": None,
    }
    instance = object.__new__(kind)
    for name, value in state.items():
        object.__setattr__(instance, name, value)
    return instance


_REBUILDERS: dict[str, Callable[[Any], Any]] = {
    **{name: rebuild for name, _, rebuild in _TYPES.values()},
    "Map": dict,
    "bigint": lambda text: int(text, 0),
    "utf16": lambda data: data.decode("utf-16-le", "surrogatepass"),
    "Date": lambda ms: _EPOCH + datetime.timedelta(milliseconds=ms),
    "Error": rebuild_error,
    "object": _rebuild_object,
    "opaque": Opaque,
}


def decode(wire: Wire) -> Any:
    kind = type(wire)
    if kind is list:
        return [decode(item) for item in wire]
    if kind is dict:
        return {key: decode(item) for key, item in wire.items()}
    if kind is tuple:
        name, data = wire
        # Another language's type is left as its data.
        return _REBUILDERS[name](decode(data)) if name in _REBUILDERS else decode(data)
    return wire
