"""Sockets, TLS, selectors, children and outside servers inside `virtual()`."""

import ast
import asyncio
import concurrent.futures
import contextlib
import http.server
import multiprocessing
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
        assert near.recv(0) == b""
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


@pytest.mark.parametrize("capture", [False, True])
def test_a_child_gets_real_time_to_finish(capture):
    with tickline.virtual(0):
        assert subprocess.run(["sleep", "0.2"], timeout=5, capture_output=capture).returncode == 0
        assert time.time() < 5


def test_a_child_can_be_waited_for_while_nothing_advances():
    with tickline.virtual(0, skip=False):
        assert subprocess.run(["sleep", "0.05"], timeout=5).returncode == 0
        assert time.time() == 0


def test_a_child_that_takes_too_long_still_times_out():
    with tickline.virtual(0), pytest.raises(subprocess.TimeoutExpired):
        subprocess.run(["sleep", "60"], timeout=0.1)


def test_polling_a_child_until_a_deadline_gives_it_real_time():
    with tickline.virtual(0), subprocess.Popen(["sleep", "0.2"]) as child:
        while child.poll() is None:
            assert time.time() < 8
            time.sleep(0.01)
        time.sleep(3600)


def test_a_background_child_does_not_slow_time():
    with tickline.virtual(0), subprocess.Popen(["sleep", "60"]) as child:
        assert child.poll() is None
        time.sleep(3600)
        child.kill()


def test_an_asyncio_child_gets_real_time_only_while_it_is_awaited():
    async def main():
        command = ["sh", "-c", "sleep 0.1; echo one; sleep 0.1; echo two"]
        child = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE)
        assert await asyncio.wait_for(child.stdout.readline(), 5) == b"one\n"
        assert await asyncio.wait_for(child.communicate(), 5) == (b"two\n", None)
        background = await asyncio.create_subprocess_exec("sleep", "60")
        await asyncio.sleep(3600)
        assert background.returncode is None
        background.kill()
        await asyncio.wait_for(background.wait(), 5)

    with tickline.virtual(0):
        asyncio.run(main())


def test_a_process_pool_causes_no_false_timeout():
    context = multiprocessing.get_context("spawn")
    with tickline.virtual(0), concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        assert pool.submit(time.sleep, 0.1).result(timeout=30) is None
        time.sleep(3600)


def test_a_multiprocessing_pool_causes_no_false_timeout():
    with tickline.virtual(0), multiprocessing.get_context("spawn").Pool(1) as pool:
        result = pool.apply_async(abs, [-1])
        assert [result.get(30), result.get(30), pool.imap(abs, [-2]).next(30)] == [1, 1, 2]


def test_a_multiprocessing_child_causes_no_false_timeout():
    context = multiprocessing.get_context("spawn")
    with tickline.virtual(0):
        results = context.Queue()
        child = context.Process(target=results.put, args=["done"])
        child.start()
        assert results.get(timeout=30) == "done"
        child.join(30)
        assert child.exitcode == 0
