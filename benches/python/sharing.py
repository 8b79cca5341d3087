"""A shared step that Python drives, beside a round trip to another Python process."""

import socket
import subprocess
import sys

from measuring import best, report, seconds

import tickline

STEPS = 3000
SERVICE = """
import time, tickline
tickline.attach().install()
while True:
    time.sleep(1)
"""
ECHO = "import os\nwhile byte := os.read(0, 1): os.write(0, byte)"


def run():
    clock, (near, far) = tickline.VirtualClock(), socket.socketpair()

    def round_trips():
        for _ in range(STEPS):
            near.send(b"x")
            near.recv(1)

    echo = subprocess.Popen([sys.executable, "-c", ECHO], stdin=far)
    with far, echo, near, clock.share() as timeline:
        timeline.spawn([sys.executable, "-c", SERVICE], preload=False)
        contenders = [lambda: seconds(clock.advance, STEPS), lambda: seconds(round_trips)]
        ours, trip = (each / STEPS * 1e6 for each in best(contenders, rounds=5))
    report("a shared step, one Python service", ours, "a round trip", trip, "us")
