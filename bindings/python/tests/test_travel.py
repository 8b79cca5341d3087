import asyncio
import os
import sys
import time
import unittest
import uuid
from datetime import date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

import tickline
from tickline import escape_hatch, travel

Y2020 = 1_577_836_800
UTC = timezone.utc

DESTINATIONS = [
    0,
    -1.5,
    86_400.25,
    datetime(2020, 1, 1, 0, 0, 0, 7),
    datetime(2020, 1, 1, tzinfo=UTC),
    datetime(2020, 1, 1, tzinfo=timezone(timedelta(hours=2))),
    datetime(2020, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo")),
    datetime(2020, 11, 1, 1, 30, fold=1, tzinfo=ZoneInfo("America/Chicago")),
    date(2020, 1, 1),
    "2020-01-01",
    "2020-01-01 00:00 +0100",
    "2020-01-01T00:00Z",
    "Jan 1 2020",
    lambda: date(2021, 2, 3),
]


def readings():
    return (
        time.time(),
        time.clock_gettime(time.CLOCK_REALTIME),
        time.gmtime(),
        time.localtime(),
        time.strftime("%F %T %Z"),
        time.tzname,
        datetime.now(),
        datetime.now().fold,
        datetime.now(tz=UTC),
        datetime.today(),
        date.today(),
    )


@pytest.mark.parametrize("mode", ["MIXED", "UTC", "LOCAL"])
@pytest.mark.parametrize("destination", DESTINATIONS, ids=repr)
def test_every_destination_reads_as_under_time_machine(destination, mode, new_york, monkeypatch):
    import time_machine

    monkeypatch.setattr(time_machine, "naive_mode", time_machine.NaiveMode[mode])
    monkeypatch.setattr(tickline, "naive_mode", tickline.NaiveMode[mode])
    with time_machine.travel(destination, tick=False):
        expected = readings()
    with travel(destination, tick=False):
        assert readings() == expected
    assert time.tzname == ("EST", "EDT")


@pytest.mark.parametrize("naive", [datetime(2020, 1, 1), date(2020, 1, 1), "2020-01-01"])
def test_error_mode_refuses_a_date_with_no_zone(naive, monkeypatch):
    monkeypatch.setattr(tickline, "naive_mode", tickline.NaiveMode.ERROR)
    with pytest.raises(RuntimeError, match=r"2020.* has no time zone"):
        travel(naive)


def test_a_timestamp_keeps_the_microseconds_that_were_written():
    with travel(1_577_836_800.123456, tick=False):
        assert (time.time(), datetime.now().microsecond) == (1_577_836_800.123456, 123_456)


def test_relative_destinations_count_from_the_travelled_date():
    with travel(100, tick=False):
        with travel(timedelta(seconds=5), tick=False):
            assert time.time() == 105
        with travel(None, tick=False):
            assert time.time() == 100


def test_a_generator_gives_one_destination_per_call():
    destinations = (seconds for seconds in (1, 2))
    for expected in (1, 2):
        with travel(destinations, tick=False):
            assert time.time() == expected


def test_ticking_starts_at_the_first_reading():
    with travel(0):
        time.sleep(0.01)
        assert time.time() == 0
        time.sleep(0.01)
        assert 0.01 <= time.time() < 60


def test_ticking_follows_a_virtual_clock():
    with tickline.virtual(), travel(0):
        assert time.time() == 0
        time.sleep(3600)
        assert time.time() == 3600


def test_a_traveller_moves_shifts_and_stops_ticking():
    with travel(0) as traveller:
        traveller.move_to(100, tick=False)
        traveller.shift(timedelta(seconds=10))
        traveller.shift(-0.5)
        assert (time.time(), time.time(), traveller.time_ns()) == (109.5, 109.5, 109_500_000_000)


def test_moving_to_a_zone_sets_it_until_the_next_move(new_york):
    with travel(0) as traveller:
        traveller.move_to(datetime(2020, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo")))
        assert time.tzname == ("JST", "JST")
        traveller.move_to(0)
        assert time.tzname == ("EST", "EDT")


def test_trips_may_end_in_any_order(new_york):
    first = travel(datetime(2020, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo")), tick=False)
    second = travel(datetime(2021, 1, 1, tzinfo=UTC), tick=False)
    first.start()
    second.start()
    first.stop()
    assert datetime.now() == datetime(2021, 1, 1)
    second.stop()
    assert os.environ["TZ"] == "America/New_York"
    assert not escape_hatch.is_travelling()


def test_stopping_what_never_started_is_an_error():
    with pytest.raises(tickline.Error, match="has not been started"):
        travel(0).stop()


def test_it_decorates_functions_and_coroutines():
    @travel(5, tick=False)
    def plain(extra):
        return time.time() + extra

    @travel(7, tick=False)
    async def coroutine():
        await asyncio.sleep(0.001)
        async with travel(9, tick=False):
            inner = time.time()
        return time.time(), inner

    assert (plain(1), asyncio.run(coroutine())) == (6, (7, 9))


def test_it_decorates_a_test_case_from_set_up_to_tear_down():
    seen = []

    @travel(3, tick=False)
    class Case(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            seen.append((cls.__name__, time.time()))

        def test_it(self):
            seen.append(("test", time.time()))

        @classmethod
        def tearDownClass(cls):
            seen.append(("down", time.time()))

    class Child(Case):
        pass

    result = unittest.defaultTestLoader.loadTestsFromTestCase(Child).run(unittest.TestResult())
    assert result.wasSuccessful()
    assert seen == [("Child", 3), ("test", 3), ("down", 3)]
    assert not escape_hatch.is_travelling()


def test_a_failing_class_set_up_ends_the_trip():
    @travel(3)
    class Case(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            raise KeyError

    with pytest.raises(KeyError):
        Case.setUpClass()
    assert not escape_hatch.is_travelling()


def test_other_classes_are_refused():
    with pytest.raises(TypeError, match=r"not a unittest\.TestCase"):
        travel(0)(dict)


@pytest.mark.filterwarnings("ignore:datetime.datetime.utcnow")
def test_the_escape_hatch_reads_the_real_date():
    before = time.time()
    with travel(0, tick=False):
        assert escape_hatch.is_travelling()
        real = escape_hatch.time.time()
        years = {
            escape_hatch.time.gmtime().tm_year,
            int(escape_hatch.time.strftime("%Y")),
            escape_hatch.datetime.datetime.now(UTC).year,
            escape_hatch.datetime.datetime.utcnow().year,
            escape_hatch.datetime.datetime.today().year,
            escape_hatch.datetime.date.today().year,
        }
    assert before <= real <= time.time()
    assert min(years) > 2020


@pytest.mark.parametrize(
    ("destination", "kind", "named"),
    [
        ([1], TypeError, r"\[1\]"),
        ("soonish", ValueError, "'soonish'"),
        (float("nan"), ValueError, "nan"),
        (1e30, ValueError, r"1e\+30"),
    ],
)
def test_a_bad_destination_is_named(destination, kind, named):
    with pytest.raises(kind, match=named):
        travel(destination)


def test_uuids_carry_the_date_and_forget_it_afterwards():
    def stamps():
        seconds = [(uuid.uuid1().time - 0x01B21DD213814000) // 10**7]
        return seconds + ([uuid.uuid7().time // 1000] if sys.version_info >= (3, 14) else [])

    for seconds in (4_000_000_000, Y2020):
        with travel(seconds, tick=False):
            assert set(stamps()) == {seconds}
            assert len({uuid.uuid1() for _ in range(100)}) == 100
    with travel(4_000_000_000):
        stamps()
    assert all(abs(stamp - time.time()) < 60 for stamp in stamps())


def test_a_subclass_gets_its_own_type():
    class Moment(datetime):
        pass

    with travel(0):
        assert {type(Moment.now()), type(Moment.now(UTC)), type(Moment.today())} == {Moment}


def test_bad_arguments_still_get_the_builtins_own_errors():
    with travel(0):
        for call in (
            lambda: datetime.now(5),
            lambda: datetime.now(zone=UTC),
            lambda: datetime.now(UTC, tz=UTC),
            lambda: time.gmtime(1, 2),
            lambda: time.strftime(),
        ):
            with pytest.raises(TypeError):
                call()
