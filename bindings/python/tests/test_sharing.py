"""Python as the advancer and as the participant of a shared timeline."""

import asyncio
import os
import socket
import subprocess
import sys
import textwrap
import time

import pytest

import tickline

pytestmark = pytest.mark.skipif(not tickline.can_share(), reason="sharing is for Linux")
START = "2030-01-01T00:00:00Z"
Y2030 = 1_893_456_000


@pytest.fixture(autouse=True)
def timelines(tmp_path, monkeypatch):
    monkeypatch.setenv("TICKLINE_DIR", str(tmp_path))
    yield
    assert list(tmp_path.iterdir()) == []


def service(timeline, source, *args, **options):
    source = "import tickline\nclock = tickline.attach().install()\n" + textwrap.dedent(source)
    command = [sys.executable, "-u", "-c", source, *map(str, args)]
    return timeline.spawn(command, stdout=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("preload", [False, True])
def test_an_installed_service_has_dates_threads_and_loops_on_the_timeline(preload):
    clock = tickline.VirtualClock(START)
    with clock.share() as timeline:
        clock.wall("api").jump("+1h")
        source = """
            import asyncio, datetime, threading, time
            def say(what):
                print(what, datetime.datetime.now(datetime.timezone.utc).time())
            threading.Timer(20, say, ["thread"]).start()
            time.sleep(10)
            say("sleep")
            async def main():
                await asyncio.to_thread(threading.Event().wait, 20)
                await asyncio.sleep(0.0001)
                say("loop")
            asyncio.run(main())
        """
        with service(timeline, source, host="api", preload=preload) as process:
            clock.advance("1m")
            lines = process.stdout.read().splitlines()
    assert lines == ["sleep 01:00:10", "thread 01:00:20", "loop 01:00:30.000100"]


def test_a_skipping_block_skips_for_an_unmodified_program():
    with tickline.virtual(START) as clock, clock.share() as timeline:
        script = "sleep 3600; date +%s"
        with timeline.spawn(["sh", "-c", script], stdout=subprocess.PIPE) as process:
            assert process.communicate(timeout=7200)[0] == b"%d\n" % (Y2030 + 3600)
        assert time.time() == Y2030 + 3600
        assert not timeline.status().ran_at_real_speed


def test_env_puts_another_launchers_program_on_the_timeline():
    clock = tickline.VirtualClock(START)
    with clock.share("by-name") as timeline:
        clock.wall("db").jump(5)
        env = {**os.environ, **timeline.env("db")}
        assert int(subprocess.check_output(["date", "+%s"], env=env)) == Y2030 + 5
        assert timeline.name == "by-name"


@pytest.mark.slow
def test_requests_answered_from_a_worker_thread_see_no_false_timeout():
    server = """
        import queue, socket, sys, threading
        connection, work = socket.socket(fileno=int(sys.argv[1])).accept()[0], queue.Queue()
        def answer():
            while True:
                connection.sendall(work.get())
        threading.Thread(target=answer, daemon=True).start()
        while request := connection.recv(8):
            work.put(request)
    """
    with (
        tickline.virtual(START) as clock,
        clock.share() as timeline,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        descriptor = listener.fileno()
        process = service(timeline, server, descriptor, pass_fds=[descriptor], preload=False)
        with process, socket.create_connection(listener.getsockname(), 0.001) as connection:
            for _ in range(1000):
                connection.sendall(b"?")
                assert connection.recv(1) == b"?"
            assert time.time() == Y2030


def test_an_async_advance_serves_a_participants_request_before_time_moves():
    client = """
        import socket, sys, time
        time.sleep(10)
        with socket.create_connection(("127.0.0.1", int(sys.argv[1])), 0.001) as connection:
            connection.sendall(b"ping\\n")
            print(connection.recv(5), time.time())
    """

    async def serve(reader, writer):
        writer.write((await reader.readline()).upper())
        writer.close()

    async def main(clock):
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            port = server.sockets[0].getsockname()[1]
            async with clock.share() as timeline:
                with service(timeline, client, port, preload=False) as process:
                    await clock.advance_until_async(lambda: process.poll() is not None, within="1m")
                    return process.stdout.read()

    assert asyncio.run(main(tickline.VirtualClock(0))) == "b'PING\\n' 10.0\n"


def test_a_program_that_fails_ends_an_advance_until():
    clock = tickline.VirtualClock(START)
    with clock.share() as timeline:
        timeline.spawn(["sh", "-c", "sleep 5; exit 3"], host="db")
        with pytest.raises(tickline.ProgramFailedError, match=r'host "db".* status 3'):
            clock.advance_until(lambda: False, within="1h")


def test_status_shows_participants_and_close_lets_them_end_in_their_own_time():
    source = """
        import signal, sys, time
        signal.signal(signal.SIGTERM, lambda *_: (time.sleep(30), print("bye"), sys.exit()))
        time.sleep(3600)
    """
    clock = tickline.VirtualClock(0)
    with clock.share() as timeline:
        process = service(timeline, source, host="api", preload=False)
        clock.advance(1)
        [participant] = timeline.status().participants
        assert (participant.pid, participant.host) == (process.pid, "api")
        assert participant.next_deadline_ns == 3600 * 10**9
    with process:
        assert (process.returncode, process.stdout.read()) == (0, "bye\n")
    assert (timeline.closed, clock.now_ns()) == (True, 31 * 10**9)
    with pytest.raises(tickline.TimelineLostError, match="closed"):
        timeline.spawn(["true"])


def test_a_participants_hold_keeps_the_advancer_waiting():
    source = """
        import time
        with clock.hold():
            tickline.real.sleep(0.1)
            print(time.time())
    """
    clock = tickline.VirtualClock(0)
    with clock.share() as timeline, service(timeline, source, preload=False) as process:
        clock.advance(5)
        assert process.stdout.read() == "0.0\n"


@pytest.mark.parametrize("wait", ["time.sleep(60)", "asyncio.run(asyncio.sleep(60))"])
def test_an_installed_wait_fails_when_the_timeline_is_closed(wait):
    clock = tickline.VirtualClock(0)
    source = f"import asyncio, time, tickline; tickline.attach().install(); {wait}"
    with clock.share() as timeline:
        env = {**os.environ, **timeline.env(preload=False)}
        process = subprocess.Popen([sys.executable, "-c", source], env=env, stderr=subprocess.PIPE)
        clock.advance(1)
    assert b"tickline.TimelineLostError" in process.communicate()[1]


def test_a_forgotten_timeline_leaves_nothing_behind(run_python):
    result = run_python("""
        import tickline
        timeline = tickline.VirtualClock().share()
        print(timeline.spawn(["sleep", "3600"]).pid)
    """)
    assert not os.path.exists(f"/proc/{int(result.stdout)}")


def test_a_static_program_is_refused_unless_the_preload_is_off(tmp_path_factory):
    folder = tmp_path_factory.mktemp("static")
    compiler = ["cc", "-static", "-x", "c", "-", "-o", "static"]
    subprocess.run(compiler, input=b"int main(void) { return 7; }", cwd=folder, check=True)
    with tickline.VirtualClock(0).share() as timeline:
        with pytest.raises(tickline.UnsupportedError, match="it is statically linked"):
            timeline.spawn(["./static"], cwd=folder)
        assert timeline.spawn(["./static"], cwd=folder, preload=False).wait() == 7


def test_a_trace_has_each_hosts_timers_and_the_faults(tmp_path_factory):
    path = tmp_path_factory.mktemp("trace") / "run.mcap"
    clock = tickline.VirtualClock(START)
    with clock.share(trace=path) as timeline:
        timeline.spawn(["sleep", "60"], host="api")
        clock.advance("2m")
        clock.wall("db").jump(5)
    events = [(event["host"], event["type"]) for event in tickline.recorded_events(path)]
    assert events == [("api", "arm"), ("api", "fire"), ("db", "fault")]


def test_a_trace_that_cannot_be_written_leaves_the_clock_unshared(tmp_path):
    clock = tickline.VirtualClock(START)
    with pytest.raises(tickline.OperatingSystemError, match="missing"):
        clock.share(trace=tmp_path / "missing" / "run.mcap")
    clock.share().close()
