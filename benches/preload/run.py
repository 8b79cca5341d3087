"""The preload's costs beside libfaketime's. Arguments choose among the sections."""

import glob
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
TICKLINE = str(HERE.parents[1] / "target/release/tickline")
ROUNDS = 7
ROUND_TRIPS = 20_000
YEAR = 2040
DATE, PEER_DATE = f"{YEAR}-06-01T00:00:00Z", f"@{YEAR}-06-01 00:00:00"
# Redis runs its housekeeping ten times a second.
REDIS_SECONDS, REDIS_STEPS = 300, 3000
REDIS_REQUESTS = 20_000

Words = list[str]


def output(*words: str) -> str:
    return subprocess.check_output(words, text=True)


def on(timeline: str, *flags: str) -> Words:
    return [TICKLINE, "run", "--host", "a", "--timeline", timeline, *flags, "--"]


def peer(build: str, *variables: str) -> Words:
    library = max(glob.glob(f"/usr/lib/*/faketime/libfaketime{build}.so.1"), default=None)
    if library is None:
        sys.exit("libfaketime is not installed")
    return ["env", f"LD_PRELOAD={library}", *variables]


def preloads() -> dict[str, Words]:
    return {
        "native": [],
        "virtual": on("virtual"),
        "live": on("live"),
        "faketime": peer("", f"FAKETIME={PEER_DATE}"),
        "faketimeMT": peer("MT", f"FAKETIME={PEER_DATE}"),
    }


def print_row(name: str, cells: Iterable[str]) -> None:
    print(f"{name:38}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def compare(name: str, launchers: dict[str, Words], measure: Callable[[Words], float]) -> None:
    """Prints the least figure for each launcher, over rounds that take them in turn."""
    rounds = [[measure(launcher) for launcher in launchers.values()] for _ in range(ROUNDS)]
    print_row(name, (f"{min(column):,.1f}" for column in zip(*rounds, strict=True)))


def call_ns(call: str, threads: int, count: int, launcher: Words) -> float:
    # The peer takes long enough with fewer.
    count //= {"FAKETIME": 10, "FAKETIME_NO_CACHE": 200}.get(
        "".join(launcher[-1:]).split("=")[0], 1
    )
    each_ns, year = output(*launcher, "./costs", call, str(threads), str(count)).split()
    if launcher and int(year) != YEAR:
        sys.exit(f"{launcher} did not change the date")
    return float(each_ns)


def calls() -> None:
    print_row("ns of processor time", preloads())
    for call in ["clock_gettime", "gettimeofday", "time", "timedlock"]:
        compare(call, preloads(), partial(call_ns, call, 1, 3_000_000))
    compare("clock_gettime, 2 threads", preloads(), partial(call_ns, "clock_gettime", 2, 3_000_000))
    for call in ["poll", "select", "epoll_wait"]:
        compare(f"{call}, ready", preloads(), partial(call_ns, call, 1, 200_000))
    Path("faketimerc").write_text(f"{PEER_DATE}\n")
    variables = ["FAKETIME_TIMESTAMP_FILE=faketimerc", "FAKETIME_NO_CACHE=1"]
    changeable = preloads() | {f"faketime{build}": peer(build, *variables) for build in ["", "MT"]}
    compare(
        "clock_gettime, changeable date",
        changeable,
        partial(call_ns, "clock_gettime", 1, 3_000_000),
    )


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_ms(words: Words) -> tuple[float, float]:
    """Elapsed and processor time."""
    used, start = children_seconds(), time.perf_counter()
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
    return (time.perf_counter() - start) * 1e3, (children_seconds() - used) * 1e3


def compare_runs(name: str, launchers: dict[str, Words], program: Words, rounds: int) -> None:
    times = [[run_ms(words + program) for words in launchers.values()] for _ in range(rounds)]
    for index, kind in enumerate(["elapsed", "processor"]):
        least = (min(run[index] for run in column) for column in zip(*times, strict=True))
        print_row(f"{name}, {kind}", (f"{ms:,.1f}" for ms in least))


def commands(rate: str = "") -> dict[str, Words]:
    return {
        "native": [],
        "virtual": [TICKLINE, "run", "--at", DATE, "--"],
        "live": [TICKLINE, "run", "--live", "--at", DATE, "--"],
        "faketime": ["faketime", "-f", PEER_DATE + rate],
        "faketimeMT": ["faketime", "-m", "-f", PEER_DATE + rate],
    }


