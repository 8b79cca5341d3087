"""Builtins that reach the world from C with no audit event, while anything is replayed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._native import original as unhooked
from .._recording import guards

Builtin = Callable[..., Any]


def start_child(original: Builtin, /, *args: Any) -> Any:
    """_posixsubprocess.fork_exec, which multiprocessing calls directly"""
    guards.refuse_child()
    return original(*args)


def psycopg2(original: Builtin, /, *args: Any, **kwargs: Any) -> Any:
    """A statement on a psycopg2 connection, which may be from before the block."""
    guards.refuse("a statement by psycopg2")
    return original(*args, **kwargs)


def sqlite(original: Builtin, receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A statement on an SQLite connection, unless all that is open there is scratch."""
    if guards.is_replaying():
        import sqlite3

        cursor = sqlite3.Cursor(getattr(receiver, "connection", receiver))
        for _, _, path in unhooked(sqlite3.Cursor.execute)(cursor, "pragma database_list"):
            if path:
                guards.refuse_change("a statement on", path)
    return original(receiver, *args, **kwargs)
