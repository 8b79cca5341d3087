"""The typed fault calls, against the table of right values."""

import asyncio
import threading
import time
from datetime import datetime, timedelta, timezone

import pytest

import tickline

START = "2030-01-01T00:00:00Z"

# Each row is a fault, and the wall's offset in seconds at later times.
OFFSETS = {
    "jumps": (lambda w: (w.jump(7), w.jump(timedelta(seconds=-90))), {0: -83}),
    "drift": (lambda w: w.drift(300), {3600: 1.08}),
    "drift, as text": (lambda w: w.drift("-2500ppm", undo_after="20m"), {1200: -3, 4800: -3}),
    "slew and undo": (
        lambda w: w.jump("+6s", slew="20s", undo_after="5m"),
        {10: 3, 60: 6, 310: 3, 320: 0},
    ),
    "undo beside drift": (lambda w: (w.drift(1000), w.jump(6, undo_after=100)), {200: 0.2}),
    "set": (lambda w: w.set(datetime(2030, 1, 2, tzinfo=timezone.utc)), {10: 86_400}),
    "leap insert": (lambda w: w.leap("insert"), {86_390: 0, 86_410: -1}),
    "leap delete": (lambda w: w.leap("delete"), {86_390: 0, 86_410: 1}),
    "jitter": (lambda w: w.jitter((2, 2), every="5m", undo_after="1h"), {0: 2, 3600: 0}),
    "jitter off": (lambda w: (w.jitter([(2, 2, 9)], every=1), w.jitter(None)), {0: 0}),
    "reset": (lambda w: (w.jump(5), w.drift(300), w.reset()), {3600: 0}),
}


@pytest.mark.parametrize(("fault", "offsets"), OFFSETS.values(), ids=OFFSETS)
def test_the_installed_date_reads_the_right_offset(fault, offsets):
    with tickline.virtual(START) as clock:
        start_ns, began = clock.now_ns(), time.monotonic()
        fault(clock.wall())
        for seconds, offset in offsets.items():
            clock.advance_to(ns=start_ns + seconds * 10**9)
            assert datetime.now(timezone.utc) - clock.now() == timedelta(seconds=offset)
            assert time.monotonic() - began == seconds


def test_a_host_adds_its_own_offset_to_the_common_one():
    clock = tickline.VirtualClock(START)
    clock.wall().jump("+1h")
    clock.wall("a").jump("-10m")
    offsets = [clock.wall(host).now() - clock.now() for host in ("a", "b")]
    assert offsets == [timedelta(minutes=50), timedelta(hours=1)]


def test_jitter_draws_the_same_from_typed_and_written_choices():
    def draws(choices, seed):
        clock = tickline.VirtualClock(START)
        clock.wall().jitter(choices, every="5m", seed=seed)
        return [clock.advance("5m") or clock.wall_ns() - clock.now_ns() for _ in range(20)]

    assert draws((-0.08, "80ms"), 1) == draws("-80ms:80ms", 1) != draws("-80ms:80ms", 2)


@pytest.mark.parametrize(
    ("fault", "kind", "named"),
    [
        (lambda w: w.jump("+6s", slew="11s"), ValueError, "12s"),
        (lambda w: w.drift([1]), TypeError, r"\[1\]"),
        (lambda w: w.jitter((0, 1)), ValueError, "period"),
        (lambda w: w.jitter(5, every=1), TypeError, "5 is not a jitter"),
        (lambda w: w.leap("twice"), ValueError, "twice"),
        (lambda w: w.apply("warp 9"), ValueError, "warp 9"),
    ],
)
def test_a_refused_fault_is_named_and_changes_nothing(fault, kind, named):
    clock = tickline.VirtualClock(START)
    with pytest.raises(kind, match=named):
        fault(clock.wall())
    assert clock.wall_ns() == clock.now_ns()


def test_a_wait_for_a_date_ends_early_under_drift():
    with tickline.virtual(0) as clock:
        clock.wall().drift(50_000)
        clock.wall().sleep_until(3)
        assert clock.now_ns() == 2_857_142_858


def test_a_wait_for_a_date_ends_when_the_wall_steps_past_it():
    async def main(clock):
        threading.Timer(5, clock.wall("db").jump, ["+1d"]).start()
        await clock.wall("db").sleep_until_async(3600)

    with tickline.virtual(0) as clock:
        asyncio.run(main(clock))
        assert time.time() == 5


def test_a_copy_branches_from_the_same_faults():
    clock = tickline.VirtualClock(START)
    clock.wall().jitter("-1s:1s", every="1m")
    clock.advance("1h")
    branch = clock.copy()
    for each in (clock, branch):
        each.advance("10m")
    assert branch.wall_ns() == clock.wall_ns() != clock.now_ns()
    branch.wall().jump(1)
    assert branch.wall_ns() - clock.wall_ns() == 10**9
