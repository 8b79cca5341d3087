"""What a replay may not reach, and what it still may."""

import contextlib
import logging
import multiprocessing
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import psycopg2
import pytest

import tickline


@pytest.fixture
def refused(path):
    """Checks that a replay of an empty recording refuses a call."""
    with tickline.record(path):
        pass

    def check(what, call, *args):
        with pytest.raises(tickline.DivergedError, match=f"{what}.*wrap this in an effect"):  # noqa: SIM117
            with tickline.replay(path):
                call(*args)

    return check


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The program's own folder."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def test_the_network_is_refused(refused, upstream):
    request = b"GET /echo HTTP/1.0\r\n\r\n"
    with socket.create_connection(upstream.server_address) as opened, socket.socket() as fresh:
        refused("a connection", fresh.connect, upstream.server_address)
        refused("a write to a socket", lambda: opened.sendall(request))
        refused("a write to a socket", lambda: os.write(opened.fileno(), request))
        refused("a read from a socket", lambda: opened.recv(1, socket.MSG_DONTWAIT))
    assert upstream.requests == 0


def test_other_processes_are_refused(refused):
    refused("a child process", subprocess.run, ["true"])
    refused("a child process", multiprocessing.get_context("spawn").Process().start)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        refused("a signal to another process", child.kill)
    assert child.returncode == 0


def test_a_change_to_a_file_is_refused(refused, project):
    ledger = project / "books" / "ledger"
    ledger.parent.mkdir()
    ledger.write_text("kept")
    refused("a write to .*ledger", ledger.write_text, "lost")
    refused("a write to .*new", open, "new", "x")
    refused("a change to .*ledger", ledger.unlink)
    refused("a change to .*ledger", ledger.rename, "moved")
    refused("a change to .*ledger", os.truncate, ledger, 0)
    refused("a change to .*ledger", shutil.rmtree, "books")
    assert (os.listdir(project), ledger.read_text()) == (["books"], "kept")


def test_reading_logging_and_temporary_files_are_let_by(round_trip, project):
    (project / "settings").write_text("on")

    def program():
        project.mkdir(exist_ok=True)
        with contextlib.closing(logging.FileHandler("log")) as handler:
            handler.emit(logging.makeLogRecord({"msg": "ran"}))
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile():
            Path(folder, "scratch").write_text("x")
        with contextlib.closing(sqlite3.connect(":memory:")) as memory:
            return memory.execute("select ?", [Path("settings").read_text()]).fetchone()

    assert round_trip(program) == ("on",)
    assert (project / "log").read_text() == "ran\nran\n"


def test_a_database_that_was_opened_earlier_is_refused(refused, project, postgres):
    with contextlib.closing(sqlite3.connect("shop.db")) as local:
        local.execute("create table items as select 1")
        refused("a statement on .*shop.db", local.execute, "delete from items")
        refused("a statement on .*shop.db", local.cursor().execute, "delete from items")
        assert local.execute("select count(*) from items").fetchone() == (1,)
    with contextlib.closing(psycopg2.connect(postgres.url)) as remote, remote.cursor() as cursor:
        refused("a statement by psycopg2", cursor.execute, "delete from items")
        cursor.execute("select count(*) from items")
        assert cursor.fetchone() == (1,)
