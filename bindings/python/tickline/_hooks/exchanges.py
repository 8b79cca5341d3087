"""Which sockets have sent a request and had no answer, so that an outside server gets real time."""

from __future__ import annotations

import contextlib
import os
import socket
import struct
import threading
from _socket import socket as Socket

from .._native import Claim, await_process, note_exchange

# By descriptor, for Unix sockets. For TCP, the core finds out who is at the other end.
_requests: dict[int, Claim] = {}


class _Latest(threading.local):
    answered: int | None = None


_asked: set[int] = set()
_latest = _Latest()


def sent(sock: Socket) -> None:
    """Notes a request."""
    descriptor = Socket.fileno(sock)
    _asked.add(descriptor)
    note_exchange(descriptor, True)
    if sock.family == socket.AF_UNIX and sock.type == socket.SOCK_STREAM:
        with contextlib.suppress(AttributeError, OSError):
            # Only a server's end has a name.
            if server := Socket.getpeername(sock):
                peer = Socket.getsockopt(sock, socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                if (pid := struct.unpack("iII", peer)[0]) != os.getpid():
                    _requests[descriptor] = await_process(pid, f"an answer from {server!r}", True)


def received(sock: Socket) -> None:
    """Notes an answer."""
    descriptor = Socket.fileno(sock)
    _latest.answered = descriptor if descriptor in _asked else None
    _end(descriptor, False)


def decrypted(had_data: bool) -> None:
    """For TLS done in memory: what this thread last received was no answer if it held no data."""
    descriptor, _latest.answered = _latest.answered, None
    if descriptor is not None and not had_data:
        _asked.add(descriptor)
        note_exchange(descriptor, True)


def closed(sock: Socket) -> None:
    """Forgets the socket."""
    _end(Socket.fileno(sock), None)


def forget_all() -> None:
    """For when the clock changes."""
    _requests.clear()
    _asked.clear()


def _end(descriptor: int, has_asked: bool | None) -> None:
    _requests.pop(descriptor, None)
    _asked.discard(descriptor)
    note_exchange(descriptor, has_asked)
