"""Runs commands as a user would: with nothing from this checkout in their environment."""

import os
import signal
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT_S = 900

OURS = ("TICKLINE_", "LD_", "PYTHONPATH", "PYTEST_", "NODE_PATH", "VIRTUAL_ENV", "MAKE", "MFLAGS")
# What the current test adds for every command.
ADDED = {}


def run(*command, cwd=None, env=None, status=0, timeout_s=TIMEOUT_S):
    """Gives what the command printed. It must exit with `status`, where None is any failure."""
    plain = {name: value for name, value in os.environ.items() if not name.startswith(OURS)}
    words = [str(word) for word in command]
    with subprocess.Popen(
        words,
        cwd=cwd,
        env=plain | {name: str(value) for name, value in (ADDED | (env or {})).items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=timeout_s)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    is_expected = process.returncode != 0 if status is None else process.returncode == status
    assert is_expected, f"{words} exited with {process.returncode}:\n{output}"
    return output
