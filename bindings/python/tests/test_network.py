"""Sockets, TLS, selectors, children and outside servers inside `virtual()`."""

import ast
import asyncio
import contextlib
import http.server
import select
import selectors
import socket
import ssl
import struct
import subprocess
import sys
import tempfile
import threading
import time

import pytest

import tickline


@pytest.fixture
def pair():
    near, far = socket.socketpair()
    with near, far:
        yield near, far


def by_select(sock, timeout):
    return select.select([sock], [], [], timeout)[0]


def by_selector(kind):
    def wait(sock, timeout):
        with kind() as selector:
            selector.register(sock, selectors.EVENT_READ)
            return selector.select(timeout)

    return wait


def by_socket(receive):
    def wait(sock, timeout):
        sock.settimeout(timeout)
        with contextlib.suppress(TimeoutError):
            return receive(sock)

    return wait


def by_socket_option(sock, timeout):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", timeout, 0))
    with contextlib.suppress(BlockingIOError):
        return sock.recv(1)


WAITS = {
    "SO_RCVTIMEO": by_socket_option,
    "select": by_select,
    "SelectSelector": by_selector(selectors.SelectSelector),
    "PollSelector": by_selector(selectors.PollSelector),
    "DefaultSelector": by_selector(selectors.DefaultSelector),
    "recv": by_socket(lambda sock: sock.recv(1)),
    "recv_into": by_socket(lambda sock: sock.recv_into(bytearray(1), nbytes=1)),
    "recvfrom": by_socket(lambda sock: sock.recvfrom(1)),
    "recvmsg": by_socket(lambda sock: sock.recvmsg(1)),
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_a_wait_ends_at_its_timeout_or_when_data_comes(wait, pair):
    near, far = pair
    with tickline.virtual(0):
        threading.Timer(100, far.send, [b"x"]).start()
        assert (bool(wait(near, 60)), time.time()) == (False, 60)
        assert (bool(wait(near, 60)), time.time()) == (True, 100)


def test_sendall_and_accept_time_out(pair):
    near, _ = pair
    with tickline.virtual(0), socket.create_server(("127.0.0.1", 0)) as listener:
        near.settimeout(10)
        listener.settimeout(5)
        with pytest.raises(TimeoutError):
            near.sendall(bytes(50_000_000))
        with pytest.raises(TimeoutError):
            listener.accept()
        assert time.time() == 15


def test_a_blocking_send_times_out_by_its_socket_option(pair):
    near, _ = pair
    near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 600, 0))
    with tickline.virtual(0):
        with pytest.raises(BlockingIOError):
            near.sendall(bytes(50_000_000))
        assert (time.time(), near.gettimeout()) == (600, None)


def test_of_two_threads_that_one_byte_wakes_the_second_waits_on(pair):
    near, far = pair
    near.settimeout(600)
    ends = []

    def receive():
        ends.append((by_socket(lambda sock: sock.recv(1))(near, 600), time.time()))

    with tickline.virtual(0):
        threads = [threading.Thread(target=receive) for _ in range(2)]
        for thread in threads:
            thread.start()
        time.sleep(1)
        far.send(b"x")
        tickline.real.sleep(0.01)
        for thread in threads:
            thread.join()
    assert ends == [(b"x", 1), (None, 600)]


def test_connect_times_out_on_a_full_backlog_and_reports_a_refusal():
    with tickline.virtual(0), contextlib.ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
        address = listener.getsockname()
        first = stack.enter_context(socket.create_connection(address, 30))
        assert first.gettimeout() == 30
        with pytest.raises(TimeoutError):
            socket.create_connection(address, 30)
        assert time.time() == 30
        unheard = stack.enter_context(socket.socket())
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(unheard.getsockname(), 30)


def test_calls_that_never_wait_still_do_not(pair):
    near, _ = pair
    with tickline.virtual(0, skip=False):
        with pytest.raises(BlockingIOError):
            near.recv(1, socket.MSG_DONTWAIT)
        assert (near.recv(0), near.recv_into(bytearray())) == (b"", 0)
        near.close()
        with pytest.raises(OSError, match="Bad file descriptor"):
            near.recv(1)


