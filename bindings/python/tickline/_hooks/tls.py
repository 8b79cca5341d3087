"""Timeouts of TLS sockets, which wait inside the `_ssl` module."""

from __future__ import annotations

from _socket import socket as Socket
from _ssl import SSLWantReadError, SSLWantWriteError
from collections.abc import Callable
from select import POLLIN, POLLOUT
from typing import Any

from .._native import deadline_after
from . import exchanges, sockets

_OPERATIONS = {"do_handshake": "handshake", "write": "write"}


def exchange(original: Callable[..., Any], channel: Any, *args: Any) -> Any:
    """read, write, do_handshake and shutdown."""
    sock, name = channel.owner, original.__name__
    if not isinstance(sock, Socket):
        return _in_memory(original, channel, args)
    if name != "read":
        exchanges.sent(sock)
    result = _on_the_clock(original, channel, args, sock)
    if name != "write":
        exchanges.received(sock)
    return result


def _in_memory(original: Callable[..., Any], channel: Any, args: tuple[Any, ...]) -> Any:
    had_data = True
    try:
        return original(channel, *args)
    except SSLWantReadError:
        # Such as a session ticket, which a server sends while it works on the first request.
        had_data = False
        raise
    finally:
        if original.__name__ != "write":
            exchanges.decrypted(had_data)


def _on_the_clock(
    original: Callable[..., Any], channel: Any, args: tuple[Any, ...], sock: Socket
) -> Any:
    timeout = sockets.timeout_of(sock)
    if not timeout:
        return original(channel, *args)
    deadline_ns = deadline_after(timeout)
    # urllib3 and others look for these words.
    message = f"The {_OPERATIONS.get(original.__name__, 'read')} operation timed out"
    while True:
        try:
            with sockets.not_blocking(sock):
                return original(channel, *args)
        except SSLWantReadError:
            event = POLLIN
        except SSLWantWriteError:
            event = POLLOUT
        sockets.wait(sock, event, deadline_ns, message)
