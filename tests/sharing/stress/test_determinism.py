"""Runs of one scenario give one log, which is the one that the laws give."""

import heapq
import itertools
import sys

import pytest
from cast import HERE, IS_FULL, PLAYER

SCENARIO = HERE / "scenario"
SERVER = "m"
SECONDS = 20


def lawful_log(hosts, seconds):
    """Ties go by host, and then by arming order."""
    timers, log, waiting = [], [], {}
    armings, requests = itertools.count(), itertools.count()

    def arm(at, host, action, *arguments):
        heapq.heappush(timers, (at, host, next(armings), action, arguments))

    def ask(now, host):
        number = waiting[host] = next(requests)
        arm(now + 2, host, end, host, number, "timeout")
        if delay := number * number % 7 % 4:
            arm(now + delay, SERVER, answer, host, number)
        else:
            answer(now, host, number)

    def answer(now, host, number):
        log.append(f"{now}000 server answers {host} {number}")
        end(now, host, number, "answer")

    def end(now, host, number, outcome):
        if waiting[host] == number:
            waiting[host] = None
            log.append(f"{now}000 {host} {outcome}")
            arm(now + 1, host, ask, host)

    for host in hosts:
        arm(1, host, ask, host)
    while timers[0][0] <= seconds:
        now, _, _, action, arguments = heapq.heappop(timers)
        action(now, *arguments)
    return log


@pytest.fixture
def run(cast, program):
    """Runs workers at once, in processes that have that many threads each."""
    node = program("node", SCENARIO / "client")
    clients = [
        ["linked", PLAYER, "client"],
        ["linked", *program("c", SCENARIO / "client")],
        ["linked", *program("python", SCENARIO / "client")],
        ["preloaded", *node],
        ["linked", *node],
    ]

    def write_plan(worker, hosts):
        rows = [[SECONDS], [SERVER, "preloaded", sys.executable, "-IS", SCENARIO / "server.py"]]
        rows += [[host, *client] for host, client in zip(hosts, clients, strict=True)]
        plan = cast.folder / f"worker-{worker}"
        plan.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
        return plan

    def run(processes, threads):
        # Each worker has its own order of hosts, so no other's log can pass for its own.
        orders = list(itertools.permutations("abcxy"))[::13][: processes * threads]
        plans = [write_plan(worker, hosts) for worker, hosts in enumerate(orders)]
        conductors = [
            cast.start(PLAYER, "conductor", *plans[first::processes]) for first in range(processes)
        ]
        for conductor in conductors:
            assert (conductor.communicate()[1], conductor.returncode) == ("", 0)
        for plan, hosts in zip(plans, orders, strict=True):
            assert plan.with_suffix(".log").read_text().splitlines() == lawful_log(hosts, SECONDS)
        assert cast.files_left() == []

    return run


@pytest.mark.parametrize("repeat", range(200 if IS_FULL else 1))
def test_a_busy_machine_gives_the_same_log(load, run, repeat):
    run(processes=1, threads=1)


@pytest.mark.parametrize("processes", [8, 1, 2] * 3 if IS_FULL else [2])
def test_eight_workers_do_not_disturb_each_other(run, processes):
    run(processes, threads=8 // processes)
