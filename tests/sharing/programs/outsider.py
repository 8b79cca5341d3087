"""A server that is not on the timeline, for `../census/outside.rs`: `outsider.py TRANSPORT`.

It prints its address. A request is two numbers of real seconds: how long to think before the first
byte of the answer, and how long to pause before the second.
"""

import os
import select
import socket
import sys
import time

transport = sys.argv[1]
if transport.startswith("unix"):
    server, address = socket.socket(socket.AF_UNIX), f"\0tickline-test-{os.urandom(8).hex()}"
    server.bind(address)
else:
    family = socket.AF_INET6 if transport == "tcp6" else socket.AF_INET
    server = socket.socket(family, socket.SOCK_DGRAM if "udp" in transport else socket.SOCK_STREAM)
    server.bind(("::1" if transport == "tcp6" else "127.0.0.1", 0))
    address = str(server.getsockname()[1])
if "udp" not in transport:
    server.listen()
print(address.lstrip("\0"), flush=True)

while "udp" in transport:
    request, client = server.recvfrom(64)
    time.sleep(float(request.split()[0]))
    server.sendto(b"ok", client)

if transport == "unix-unaccepted":
    select.select([server], [], [])
    time.sleep(0.7)
connection = server.accept()[0]
while request := connection.recv(64):
    for seconds, byte in zip(request.split(), (b"o", b"k"), strict=True):
        time.sleep(float(seconds))
        connection.sendall(byte)