class Sleepy(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(60)
        with contextlib.suppress(OSError):
            self.send_response(200)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


@pytest.mark.filterwarnings("ignore:System time is way off")
@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("client", ["requests", "httpx"])
def test_a_client_times_out_on_a_stub_that_sleeps(client, scheme, tmp_path):
    import httpx
    import requests
    import trustme

    authority, trusted = trustme.CA(), str(tmp_path / "ca.pem")
    authority.cert_pem.write_to_path(trusted)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Sleepy)
    server.daemon_threads = False
    if scheme == "https":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    if client == "requests":
        session, timed_out = requests.Session(), requests.ReadTimeout
        session.trust_env, session.verify = False, trusted
    else:
        context = ssl.create_default_context(cafile=trusted)
        session, timed_out = httpx.Client(verify=context, trust_env=False), httpx.ReadTimeout
    url = f"{scheme}://127.0.0.1:{server.server_port}/"

    with tickline.virtual(0), server, session:
        threading.Thread(target=server.serve_forever).start()
        try:
            assert (session.get(url, timeout=61).text, time.time()) == ("ok", 60)
            with pytest.raises(timed_out):
                session.get(url, timeout=5)
            assert time.time() == 65
        finally:
            server.shutdown()


OUTSIDE_SERVER = """
import socket, ssl, sys, time
kind, path = sys.argv[1:]
family, address = (socket.AF_UNIX, path) if kind == "unix" else (socket.AF_INET, ("127.0.0.1", 0))
with socket.create_server(address, family=family) as listener:
    print(repr(listener.getsockname()), flush=True)
    connection, _ = listener.accept()
    if kind == "tls":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(path)
        connection = context.wrap_socket(connection, server_side=True)
    while request := connection.recv(100):
        time.sleep(0.2)
        connection.sendall(request.upper())
"""


@pytest.fixture(params=["tcp", "tls", "unix"])
def outside(request):
    """A socket connected to a server that is on no timeline and answers in 200 ms, and its TLS."""
    import trustme

    with contextlib.ExitStack() as stack:
        path, context = stack.enter_context(tempfile.TemporaryDirectory()) + "/server", None
        if request.param == "tls":
            authority, context = trustme.CA(), ssl.create_default_context()
            authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(path)
            authority.configure_trust(context)
        command = [sys.executable, "-c", OUTSIDE_SERVER, request.param, path]
        server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(server.kill)
        family = socket.AF_UNIX if request.param == "unix" else socket.AF_INET
        connection = stack.enter_context(socket.socket(family))
        connection.connect(ast.literal_eval(server.stdout.readline()))
        yield connection, context


def test_an_outside_reply_does_not_trip_a_socket_timeout(outside):
    connection, context = outside
    with tickline.virtual(0):
        connection.settimeout(5)
        if context:
            connection = context.wrap_socket(connection, server_hostname="localhost")
        with connection:
            for _ in range(2):
                connection.sendall(b"ping")
                assert connection.recv(4) == b"PING"
        assert 0 < time.time() < 10


def test_an_outside_reply_is_awaited_but_an_idle_connection_is_not(outside):
    async def main():
        connection, context = outside
        tls = {"ssl": context, "server_hostname": "localhost"} if context else {}
        reader, writer = await asyncio.open_connection(sock=connection, **tls)
        writer.write(b"ping")
        assert await asyncio.wait_for(reader.read(4), 5) == b"PING"
        idle = asyncio.ensure_future(reader.read(1))
        began = time.time_ns()
        await asyncio.sleep(3600)
        assert time.time_ns() - began == 3600 * 10**9
        idle.cancel()
        writer.transport.abort()

    # At real speed, this limit would outlast the test's timeout.
    with tickline.virtual(0, stall_limit="1h"):
        asyncio.run(main())