def starts() -> None:
    # No launcher can cost less than `env`, which only starts a second program.
    launchers = commands() | {"env": ["env"]}
    print_row("ms", launchers)
    compare_runs("true", launchers, ["true"], 20 * ROUNDS)
    script = ["sh", "-c", "for _ in $(seq 1000); do /bin/true; done"]
    compare_runs("1,000 processes", launchers, script, ROUNDS)


def sleeps() -> None:
    # The peer cannot skip a sleep, but it can make each one as short as the kernel allows.
    launchers = commands(" x1000000")
    del launchers["native"], launchers["live"]
    print_row("ms, for 5,000 sleeps of 1 ms", launchers)
    for threads in [1, 10, 100]:
        program = ["./costs", "usleep", str(threads), str(5000 // threads)]
        compare_runs(f"threads: {threads}", launchers, program, ROUNDS)


def redis_server(socket: str) -> Words:
    return ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]


def used_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def request_us(clients: int, launcher: Words) -> float:
    with subprocess.Popen(
        [*launcher, *redis_server("busy.sock")], stdout=subprocess.PIPE
    ) as server:
        try:
            assert any(b"ready to accept" in line.lower() for line in server.stdout or [])
            used = used_seconds(server.pid)
            load = ["-t", "set", "-c", str(clients), "-n", str(REDIS_REQUESTS)]
            output("redis-benchmark", "-q", "-s", "busy.sock", *load)
            return (used_seconds(server.pid) - used) / REDIS_REQUESTS * 1e6
        finally:
            server.kill()


def busy_redis() -> None:
    # Debian's Redis has jemalloc, and does not start under libfaketime.
    launchers = {name: words for name, words in preloads().items() if "faketime" not in name}
    print_row("us of Redis's processor time", launchers)
    for clients in [1, 50]:
        compare(f"SET, clients: {clients}", launchers, partial(request_us, clients))


def time_each_us(words: Words, count: int, redis_pid: int) -> tuple[float, float]:
    """Elapsed and processor time. They differ only if other work shares the core."""
    before = used_seconds(redis_pid)
    elapsed_ms, used_ms = run_ms(words)
    used_ms += (used_seconds(redis_pid) - before) * 1e3
    return elapsed_ms / count * 1e3, used_ms / count * 1e3


def steps() -> None:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    output(TICKLINE, "create", "redis")
    advance = [TICKLINE, "advance", "redis", f"{REDIS_SECONDS}s"]
    round_trips = ["./costs", "round-trip", "1", str(ROUND_TRIPS)]
    step_times, trip_times = [], []
    try:
        pid = int(output(*on("redis", "--detach"), *redis_server("redis.sock")))
        output(TICKLINE, "advance", "redis", "1s")
        for _ in range(ROUNDS):
            step_times.append(time_each_us(advance, REDIS_STEPS, pid))
            trip_times.append(time_each_us(round_trips, ROUND_TRIPS, pid))
        output("redis-cli", "-s", "redis.sock", "PING")
    finally:
        output(TICKLINE, "remove", "redis")
        os.sched_setaffinity(0, cores)
    print_row("us, on one core", ["Redis step", "round trip", "ratio"])
    for column, name in enumerate(["elapsed", "processor time"]):
        step_us, trip_us = (min(row[column] for row in rows) for rows in (step_times, trip_times))
        print_row(name, [f"{step_us:.1f}", f"{trip_us:.1f}", f"{step_us / trip_us:.1f}x"])


def main() -> None:
    sections = {run.__name__: run for run in [calls, starts, sleeps, busy_redis, steps]}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["TICKLINE_DIR"] = f"{folder}/timelines"
        output("cc", "-O2", "-pthread", str(HERE / "costs.c"), "-o", "costs")
        for name, flags in [("virtual", []), ("live", ["--live"])]:
            output(TICKLINE, "create", name, "--at", DATE, *flags)
        for fault in ["jump +7s", "drift +300ppm"]:
            output(TICKLINE, "clock", "live", *fault.split(), "--host", "a")
        for name in sys.argv[1:] or sections:
            sections[name]()
            print()


if __name__ == "__main__":
    main()
