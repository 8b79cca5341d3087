"""A DB-API connection whose statements are recorded."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .session import Call, call_session

Column = collections.namedtuple(
    "Column", "name type_code display_size internal_size precision scale null_ok"
)


class Row(tuple[Any, ...]):
    """Stands for a `sqlite3.Row`, which only a cursor can make."""

    names: list[str]

    def keys(self) -> list[str]:
        return list(self.names)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            lowered = [name.lower() for name in self.names]
            if key.lower() not in lowered:
                raise IndexError("No item with that key")
            key = lowered.index(key.lower())
        return super().__getitem__(key)


def wrap_dbapi(connection: Any) -> Any:
    """Records what is done through `connection`, and answers from the recording in a replay.

    Give a function that connects, such as `lambda: psycopg.connect(url)`, and it is called only
    when the database is really needed, which in a replay is never.
    """
    if hasattr(connection, "cursor"):
        return Connection(lambda: connection)
    if not callable(connection):
        raise TypeError(f"{connection!r} is not a DB-API connection, nor a function that makes one")
    return Connection(connection)


def _step(name: str, real: Callable[[], Any], arguments: object = None) -> Any:
    session = call_session()
    return (
        real() if session is None else session.perform(Call("db-connection", name, arguments), real)
    )


class Connection:
    def __init__(self, connect: Callable[[], Any]) -> None:
        vars(self)["_real"] = functools.cache(connect)

    def cursor(self, *args: Any, **kwargs: Any) -> Cursor:
        return Cursor(self, lambda: self._real().cursor(*args, **kwargs))

    def execute(self, *args: Any, **kwargs: Any) -> Cursor:
        return self.cursor().execute(*args, **kwargs)

    def executemany(self, *args: Any, **kwargs: Any) -> Cursor:
        return self.cursor().executemany(*args, **kwargs)

    def commit(self) -> None:
        _step("commit", lambda: self._real().commit())

    def rollback(self) -> None:
        _step("rollback", lambda: self._real().rollback())

    def close(self) -> None:
        _step("close", lambda: self._real().close() if self._real.cache_info().currsize else None)

    def __enter__(self) -> Connection:
        _step("enter", lambda: self._real().__enter__() and None)
        return self

    def __exit__(self, *raised: Any) -> bool:
        return bool(_step("exit", lambda: self._real().__exit__(*raised), raised[0] is None))

    def __getattr__(self, name: str) -> Any:
        return _attribute(self._real, name)

    def __setattr__(self, name: str, value: object) -> None:
        _step(f"set {name}", lambda: setattr(self._real(), name, value), value)


def _attribute(real: Callable[[], Any], name: str) -> Any:
    """Whatever else a driver offers: data is recorded, and a method is an effect."""
    if name.startswith("__"):
        raise AttributeError(name)
    if call_session() is None:
        return getattr(real(), name)

    def look() -> list[Any]:
        found = getattr(real(), name)
        return [] if callable(found) and not isinstance(found, type) else [found]

    def method(*args: Any, **kwargs: Any) -> Any:
        def run() -> Any:
            result = getattr(real(), name)(*args, **kwargs)
            return None if hasattr(result, "fetchall") else result

        return _step(name, run, [*args, kwargs])

    return next(iter(_step(f"get {name}", look)), method)


class Cursor:
    """In a session, a statement's rows are all fetched and recorded when it is executed."""

    def __init__(self, connection: Connection, make: Callable[[], Any]) -> None:
        self.connection = connection
        self.arraysize = 1
        self._real = functools.cache(make)
        self._result: dict[str, Any] | None = None
        self._rows: collections.deque[Any] = collections.deque()

    def execute(self, sql: Any, params: Any = None, **options: Any) -> Cursor:
        return self._run("execute", sql, params, options)

    def executemany(self, sql: Any, params: Any, **options: Any) -> Cursor:
        return self._run("executemany", sql, list(params), options)

    def _run(self, method: str, sql: Any, params: Any, options: dict[str, Any]) -> Cursor:
        def run() -> Any:
            getattr(self._real(), method)(sql, *([] if params is None else [params]), **options)
            return self._real()

        session, self._result = call_session(), None
        if session is None:
            run()
            return self
        text = sql if isinstance(sql, str | bytes) else repr(sql)
        arguments = {"sql": text, "params": _listed(params or [], method == "executemany")}
        result = session.perform(Call("db", "query", arguments), lambda: _result_of(run()))
        self._result, self._rows = result, collections.deque(_rows_of(result))
        return self

    def fetchone(self) -> Any:
        if self._result is None:
            return self._unrecorded().fetchone()
        return self._rows.popleft() if self._rows else None

    def fetchmany(self, size: int | None = None) -> Any:
        size = self.arraysize if size is None else size
        if self._result is None:
            return self._unrecorded().fetchmany(size)
        return [self._rows.popleft() for _ in range(min(size, len(self._rows)))]

    def fetchall(self) -> Any:
        if self._result is None:
            return self._unrecorded().fetchall()
        return self.fetchmany(len(self._rows))

    def _unrecorded(self) -> Any:
        if (session := call_session()) is not None:
            session.refuse("rows of a statement from before the block", "execute it inside")
        return self._real()

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if (row := self.fetchone()) is None:
            raise StopIteration
        return row

    def close(self) -> None:
        if self._real.cache_info().currsize:
            self._real().close()

    def __enter__(self) -> Cursor:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def __getattr__(self, name: str) -> Any:
        result = vars(self).get("_result")
        if result is None or name not in ("description", "rowcount", "lastrowid"):
            return _attribute(self._real, name)
        if name == "description":
            types = result.get("description") or [[None] * 6] * len(result["columns"])
            pairs = zip(result["columns"], types, strict=True)
            return [Column(column, *rest) for column, rest in pairs] or None
        return result.get("rowCount" if name == "rowcount" else name)


def _listed(params: Any, is_many: bool) -> Any:
    if is_many:
        return [_listed(one, False) for one in params]
    return dict(params) if isinstance(params, Mapping) else list(params)


def _result_of(cursor: Any) -> dict[str, Any]:
    columns = [list(column) for column in cursor.description or ()]
    rows = cursor.fetchall() if columns else []
    first = rows[0] if rows else ()
    shape = (
        "dict" if isinstance(first, Mapping)
        else "named" if hasattr(first, "_fields")
        else "keyed" if hasattr(first, "keys")
        else "tuple" if isinstance(first, tuple)
        else "own"
    )  # fmt: skip
    unpack: Any = {"dict": dict, "own": lambda row: row}.get(shape, list)
    return {
        "columns": [column[0] for column in columns],
        "description": [column[1:] for column in columns],
        "shape": shape,
        "rows": [unpack(row) for row in rows],
        "rowCount": cursor.rowcount,
        "lastrowid": getattr(cursor, "lastrowid", None),
    }


def _rows_of(result: dict[str, Any]) -> list[Any]:
    shape, columns, rows = result.get("shape"), result["columns"], result["rows"]
    if shape == "named":
        return list(map(collections.namedtuple("Row", columns, rename=True)._make, rows))  # type: ignore[attr-defined]
    if shape == "keyed":
        return list(map(type("Row", (Row,), {"names": columns}), rows))
    return list(map(tuple, rows) if shape == "tuple" else rows)
