"""Waits for a date, and programs that set it."""

import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from command import START_SECONDS, next_line
from installed import need

WAITS_FOR_A_DATE = [
    ("waits.c", "sleep_until_date"),
    ("timers.c", "posix_timer_for_a_date"),
    ("timers.c", "timerfd_for_a_date"),
]


@pytest.fixture(params=WAITS_FOR_A_DATE, ids=lambda param: param[1])
def wait_until(request, build):
    """Gives the command line of a program that waits for so many seconds past the start."""
    source, scenario = request.param
    return lambda seconds: [build(source), scenario, str(START_SECONDS + seconds)]


@pytest.mark.parametrize(
    ("fault", "host", "ends_at"),
    [
        ("jump +1s", "a", "2"),
        ("jump +1h", "a", "0"),
        ("jump -1m", "a", "63"),
        ("jump +1h", "b", "3"),
        ("drift +50000ppm", "a", "2.857142858"),
    ],
)
def test_a_wait_for_a_date_follows_its_own_host(timeline, wait_until, fault, host, ends_at):
    process = timeline.start_waiting(*wait_until(3), host="a")
    timeline("advance", "0s")
    timeline("clock", *fault.split(), "--host", host)
    timeline("advance", "1h")
    assert next_line(process) == f"{ends_at} 0"


def test_a_live_wait_for_a_date_ends_when_a_step_brings_it_near(live, wait_until):
    process = live.start_waiting(*wait_until(86400))
    live("clock", "set", "2030-01-01T23:59:59.7Z")
    seconds, result = next_line(process).split()
    assert result == "0"
    assert float(seconds) >= 0.3


def test_a_live_wait_for_a_date_outlasts_a_step_back(live, build):
    programs = [[build(source), name, str(START_SECONDS + 1)] for source, name in WAITS_FOR_A_DATE]
    # The wall all but stands still, so that the date cannot come before the step.
    live("clock", "drift", "-999000ppm")
    live("clock", "set", "2030-01-01T00:00:00.5Z")
    processes = [live.start_waiting(*program) for program in programs]
    live("clock", "jump", "-1h")
    live("clock", "drift", "0")
    time.sleep(0.8)
    assert [process.poll() for process in processes] == [None] * len(programs)
    live("clock", "jump", "+2h")
    assert all(next_line(process).endswith(" 0") for process in processes)


def cancel_on_set(build):
    return [build("timers.c"), "timerfd_cancel_on_set", str(START_SECONDS + 7200)]


@pytest.mark.parametrize(
    ("before", "after", "log"),
    [
        ("drift 0", "jump -1s", "0 ECANCELED"),
        ("jump +1s --for 5m", "drift 0 --host other", "300 ECANCELED"),
        ("drift 0", "jump +1s --host other", "7200 0"),
        ("drift 0", "jump +6s --slew 20s", "7194 0"),
    ],
)
def test_only_a_step_of_its_own_wall_cancels_a_timerfd(timeline, build, before, after, log):
    timeline("clock", *before.split())
    process = timeline.start_waiting(*cancel_on_set(build))
    timeline("clock", *after.split())
    timeline("advance", "3h")
    assert next_line(process) == log


def test_a_step_cancels_the_timerfd_that_a_daemon_inherited(timeline, build):
    process = timeline.start_waiting(*cancel_on_set(build), "as a daemon")
    timeline("clock", "jump", "-1s")
    assert next_line(process) == "0 ECANCELED"


def test_a_step_cancels_a_live_timerfd(live, build):
    process = live.start_waiting(*cancel_on_set(build))
    live("clock", "jump", "-1s")
    assert next_line(process).endswith("ECANCELED")


def test_a_live_program_sees_a_fault_at_its_next_read(live):
    process = live.start("bash", "-c", "while read -r; do printf '%(%F)T\\n' -1; done")
    for fault, date in [("drift 0", "2030-01-01"), ("jump +2d", "2030-01-03")]:
        live("clock", *fault.split())
        print(file=process.stdin, flush=True)
        assert next_line(process) == date


def test_live_reads_stay_on_the_wall_through_drift_and_steps(live, build):
    live("clock", "drift", "+500000ppm")
    live("clock", "jitter", "0,1s", "--every", "40ms", "--host", "a")
    assert int(live.run(build("dates.c"), "live_reads_fit_one_line", host="a")) <= 8


def test_each_way_to_set_the_date_sets_the_wall(unprivileged, build):
    dates = ["2000000000", "2100000000", "2200000000", "2199999900"]
    results = [*dates, "EINVAL", "EINVAL", "EPERM", dates[-1]]
    assert unprivileged.run(build("dates.c"), "set_the_date") == [f"0 {r}" for r in results]


def test_a_program_has_no_right_to_set_the_machines_clock(tickline):
    sys_time = 1 << 25
    # The last program has left the timeline, and so goes round the preload.
    status = tickline.run("env", "TICKLINE_TIMELINE=", "cat", "/proc/self/status")
    sets = [line.split()[1] for line in status if line.startswith(("CapPrm", "CapEff"))]
    assert [int(digits, 16) & sys_time for digits in sets] == [0, 0]


@pytest.mark.parametrize("mode", [[], ["--live"]], ids=["virtual", "live"])
def test_date_sets_its_own_hosts_wall_and_wakes_its_waits(unprivileged, wait_until, mode):
    timeline = unprivileged.create(*mode)
    process = timeline.start_waiting(*wait_until(86400), host="a")
    timeline.run("date", "-s", "2040-06-01", host="a")
    assert next_line(process).endswith(" 0")
    assert timeline.run("date", "+%F", host="a") == "2040-06-01"
    assert timeline.run("date", "+%F", host="b") == "2030-01-01"


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"hello")


def test_curl_rejects_a_fresh_certificate_while_its_host_is_behind(tickline, timeline):
    curl, openssl = need("curl"), need("openssl")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    made = tickline.attempt(*timeline.launcher(""), openssl, *request.split(), *names.split())
    assert made.returncode == 0, made
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tickline.folder / "cert.pem", tickline.folder / "key.pem")
    server = tickline.enter_context(HTTPServer(("127.0.0.1", 0), Greeter))
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever).start()
    tickline.callback(server.shutdown)
    fetch = [curl, "-sS", "--cacert", "cert.pem", f"https://127.0.0.1:{server.server_port}/"]
    timeline("advance", "1m")

    timeline("clock", "jump", "-1h", "--host", "client")
    rejected = tickline.attempt(*timeline.launcher("client"), *fetch)
    assert rejected.returncode == 60
    assert "certificate is not yet valid" in rejected.stderr

    timeline("clock", "reset", "--host", "client")
    assert timeline.run(*fetch, host="client") == "hello"
