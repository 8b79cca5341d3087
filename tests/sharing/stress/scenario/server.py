"""Answers each request from a thread of its own, after 0 to 3 seconds. It knows no tickline."""

import contextlib
import itertools
import os
import socket
import sys
import threading
import time
from pathlib import Path

requests = itertools.count()


def serve(connection):
    with connection:
        host = connection.recv(64).decode()
        number = next(requests)
        time.sleep(number * number % 7 % 4)
        os.write(1, f"{time.time_ns() // 10**6} server answers {host} {number}\n".encode())
        with contextlib.suppress(ConnectionError):
            connection.send(b"!")


listener = socket.create_server(("127.0.0.1", 0))
Path(sys.argv[1]).write_text(str(listener.getsockname()[1]))
while True:
    threading.Thread(target=serve, args=[listener.accept()[0]]).start()
