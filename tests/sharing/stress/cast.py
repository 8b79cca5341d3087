"""The processes of one test."""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
PLAYER = ROOT / "target" / "debug" / "player"
PRELOAD = ROOT / "target" / "release" / "libtickline_preload.so"
IS_FULL = os.environ.get("TICKLINE_STRESS") == "full"


class Cast:
    """Starts processes that keep their timelines in one folder, and ends those that are left."""

    def __init__(self, folder):
        self.folder = folder
        self.timelines = folder / "timelines"
        self.timelines.mkdir()
        self.processes = []

    def start(self, *command, **variables):
        variables |= {"TICKLINE_DIR": str(self.timelines), "TICKLINE_PRELOAD": str(PRELOAD)}
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = subprocess.Popen(
            command, env=os.environ | variables, text=True, bufsize=1, **pipes
        )
        self.processes.append(process)
        return process

    def start_ready(self, *command, **variables):
        process = self.start(*command, **variables)
        assert hear(process) == "ready"
        return process

    def files_left(self):
        return os.listdir(self.timelines)

    def end(self):
        for process in self.processes:
            with process:
                process.kill()


def hear(process):
    line = process.stdout.readline()
    assert line, f"{process.args} ended: {process.stderr.read()}"
    return line.strip()


def tell(process, line):
    print(line, file=process.stdin, flush=True)
