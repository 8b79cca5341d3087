import os
import signal
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
# Spawned in this order, while ties fire by host name and then by rank.
SEATS = [("z", "rust"), ("m", "python"), ("m", "c"), ("a", "node")]
TIE_ORDER = ["node", "python", "c", "rust"]
SECOND_NS = 10**9


@pytest.fixture
def timelines(tmp_path, monkeypatch):
    monkeypatch.setenv("TICKLINE_DIR", str(tmp_path))
    return tmp_path


def advancer_command(program, language, commands):
    words = [word for host, command in commands for word in ["--", host, *command]]
    return [*program(language, PROGRAMS / "advancer"), *words[1:]]


def participant(program, language):
    return [*program(language, PROGRAMS / "participant"), language]


def test_any_language_advances_all_four_in_one_order(language, program, timelines):
    commands = [(host, participant(program, name)) for host, name in SEATS]
    command = advancer_command(program, language, commands)
    ran = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (ran.returncode, ran.stderr) == (0, "")

    def each(event, time_ns):
        return [f"{name} {event} {time_ns}" for name in TIE_ORDER]

    lines = ran.stdout.splitlines()
    assert sorted(lines[:4]) == sorted(f"{name} start" for name in TIE_ORDER)
    assert lines[4:] == [
        *each("tick", SECOND_NS),
        f"advancer timer {2 * SECOND_NS}",
        *each("tick", 2 * SECOND_NS),
        *each("tick", 3 * SECOND_NS),
        *each("woke", 4_500_000_000),
        f"advancer done {6 * SECOND_NS}",
    ]
    assert list(timelines.iterdir()) == []


def test_a_participant_gets_an_error_when_the_advancer_dies(language, program, timelines):
    # A stopped process keeps the advance from moving time, until its advancer is killed.
    blocker = ["sh", "-c", "echo $$; kill -STOP $$"]
    reporting = ["sh", "-c", '"$@"; echo "status $?"', "sh", *participant(program, language)]
    command = advancer_command(program, "c", [("a", blocker), ("b", reporting)])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as advancer:
        blocker_pid, started = sorted(advancer.stdout.readline().strip() for _ in range(2))
        advancer.kill()
        advancer.wait()
        os.kill(int(blocker_pid), signal.SIGKILL)
        output, errors = advancer.communicate(timeout=60)
    assert started == f"{language} start"
    assert output.startswith("status ") and output != "status 0\n"
    assert f"its owner (pid {advancer.pid}) died" in errors
    assert list(timelines.iterdir()) == []


def test_attach_refuses_a_timeline_that_it_cannot_reach(language, program, timelines, monkeypatch):
    monkeypatch.setenv("TICKLINE_TIMELINE", "nowhere")
    ran = subprocess.run(participant(program, language), capture_output=True, text=True, timeout=60)
    assert ran.returncode != 0
    assert ran.stdout == ""
    assert "there is no such timeline" in ran.stderr
