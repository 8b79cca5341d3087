"""Fails a replay whose program goes for the network or another process by a way with no hook."""

from __future__ import annotations

import contextlib
import functools
import socket
import sys
from typing import Any

from .patches import Hook, Layer
from .session import current, is_importing

_ADVICE = "only httpx, requests, wrap_dbapi and effect are recorded: wrap this in an effect"
_AUDITED = {
    "socket.connect": "a connection",
    "socket.sendto": "a datagram",
    **dict.fromkeys(
        ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"), "a name look-up"
    ),
    **dict.fromkeys(
        ("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn"),
        "a child process",
    ),
}
# These do their networking in C, where no audit event comes from.
_DRIVERS = [
    ("psycopg", None, ("connect",)),
    ("psycopg", "Connection", ("connect", "_connect_gen", "wait")),
    ("psycopg", "AsyncConnection", ("connect", "wait")),
    ("psycopg2", None, ("_connect",)),
    ("uvloop", "Loop", ("create_connection", "create_unix_connection", "sock_connect")),
]


def _refuse(what: str) -> None:
    session = current.get()
    if session is not None and session.is_replay:
        session.refuse(what, _ADVICE)


def _audit(event: str, _: object) -> None:
    # Libraries run `ldconfig` and the like as they load.
    if event in _AUDITED and not (event == "subprocess.Popen" and is_importing.get()):
        _refuse(_AUDITED[event])


@functools.cache
def _start_auditing() -> None:
    """An audit hook cannot be taken out again."""
    sys.addaudithook(_audit)


def _is_pair(sock: socket.socket) -> bool:
    """An event loop wakes itself through one."""
    with contextlib.suppress(OSError):
        return sock.family == socket.AF_UNIX and not sock.getpeername() and not sock.getsockname()
    return False


def _send(original: Hook, sock: socket.socket, /, *args: Any, **kwargs: Any) -> Any:
    if current.get() is not None and not _is_pair(sock):
        _refuse("a write to a socket")
    return original(sock, *args, **kwargs)


def _use_driver(name: str, original: Hook, /, *args: Any, **kwargs: Any) -> Any:
    _refuse(f"a connection by {name}")
    return original(*args, **kwargs)


def put_in(layer: Layer) -> None:
    _start_auditing()
    for name in ("send", "sendall", "sendmsg", "sendfile"):
        layer.wrap(socket.socket, name, _send)
    for name in ("send", "write"):
        layer.wrap(getattr(sys.modules.get("ssl"), "SSLSocket", None), name, _send)
    for package, class_name, names in _DRIVERS:
        module = sys.modules.get(package)
        owner = getattr(module, class_name, None) if class_name else module
        for name in names:
            layer.wrap(owner, name, functools.partial(_use_driver, package))
