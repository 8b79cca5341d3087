"""On the clock, a timeout is taken or refused as the builtin itself would take or refuse it."""

import _thread
import contextlib
import multiprocessing
import queue
import select
import signal
import socket
import time
from decimal import Decimal
from fractions import Fraction

import pytest

import tickline


class Index:
    """A whole number that is not an int, as NumPy's are."""

    def __init__(self, value):
        self.value = value

    def __index__(self):
        return self.value


ODD = [
    *(None, "1", b"1", [], 1j, Decimal(1), Fraction(1, 2), True, Index(1), Index(-1)),
    *(0, -0.0, 1e-12, -1e-12, -1, -1.0, -2, float("nan"), float("inf"), float("-inf")),
    *(2**31 - 1, 2**31, -(2**31) - 1, 2147483.647, 2147484, 9.2e9, 9.3e9, 2**63, -(2**70), 10**400),
]


def on_poller(poller, sock, *args):
    poller.register(sock, select.POLLOUT)
    return poller.poll(*args)


def on_epoll(sock, timeout):
    with select.epoll() as poller:
        return on_poller(poller, sock, timeout)


def on_queue(_, timeout):
    items = queue.SimpleQueue()
    items.put(1)
    return items.get(timeout=timeout)


def on_signal(_, timeout):
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
    try:
        signal.raise_signal(signal.SIGWINCH)
        return signal.sigtimedwait([signal.SIGWINCH], timeout).si_signo
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


# Each is ready at once, so that it can be asked in real time too.
CALLS = {
    "Lock": lambda _, t: _thread.allocate_lock().acquire(timeout=t),
    "Lock, blocking": lambda _, t: _thread.allocate_lock().acquire(t),
    "RLock": lambda _, t: _thread.RLock().acquire(True, t),
    "SimpleQueue": on_queue,
    "SemLock": lambda _, t: multiprocessing.get_context("fork").Lock().acquire(timeout=t),
    "select": lambda sock, t: select.select([], [sock], [], t),
    "poll": lambda sock, t: on_poller(select.poll(), sock, t),
    **({"epoll": on_epoll} if hasattr(select, "epoll") else {}),
    **({"sigtimedwait": on_signal} if hasattr(signal, "sigtimedwait") else {}),
}


def outcome(call, *args):
    try:
        return call(*args)
    except Exception as error:
        return type(error), str(error)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_an_odd_timeout_has_the_builtins_own_outcome(call):
    near, far = socket.socketpair()
    with near, far:
        real = [(timeout, outcome(call, near, timeout)) for timeout in ODD]
        with tickline.virtual():
            assert [(timeout, outcome(call, near, timeout)) for timeout in ODD] == real


@pytest.mark.parametrize(
    "wait",
    [
        time.sleep,
        lambda t: select.select([], [], [], t),
        lambda t: select.poll().poll(Index(t.value * 1000)),
        lambda t: queue.SimpleQueue().get(timeout=t),
    ],
    ids=["sleep", "select", "poll", "SimpleQueue"],
)
def test_a_timeout_that_is_not_an_int_or_a_float_is_on_the_clock_too(wait):
    with tickline.virtual(0):
        with contextlib.suppress(queue.Empty):
            wait(Index(3600))
        assert time.time() == 3600
