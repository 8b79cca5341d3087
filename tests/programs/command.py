"""The `tickline` command, as the tests drive it."""

import json
import os
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SOURCES = Path(__file__).resolve().parent / "sources"
START = "2030-01-01T00:00:00Z"
START_SECONDS = 1_893_456_000
HOUR_NS = 3600 * 10**9
# Only a hang takes this long.
PATIENCE_SECONDS = 240


class Command(ExitStack):
    """Has its own folder of timelines, and ends what it started."""

    def __init__(self, stage: Path, user: int | None = None) -> None:
        super().__init__()
        self.path = str(stage / "tickline")
        self.preload = str(stage / "libtickline_preload.so")
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tickline-")))
        self.env = {"PATH": os.environ["PATH"], "TZ": "UTC", "TICKLINE_DIR": str(self.folder)}
        self.options: dict[str, Any] = {"text": True, "cwd": self.folder, "env": self.env}
        if user is not None:
            os.chown(self.folder, user, user)
            self.env["PATH"] = "/usr/bin:/bin"
            self.options |= {"user": user, "group": user, "extra_groups": []}

    def start(self, *words: str) -> subprocess.Popen[str]:
        """Starts any program, with its input and output on pipes."""
        pipes: dict[str, Any] = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = self.enter_context(subprocess.Popen(words, **pipes, **self.options))
        self.callback(process.kill)
        return process

    def attempt(self, *words: str) -> subprocess.CompletedProcess[str]:
        process = self.start(self.path, *words)
        output, errors = process.communicate(timeout=PATIENCE_SECONDS)
        return subprocess.CompletedProcess(words, process.returncode, output, errors)

    def __call__(self, *words: str) -> str:
        """The output of a command that has to succeed with no complaint."""
        result = self.attempt(*words)
        assert (result.returncode, result.stderr) == (0, ""), result
        return result.stdout

    def run(self, *program: str) -> list[str]:
        """The lines that a program prints on a timeline of its own."""
        return self("run", "--at", START, "--", *program).splitlines()

    def create(self, *flags: str) -> "Timeline":
        self("create", "test", "--at", START, *flags)
        self.callback(self.attempt, "remove", "test")
        return Timeline(self)


class Timeline:
    """A named timeline, which moves only when it is told to."""

    def __init__(self, command: Command) -> None:
        self.command = command
        self.directory = command.folder / "test"

    def __call__(self, verb: str, *words: str) -> str:
        return self.command(verb, "test", *words)

    def launcher(self, host: str) -> list[str]:
        return ["run", "--timeline", "test", *(["--host", host] if host else []), "--"]

    def run(self, *program: str, host: str = "") -> str:
        return self.command(*self.launcher(host), *program).strip()

    def start(self, *program: str, host: str = "") -> subprocess.Popen[str]:
        return self.command.start(self.command.path, *self.launcher(host), *program)

    def start_waiting(self, *program: str, host: str = "") -> subprocess.Popen[str]:
        """Starts a program that says when it is about to wait, and returns when it has said so."""
        process = self.start(*program, host=host)
        assert next_line(process).endswith("waiting")
        return process

    def next_deadline(self) -> str | None:
        return json.loads(self("status", "--json"))["next_deadline_ns"]

    def variables(self) -> list[str]:
        """What a launcher other than ours has to set."""
        return [f"LD_PRELOAD={self.command.preload}", f"TICKLINE_TIMELINE={self.directory}"]


def next_line(process: subprocess.Popen[str]) -> str:
    assert process.stdout is not None
    return process.stdout.readline().strip()
