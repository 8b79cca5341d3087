"""A preloaded client of `outsider.py`: `asker.py TRANSPORT STYLE ADDRESS REQUEST...`.

It makes a request each second with a timeout of 30, and prints the answers. Then it listens to its
idle connection for an hour. The transport `child` reads from a child that is not on the timeline.

The style `read` waits for the one descriptor, and `loop` waits in an epoll. `odd` is `loop` in a
process that is hard to read: see the end.
"""

import contextlib
import ctypes
import os
import select
import socket
import sys
import threading
import time

transport, style, address, *requests = sys.argv[1:]
loop = select.epoll()


def read(source, seconds):
    ready = loop.poll(seconds) if style != "read" else select.select([source], [], [], seconds)[0]
    if not ready:
        raise TimeoutError
    return os.read(source, 64)


def connect():
    if transport == "child":
        source, sink = os.pipe()
        script = ("" if address == "silent" else f"sleep {address}; printf ok; ") + "read -r line"
        variables = {"PATH": "/usr/bin:/bin", "TICKLINE_TIMELINE": ""}
        # Its input ends when this process does.
        streams = [(os.POSIX_SPAWN_DUP2, os.pipe()[0], 0), (os.POSIX_SPAWN_DUP2, sink, 1)]
        os.posix_spawn("/bin/sh", ["sh", "-c", script], variables, file_actions=streams)
        return source, lambda request: None
    if transport.startswith("unix"):
        client, server = socket.socket(socket.AF_UNIX), "\0" + address
    else:
        ip = {"tcp6": "::1", "tcp-mapped": "::ffff:127.0.0.1"}.get(transport, "127.0.0.1")
        kind = socket.SOCK_DGRAM if "udp" in transport else socket.SOCK_STREAM
        client = socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET, kind)
        server = (ip, int(address))
    if transport == "udp-unconnected":
        return client.fileno(), lambda request: client.sendto(request, server)
    client.connect(server)
    return client.fileno(), client.send


def ask():
    source, send = connect()
    loop.register(source, select.EPOLLIN)
    answers = []
    for request in requests:
        send(request.encode())
        answer = b""
        try:
            while len(answer) < 2:
                answer += read(source, 30)
        except TimeoutError:
            answer += b"-timeout"
        answers.append(answer.decode())
        time.sleep(1)
    print(*answers, flush=True)
    if transport != "child" or style == "loop":
        with contextlib.suppress(TimeoutError):
            read(source, 3600)
    os._exit(0)


def execute_again():
    time.sleep(1)
    os.execv(sys.executable, [sys.executable, "-S", *sys.argv[:2], "odder", *sys.argv[3:]])


def ask_through_standard_input():
    libc.prctl(15, b") S 1 (\n")  # PR_SET_NAME
    time.sleep(1)
    os.close(0)
    ask()


libc = ctypes.CDLL(None)
if style == "odd":
    threading.Thread(target=execute_again).start()
elif style == "odder":
    threading.Thread(target=ask_through_standard_input).start()
    libc.pthread_exit(None)
else:
    ask()
