"""Waits an hour in the named way, and prints the nanoseconds that passed."""

import asyncio
import contextlib
import queue
import socket
import sys
import threading
import time


def with_threads() -> None:
    done = threading.Event()
    threading.Timer(3600, done.set).start()
    done.wait(7200)


def with_a_queue() -> None:
    with contextlib.suppress(queue.Empty):
        queue.Queue().get(timeout=3600)


def with_a_socket() -> None:
    near, far = socket.socketpair()
    near.settimeout(3600)
    with near, far, contextlib.suppress(TimeoutError):
        near.recv(1)


def after_taking_the_interpreter_from_a_busy_thread() -> None:
    stop = []

    def spin() -> None:
        while not stop:
            pass

    threading.Thread(target=spin).start()
    stop.append(True)
    time.sleep(3600)


WAYS = {
    "sleep": lambda: time.sleep(3600),
    "asyncio": lambda: asyncio.run(asyncio.sleep(3600)),
    "threads": with_threads,
    "queue": with_a_queue,
    "socket": with_a_socket,
    "busy": after_taking_the_interpreter_from_a_busy_thread,
}

steady, wall = time.monotonic_ns(), time.time_ns()
WAYS[sys.argv[1]]()
print(time.monotonic_ns() - steady, time.time_ns() - wall)
