"""The example engine, live on the system clock with real jitter, and replayed in both languages."""

import json
import resource
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

ENGINES = ["rust", "c"]


@contextmanager
def live(programs, engine, path, **options):
    """The engine, fed with orders for as long as the block lasts."""
    pipe = subprocess.PIPE
    with subprocess.Popen([programs["rust"], "orders", "6000"], stdout=pipe) as orders:
        command = [programs[engine], "record", path]
        book = subprocess.Popen(command, stdin=orders.stdout, stdout=pipe, text=True, **options)
        try:
            yield book
        finally:
            orders.kill()


@pytest.mark.parametrize("engine", ENGINES)
def test_a_live_run_replays_byte_for_byte_in_both_languages(programs, run, engine, tmp_path):
    path = tmp_path / "run.mcap"
    with live(programs, engine, path) as book:
        printed = book.stdout.readline() + book.stdout.readline()
    printed += book.stdout.read()
    assert book.wait() == 0
    for replayer in ENGINES:
        again = run(replayer, "replay", path)
        assert again.stdout == printed
        assert again.stderr == f"{len(printed.splitlines())} checkpoints matched\n"
    counts = json.loads(run("tickline", "trace", "state", path, "--json").stdout)["counts"]
    assert {"input", "read", "arm", "fire", "cancel", "checkpoint"} == set(counts)


def test_a_killed_run_is_readable_and_replays_once_recovered(programs, run, tmp_path):
    path = tmp_path / "run.mcap"
    with live(programs, "c", path) as book:
        first = book.stdout.readline()
        while "checkpoint" not in run("tickline", "trace", "show", path).stdout:
            pass
        book.kill()
        book.communicate()
    shown = run("tickline", "trace", "show", path)
    assert "with no end" in shown.stderr
    run("tickline", "trace", "recover", path)
    mended = run("tickline", "trace", "show", path)
    assert (mended.stdout, mended.stderr) == (shown.stdout, "")
    assert run("rust", "replay", path).stdout.startswith(first)


def test_the_engine_outlives_a_disk_that_fills(programs, run, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    path = tmp_path / "run.mcap"
    with live(programs, "c", path, preexec_fn=limit_files, stderr=subprocess.PIPE) as book:
        assert "has stopped: File too large" in book.stderr.readline()
        assert book.stdout.readline().startswith("bid ")
        assert book.stdout.readline().startswith("bid ")
    book.communicate()
    assert "recovered" in run("tickline", "trace", "recover", path).stdout


@pytest.mark.parametrize("engine", ENGINES)
def test_the_stored_run_replays(run, engine):
    stored = Path(__file__).parent / "stored/v1"
    again = run(engine, "replay", stored / "order-book.mcap")
    assert again.stdout == (stored / "order-book.txt").read_text()
