"""What the interpreter's clocks read inside `virtual()`."""

import dataclasses
import logging
import random
import sys
import time
import uuid
from datetime import date, datetime, timedelta, timezone
from time import monotonic as early_monotonic
from time import sleep as early_sleep
from time import time as early_time

import pytest

import tickline

Y2030 = 1_893_456_000
START = "2030-01-01T00:00:00Z"


@dataclasses.dataclass
class Stamped:
    at: datetime = dataclasses.field(default_factory=datetime.now)


@pytest.mark.filterwarnings("ignore:datetime.datetime.utcnow")
def test_every_date_function_reads_the_clock():
    with tickline.virtual(START, tz="Asia/Tokyo"):
        time.sleep(1.5)
        assert time.time() == time.clock_gettime(time.CLOCK_REALTIME) == Y2030 + 1.5
        assert (
            time.time_ns()
            == time.clock_gettime_ns(time.CLOCK_REALTIME)
            == Y2030 * 10**9 + 15 * 10**8
        )
        assert time.gmtime()[:6] == time.gmtime(None)[:6] == (2030, 1, 1, 0, 0, 1)
        assert time.localtime()[:6] == (2030, 1, 1, 9, 0, 1)
        assert time.ctime() == time.asctime() == "Tue Jan  1 09:00:01 2030"
        assert time.strftime("%F %T %Z") == "2030-01-01 09:00:01 JST"
        assert datetime.now() == datetime.today() == datetime(2030, 1, 1, 9, 0, 1, 500_000)
        assert datetime.utcnow() == datetime(2030, 1, 1, 0, 0, 1, 500_000)
        assert date.today() == date(2030, 1, 1)
        assert (uuid.uuid1().time - 0x01B21DD213814000) // 10**7 == Y2030 + 1
        if sys.version_info >= (3, 14):
            assert uuid.uuid7().time == Y2030 * 1000 + 1500
        assert time.gmtime(0).tm_year == 1970


def test_every_elapsed_time_function_moves_with_the_clock():
    def read():
        seconds = [time.monotonic(), time.perf_counter(), time.clock_gettime(time.CLOCK_MONOTONIC)]
        exact = [time.monotonic_ns(), time.perf_counter_ns()]
        exact += map(time.clock_gettime_ns, (time.CLOCK_MONOTONIC, time.CLOCK_MONOTONIC_RAW))
        return seconds + exact

    with tickline.virtual():
        before = read()
        time.sleep(3600)
        assert [b - a for a, b in zip(before, read(), strict=True)] == [3600] * 3 + [
            3600 * 10**9
        ] * 4


def test_references_taken_earlier_and_hot_call_sites_follow():
    def hot():
        return [early_time() for _ in range(2000)][-1]

    hot()
    with tickline.virtual(START, tz="UTC"):
        began = early_monotonic()
        early_sleep(60)
        assert (hot(), early_monotonic() - began) == (Y2030 + 60, 60)
        assert Stamped().at == datetime(2030, 1, 1, 0, 1)
    assert abs(hot() - tickline.real.time()) < 60


def test_monotonic_never_goes_back():
    readings = [time.monotonic_ns()]
    with tickline.virtual("1980-01-01T00:00:00Z"):
        readings.append(time.monotonic_ns())
        with tickline.virtual():
            time.sleep(500)
            readings.append(time.monotonic_ns())
        readings.append(time.monotonic_ns())
    readings.append(time.monotonic_ns())
    assert readings == sorted(readings)
    time.sleep(0.01)
    assert 10**7 <= time.monotonic_ns() - readings[-1] < 60 * 10**9


def test_an_inner_clock_leaves_the_outer_one_where_it_was():
    with tickline.virtual(START):
        with tickline.virtual("2040-01-01T00:00:00Z"):
            time.sleep(5)
            assert datetime.now(timezone.utc).isoformat() == "2040-01-01T00:00:05+00:00"
        time.sleep(1)
        assert time.time() == Y2030 + 1


def test_with_no_date_it_starts_at_the_real_one():
    before = time.time()
    with tickline.virtual():
        started = time.time()
    assert before <= started <= time.time()


def test_a_seed_seeds_random_for_the_block_alone():
    state = random.getstate()
    with tickline.virtual(seed=7) as clock:
        assert (random.random(), clock.seed) == (random.Random(7).random(), 7)
    assert random.getstate() == state


def test_an_installed_date_reads_the_wall_with_its_faults():
    with tickline.virtual(START) as clock:
        began = time.monotonic()
        clock.wall().jump("-90s")
        clock.wall("db").jump("+1h")
        assert (time.time(), time.monotonic() - began) == (Y2030 - 90, 0)


def test_a_loop_that_polls_the_clock_ends():
    with tickline.virtual():
        end = time.monotonic() + 30
        while time.monotonic() < end:
            pass
        end = datetime.now() + timedelta(seconds=1)
        while datetime.now() < end:
            pass


def test_logging_moves_nothing(caplog):
    caplog.set_level(logging.INFO)
    with tickline.virtual(START):
        for index in range(1000):
            logging.info("line %d", index)
        assert time.time() == Y2030
    assert {record.created for record in caplog.records} == {Y2030}


def test_a_thread_can_step_off_the_clock():
    with tickline.virtual(START) as clock:
        with tickline.real_time():
            began = time.monotonic()
            time.sleep(0.01)
            assert time.monotonic() - began >= 0.01
            assert abs(time.time() - tickline.real.time()) < 60
        assert clock.now_ns() == Y2030 * 10**9


@pytest.mark.parametrize(
    ("arguments", "kind", "named"),
    [
        ({"at": "next week"}, ValueError, "next week"),
        ({"at": [2030]}, TypeError, r"\[2030\]"),
        ({"at": datetime(2400, 1, 1)}, ValueError, "2400"),
        ({"tz": "Mars/Olympus"}, ValueError, "Mars/Olympus"),
        ({"limit": "5"}, ValueError, "5"),
        ({"limit": -1}, ValueError, "-1"),
        ({"stall_limit": object}, TypeError, "object"),
        ({"seed": -1}, ValueError, "-1"),
    ],
)
def test_bad_input_is_named_and_installs_nothing(arguments, kind, named):
    with pytest.raises(kind, match=named), tickline.virtual(**arguments):
        pass
    assert not tickline.escape_hatch.is_travelling()


def test_a_builtin_that_is_not_the_interpreters_own_is_refused(run_python):
    result = run_python("""
        import time
        genuine, time.time = time.time, lambda: 1.0
        import tickline
        try:
            tickline.travel(0).start()
        except tickline.UnsupportedError as error:
            print(error)
        print(time.gmtime().tm_year > 2020)
        time.time = genuine
        with tickline.travel(5, tick=False):
            print(time.time())
    """)
    refusal, untouched, later = result.stdout.splitlines()
    assert refusal.startswith("cannot put time.time on the clock: it is <function <lambda>")
    assert (untouched, later) == ("True", "5.0")
