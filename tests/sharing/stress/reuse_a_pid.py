"""Gives a stranger the pid of a participant that has died in its sleep. It is the first process of
its own pid namespace."""

import os
import subprocess
import time
from pathlib import Path

import tickline

assert os.getpid() == 1
clock = tickline.VirtualClock()
with clock.share() as timeline:
    environment = os.environ | timeline.env("api")
    participant = subprocess.Popen(["sleep", "1h"], env=environment)
    clock.advance("1s")
    participant.kill()
    participant.wait()
    # The kernel gives a process's start in hundredths of a second.
    time.sleep(0.03)
    Path("/proc/sys/kernel/ns_last_pid").write_text(str(participant.pid - 1))
    stranger = subprocess.Popen(["sleep", "1d"])
    assert stranger.pid == participant.pid
    clock.advance("2h")
if stranger.poll() is None:
    print("the stranger lives")
