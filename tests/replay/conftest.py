"""The real servers that recordings are made against. Each can be stopped before the replay."""

import gzip
import json
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import brotli
import psycopg
import pytest
from installed import need

import tickline

SCHEMA = """
create table items (
    name text, price numeric, added timestamptz, lasts interval, picture bytea, api_key text
);
insert into items values ('anvil', 12.50, now(), '3 days', '\\x00ff', 'k3y-value');
create table orders (id uuid, item text);
"""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.requests += 1
        if "transfer-encoding" in self.headers:
            sizes = iter(lambda: int(self.rfile.readline(), 16), 0)
            self.body = b"".join(self.rfile.read(size + 2)[:-2] for size in sizes)
            self.rfile.readline()
        else:
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        getattr(self, "on_" + self.path.replace("?", "/").split("/")[1])()

    do_POST = do_GET

    def answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"content_length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def on_binary(self):
        self.answer(bytes(range(256)) * 300)

    def on_br(self):
        self.answer(brotli.compress(b"packed"), content_encoding="br")

    def on_moved(self):
        self.answer(b"", 302, location="/br")

    def on_echo(self):
        self.answer(self.body)

    def on_quote(self):
        time.sleep(random.random() / 50)
        quote = json.dumps({"rate": random.random()}).encode()
        self.answer(gzip.compress(quote), content_encoding="gzip", content_type="application/json")

    def on_session(self):
        body = gzip.compress(b'{"access_token":"t0ken-value","name":"Ada"}')
        self.answer(body, content_encoding="gzip", set_cookie="sid=c00kie-value")

    def on_cut(self):
        self.answer(b"half", content_length=9)
        self.close_connection = True

    def on_never(self):
        self.server.stopping.wait()

    def on_events(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n")
        self.wfile.write(b"transfer-encoding: chunked\r\n\r\n8\r\ndata: 1\n\r\n")
        self.server.stopping.wait()

    def on_log(self):
        """An endless body that does not say that it is a stream."""
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\n")
        self.wfile.write(b"transfer-encoding: chunked\r\n\r\n")
        while not self.server.stopping.wait(0.02):
            self.wfile.write(b"8\r\ndata: 1\n\r\n")

    def log_message(self, *args):
        pass


class Upstream(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = 0
        self.stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *args):
        """Clients go away on purpose."""

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def upstream():
    server = Upstream()
    yield server
    server.stop()


class Postgres:
    """Debian's PostgreSQL, in a folder of its own. It refuses to run as root."""

    def __init__(self):
        self.programs = Path(need("/usr/lib/postgresql/*/bin/postgres")).parent
        self.folder = tempfile.mkdtemp(prefix="tickline-postgres-")
        self.options = {"cwd": self.folder, "stdout": subprocess.DEVNULL}
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.options |= {"user": nobody.pw_uid, "group": nobody.pw_gid}
        initdb = [self.programs / "initdb", "-D", ".", "-U", "shop", "-A", "trust", "--no-sync"]
        subprocess.run([*initdb, "-E", "UTF8", "--no-locale"], check=True, **self.options)
        self.process = None
        self.start()
        with psycopg.connect(self.url) as connection:
            connection.execute(SCHEMA)

    def start(self):
        if self.process is not None:
            return
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"postgresql://shop@127.0.0.1:{port}/postgres"
        command = [self.programs / "postgres", "-D", ".", "-h", "127.0.0.1", "-k", "", "-F"]
        command += ["-c", "log_min_messages=fatal"]
        self.process = subprocess.Popen([*command, "-p", str(port)], **self.options)
        while subprocess.call([self.programs / "pg_isready", "-q", "-d", self.url]):
            assert self.process.poll() is None, "PostgreSQL did not start"
            time.sleep(0.05)

    def stop(self):
        if self.process is not None:
            self.process.send_signal(signal.SIGINT)
            self.process.wait()
            self.process = None


@pytest.fixture(scope="session")
def cluster():
    server = Postgres()
    yield server
    server.stop()
    shutil.rmtree(server.folder)


@pytest.fixture
def postgres(cluster):
    cluster.start()
    return cluster


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.mcap"


@pytest.fixture
def round_trip(path):
    """Records `program`, does `between`, replays it, and gives the result that both must have."""

    def run(program, between=lambda: None):
        with tickline.record(path) as recording:
            recorded = program()
        assert recording.failure is None
        between()
        with tickline.replay(path):
            replayed = program()
        assert replayed == recorded
        return recorded

    return run
