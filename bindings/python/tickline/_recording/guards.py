"""Fails a replay whose program goes for the network, another process or a file that matters."""

from __future__ import annotations

import contextlib
import functools
import os
import socket
import stat
import sys
import tempfile
from typing import Any

from .._native import turn_guards
from .patches import Hook, Layer
from .session import current, is_importing, outside

_ADVICE = "only httpx, requests, wrap_dbapi and effect are recorded: wrap this in an effect"
_AUDITED = {
    "socket.connect": "a connection",
    "socket.sendto": "a datagram",
    **dict.fromkeys(
        (
            "socket.getaddrinfo",
            "socket.gethostbyname",
            "socket.gethostbyaddr",
            "socket.getnameinfo",
        ),
        "a name look-up",
    ),
    **dict.fromkeys(("os.system", "os.exec", "os.fork", "os.forkpty"), "a child process"),
    "os.killpg": "a signal to another process",
}
# Events that change files, and where each has a path and the folder that it may be relative to.
_CHANGES = {
    **dict.fromkeys(("os.remove", "os.rmdir"), ((0, 1),)),
    **dict.fromkeys(("os.mkdir", "os.chmod"), ((0, 2),)),
    **dict.fromkeys(("os.chown", "os.utime"), ((0, 3),)),
    "os.truncate": ((0, None),),
    "os.rename": ((0, 2), (1, 3)),
    "os.link": ((1, 3),),
    "os.symlink": ((1, 2),),
}
_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_SINKS = (os.devnull, "/dev/stdout", "/dev/stderr")
_SENDS = ("send", "sendall", "sendmsg", "sendfile", "write")
_RECEIVES = ("recv", "recv_into", "recvfrom", "recvfrom_into", "recvmsg", "accept", "read")
# These do their networking in C, where no audit event comes from.
_DRIVERS = [
    ("psycopg", None, ("connect",)),
    ("psycopg", "Connection", ("connect", "_connect_gen", "wait")),
    ("psycopg", "AsyncConnection", ("connect", "wait")),
    ("psycopg2", None, ("_connect",)),
    (
        "uvloop",
        "Loop",
        (
            "create_connection",
            "create_unix_connection",
            "sock_connect",
            "create_datagram_endpoint",
            "getaddrinfo",
            "getnameinfo",
            "sock_sendall",
            "subprocess_exec",
            "subprocess_shell",
        ),
    ),
]


def is_replaying() -> bool:
    session = current.get()
    return session is not None and session.is_replay


def refuse(what: str) -> None:
    session = current.get()
    if session is not None and session.is_replay:
        session.refuse(what, _ADVICE)


def refuse_child() -> None:
    # Libraries run `ldconfig` and the like as they load.
    if not is_importing.get():
        refuse("a child process")


def refuse_change(what: str, file: Any, folder: int | None = None) -> None:
    """Lets by only a change to a temporary file, a module's cache or a log."""
    if is_importing.get() or file in _SINKS or _is_logging():
        return
    if isinstance(file, int):
        path = os.path.realpath(f"/dev/fd/{file}")
    else:
        base = "" if folder is None or folder < 0 else f"/dev/fd/{folder}"
        path = os.path.realpath(os.path.join(base, os.fsdecode(file)))
    # The program's own folder is not scratch, even if it lies among the temporary files.
    scratch, home = os.path.realpath(outside(tempfile.gettempdir)), os.getcwd()
    if not _is_inside(path, scratch) or (_is_inside(path, home) and _is_inside(home, scratch)):
        refuse(f"{what} {path}")


def _is_inside(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(folder, ""))


def _is_logging() -> bool:
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__name__") not in ("logging", "logging.handlers"):
        frame = frame.f_back
    return frame is not None


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if not is_replaying():
        return
    if event in _AUDITED:
        refuse(_AUDITED[event])
    elif event in ("subprocess.Popen", "os.posix_spawn"):
        refuse_child()
    elif event == "os.kill" and args[0] != os.getpid() and args[1] != 0:
        refuse("a signal to another process")
    elif event == "open" and args[2] & _WRITES and not isinstance(args[0], int):
        # tempfile opens the temporary folder itself, for a file with no name.
        if not os.path.isdir(args[0]):
            refuse_change("a write to", args[0])
    # `makedirs` and `Path.mkdir` find out by trying that a folder is there.
    elif event in _CHANGES and not (event == "os.mkdir" and os.path.isdir(args[0])):
        for path, folder in _CHANGES[event]:
            refuse_change("a change to", args[path], folder and args[folder])


@functools.cache
def _start_auditing() -> None:
    """An audit hook cannot be taken out again."""
    sys.addaudithook(_audit)


def _is_pair(sock: socket.socket) -> bool:
    """An event loop wakes itself through one."""
    with contextlib.suppress(OSError):
        return sock.family == socket.AF_UNIX and not sock.getpeername() and not sock.getsockname()
    return False


def _use_socket(
    what: str, original: Hook, sock: socket.socket, /, *args: Any, **kwargs: Any
) -> Any:
    if is_replaying() and not _is_pair(sock):
        refuse(what)
    return original(sock, *args, **kwargs)


def _write(original: Hook, descriptor: int, /, *args: Any) -> Any:
    """Standard output may be a socket too, as under systemd."""
    if is_replaying() and descriptor > 2 and stat.S_ISSOCK(os.fstat(descriptor).st_mode):
        refuse("a write to a socket")
    return original(descriptor, *args)


def _use_driver(name: str, original: Hook, /, *args: Any, **kwargs: Any) -> Any:
    refuse(f"a connection by {name}")
    return original(*args, **kwargs)


def put_in(layer: Layer) -> None:
    _start_auditing()
    turn_guards(True)
    for owner in (socket.socket, getattr(sys.modules.get("ssl"), "SSLSocket", None)):
        for name in (*_SENDS, *_RECEIVES):
            what = "a write to a socket" if name in _SENDS else "a read from a socket"
            layer.wrap(owner, name, functools.partial(_use_socket, what))
    for name in ("write", "writev"):
        layer.wrap(os, name, _write)
    for package, class_name, names in _DRIVERS:
        module = sys.modules.get(package)
        owner = getattr(module, class_name, None) if class_name else module
        for name in names:
            layer.wrap(owner, name, functools.partial(_use_driver, package))


def take_out() -> None:
    turn_guards(False)
