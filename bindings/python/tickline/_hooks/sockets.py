"""Socket timeouts, which CPython waits out in C, past any hook on `select`."""

from __future__ import annotations

import contextlib
import errno
import os
import socket
import struct
import threading
from _socket import socket as Socket
from collections.abc import Callable, Iterator
from select import POLLIN, POLLOUT
from typing import Any

from .._native import deadline_after, wait_ready
from . import exchanges

_TIMEVAL = struct.Struct("ll")
_NEVER_WAITS = socket.MSG_OOB | getattr(socket, "MSG_ERRQUEUE", 0)
# Where each call takes its flags.
_FLAGS_AT = {
    "recv": 1,
    "recvfrom": 1,
    "recv_into": 2,
    "recvfrom_into": 2,
    "recvmsg": 2,
    "recvmsg_into": 2,
}

# The timeout of each socket that is non-blocking for the moment, and for how many calls. One
# thread may read a TLS socket while another writes it.
_lent: dict[int, tuple[float | None, int]] = {}
_lending = threading.RLock()
os.register_at_fork(after_in_child=_lending._at_fork_reinit)  # type: ignore[attr-defined]


def timeout_of(sock: Socket) -> float | None:
    """The timeout that the program has given `sock`."""
    with _lending:
        return _lent[id(sock)][0] if id(sock) in _lent else Socket.gettimeout(sock)


@contextlib.contextmanager
def not_blocking(sock: Socket) -> Iterator[None]:
    """Makes calls on `sock` return at once."""
    key = id(sock)
    with _lending:
        timeout, calls = _lent.get(key) or (Socket.gettimeout(sock), 0)
        _lent[key] = timeout, calls + 1
    try:
        Socket.settimeout(sock, 0)
        yield
    finally:
        with _lending:
            calls = _lent[key][1] - 1
            _lent[key] = timeout, calls
            if not calls:
                # Another thread may have closed it.
                with contextlib.suppress(OSError):
                    Socket.settimeout(sock, timeout)
                del _lent[key]


def wait(sock: Socket, event: int, deadline_ns: int | None, message: str = "timed out") -> None:
    """Waits on the clock until `sock` is ready for `event`, or closed."""
    descriptor = Socket.fileno(sock)
    if descriptor >= 0 and not wait_ready([(descriptor, event)], deadline_ns):
        raise TimeoutError(message)


def receive(original: Callable[..., Any], sock: Socket, *args: Any, **kwargs: Any) -> Any:
    """recv and its kin, and accept."""
    timeout = timeout_of(sock)
    if timeout != 0 and _would_wait(original.__name__, timeout, args, kwargs):
        if timeout is not None:
            wait(sock, POLLIN, deadline_after(timeout))
        else:
            _wait_as_the_kernel_would(sock, POLLIN, _option_seconds(sock, socket.SO_RCVTIMEO))
    received = original(sock, *args, **kwargs)
    exchanges.received(sock)
    return received


def _option_seconds(sock: Socket, option: int) -> float | None:
    """A blocking socket may still have a timeout, as the option SO_RCVTIMEO or SO_SNDTIMEO."""
    value = Socket.getsockopt(sock, socket.SOL_SOCKET, option, _TIMEVAL.size)
    seconds, microseconds = _TIMEVAL.unpack(value)
    return float(seconds + microseconds / 1e6) or None


def _wait_as_the_kernel_would(sock: Socket, event: int, seconds: float | None) -> None:
    if not wait_ready([(Socket.fileno(sock), event)], deadline_after(seconds)):
        raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))


def _would_wait(
    name: str, timeout: float | None, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> bool:
    if name not in _FLAGS_AT:
        return True
    if not args and "buffer" not in kwargs:
        return False
    if name == "recv" and not (isinstance(args[0], int) and args[0] > 0):
        return False
    if name == "recv_into" and not memoryview(args[0] if args else kwargs["buffer"]).nbytes:
        return False
    flags = args[_FLAGS_AT[name]] if len(args) > _FLAGS_AT[name] else kwargs.get("flags", 0)
    # With a timeout, CPython waits whatever the flags.
    return timeout is not None or not flags & (socket.MSG_DONTWAIT | _NEVER_WAITS)


def close(original: Callable[..., Any], sock: Socket, /) -> Any:
    """close, after which no answer is due."""
    exchanges.closed(sock)
    return original(sock)


def send(original: Callable[..., Any], sock: Socket, *args: Any) -> Any:
    """send, sendto and sendmsg."""
    exchanges.sent(sock)
    if timeout := timeout_of(sock):
        wait(sock, POLLOUT, deadline_after(timeout))
    elif timeout is None and (seconds := _option_seconds(sock, socket.SO_SNDTIMEO)):
        _wait_as_the_kernel_would(sock, POLLOUT, seconds)
        with not_blocking(sock):
            return original(sock, *args)
    return original(sock, *args)


def send_all(original: Callable[..., Any], sock: Socket, data: Any, flags: int = 0, /) -> Any:
    """sendall, whose timeout is for all of the data."""
    exchanges.sent(sock)
    timeout = timeout_of(sock)
    if not timeout and not (timeout is None and _option_seconds(sock, socket.SO_SNDTIMEO)):
        return original(sock, data, flags)
    deadline_ns = deadline_after(timeout)
    with memoryview(data) as view, view.cast("B") if view.nbytes else view as octets:
        sent = 0
        while True:
            if timeout:
                wait(sock, POLLOUT, deadline_ns)
            sent += Socket.send(sock, octets[sent:], flags)
            if sent >= view.nbytes:
                return None


def connect(original: Callable[..., Any], sock: Socket, address: Any, /) -> Any:
    """connect, which raises its error, and connect_ex, which returns it."""
    # The collector closes sockets past any hook, so the descriptor may have a past.
    exchanges.closed(sock)
    timeout = timeout_of(sock)
    if not timeout:
        return original(sock, address)
    raises = original.__name__ == "connect"
    with not_blocking(sock):
        try:
            code = original(sock, address) or 0
        except BlockingIOError as error:
            code = error.errno
    if code == errno.EINPROGRESS:
        try:
            wait(sock, POLLOUT, deadline_after(timeout))
        except TimeoutError:
            if raises:
                raise
            return errno.EWOULDBLOCK
        code = Socket.getsockopt(sock, socket.SOL_SOCKET, socket.SO_ERROR)
    if raises and code:
        raise OSError(code, os.strerror(code))
    return None if raises else code
