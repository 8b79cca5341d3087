"""The preload's cost per clock read beside libfaketime's, and per step with Redis attached."""

import glob
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
TICKLINE = str(HERE.parents[1] / "target/release/tickline")
ROUNDS = 7
ROUND_TRIPS = 20_000
YEAR = 2040
# Redis runs its housekeeping ten times a second.
REDIS_SECONDS, REDIS_STEPS = 300, 3000


def output(*words: str) -> str:
    return subprocess.check_output(words, text=True)


def compare_reads(costs: str, folder: Path) -> None:
    peer = max(glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1"), default=None)
    if peer is None:
        sys.exit("libfaketime is not installed")
    date_file = folder / "faketimerc"
    date_file.write_text(f"@{YEAR}-06-01 00:00:00\n")
    for name, flags in [("virtual", []), ("live", ["--live"])]:
        output(TICKLINE, "create", name, "--at", f"{YEAR}-06-01T00:00:00Z", *flags)
    for fault in ["jump +7s", "drift +300ppm"]:
        output(TICKLINE, "clock", "live", *fault.split(), "--host", "a")
    faketime = ["env", f"LD_PRELOAD={peer}"]
    on = [TICKLINE, "run", "--host", "a", "--timeline"]
    launchers = {
        "native": ([], 3_000_000),
        "tickline, virtual": ([*on, "virtual", "--"], 10_000_000),
        "tickline, live with offset and drift": ([*on, "live", "--"], 3_000_000),
        "libfaketime, date fixed at start": (
            [*faketime, f"FAKETIME=@{YEAR}-06-01 00:00:00"],
            500_000,
        ),
        "libfaketime, date changeable from outside": (
            [*faketime, f"FAKETIME_TIMESTAMP_FILE={date_file}", "FAKETIME_NO_CACHE=1"],
            20_000,
        ),
    }
    best_ns = {(name, threads): float("inf") for name in launchers for threads in (1, 2)}
    for _ in range(ROUNDS):
        for (name, threads), best in best_ns.items():
            launcher, reads = launchers[name]
            read_ns, year = output(*launcher, costs, "read", str(threads), str(reads)).split()
            if launcher and int(year) != YEAR:
                sys.exit(f"{name} did not change the date")
            best_ns[name, threads] = min(best, float(read_ns))
    print(f"{'ns per clock_gettime':44}{'1 thread':>10}{'2 threads':>11}{'vs native':>11}")
    for name in launchers:
        one, two = best_ns[name, 1], best_ns[name, 2]
        print(f"{name:44}{one:10.1f}{two:11.1f}{one / best_ns['native', 1]:10.2f}x")


def processor_seconds(redis_pid: int) -> float:
    """Used so far by Redis, and by the programs that this one has waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    threads = Path(f"/proc/{redis_pid}/task").glob("*/schedstat")
    redis_ns = sum(int(thread.read_text().split()[0]) for thread in threads)
    return usage.ru_utime + usage.ru_stime + redis_ns / 1e9


def time_each_us(words: list[str], count: int, redis_pid: int) -> tuple[float, float]:
    """Elapsed and processor time. They differ only if other work shares the core."""
    used, start = processor_seconds(redis_pid), time.perf_counter()
    output(*words)
    elapsed = time.perf_counter() - start
    return elapsed / count * 1e6, (processor_seconds(redis_pid) - used) / count * 1e6


def compare_steps(costs: str, folder: Path) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    output(TICKLINE, "create", "redis")
    advance = [TICKLINE, "advance", "redis", f"{REDIS_SECONDS}s"]
    socket = str(folder / "redis.sock")
    steps, trips = [], []
    try:
        server = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
        pid = int(output(TICKLINE, "run", "--timeline", "redis", "--detach", "--", *server))
        output(TICKLINE, "advance", "redis", "1s")
        for _ in range(ROUNDS):
            steps.append(time_each_us(advance, REDIS_STEPS, pid))
            trips.append(time_each_us([costs, "round-trips", str(ROUND_TRIPS)], ROUND_TRIPS, pid))
        output("redis-cli", "-s", socket, "PING")
    finally:
        output(TICKLINE, "remove", "redis")
    print(f"\n{'us, on one core':20}{'step with Redis':>18}{'round trip':>12}{'ratio':>9}")
    for column, name in enumerate(["elapsed", "processor time"]):
        step_us, trip_us = (min(row[column] for row in rows) for rows in (steps, trips))
        print(f"{name:20}{step_us:18.1f}{trip_us:12.1f}{step_us / trip_us:8.1f}x")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        os.environ["TICKLINE_DIR"] = name
        folder = Path(name)
        costs = str(folder / "costs")
        output("cc", "-O2", "-pthread", str(HERE / "costs.c"), "-o", costs)
        compare_reads(costs, folder)
        compare_steps(costs, folder)


if __name__ == "__main__":
    main()
