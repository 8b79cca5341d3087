import asyncio
import threading
import time
import unittest
from datetime import date, datetime, timedelta, timezone

import pytest

import tickline
from tickline import freeze_time

UTC = timezone.utc
DAY = datetime(2012, 1, 14)


@pytest.mark.parametrize(
    "moment",
    [
        "2012-01-14",
        "Jan 14th, 2012",
        "2012-1-14 03:21:34.5",
        "2012-01-14T03:00:00+02:00",
        date(2012, 1, 14),
        datetime(1960, 1, 14, 1, 2, 3, 4),
        datetime(2012, 1, 14, tzinfo=timezone(timedelta(hours=-3))),
        lambda: DAY,
    ],
    ids=repr,
)
@pytest.mark.parametrize("offset", [0, -4, timedelta(hours=5, minutes=30)])
def test_every_moment_reads_as_under_freezegun(moment, offset, new_york):
    import datetime as module

    import freezegun

    def readings():
        return module.datetime.now().isoformat(), module.date.today().isoformat(), time.time()

    with freezegun.freeze_time(moment, tz_offset=offset):
        expected = readings()
    with freeze_time(moment, tz_offset=offset):
        assert readings() == expected
    assert time.tzname == ("EST", "EDT")


@pytest.mark.filterwarnings("ignore:datetime.datetime.utcnow")
@pytest.mark.parametrize(
    "moment", [datetime.min, datetime(1, 7, 12, 15, 6, 3, 1), datetime(2263, 1, 1), datetime.max]
)
def test_years_1_to_9999_keep_their_microseconds(moment):
    with freeze_time(moment) as frozen:
        assert datetime.now() == datetime.utcnow() == datetime.today() == frozen() == moment
        assert datetime.now(UTC) == moment.replace(tzinfo=UTC)
        assert date.today() == moment.date()


def test_tick_and_move_to():
    with freeze_time(DAY) as frozen:
        assert frozen.tick() == DAY + timedelta(seconds=1)
        frozen.tick(timedelta(seconds=10))
        frozen.tick(delta=0.5)
        assert datetime.now() == frozen.time_to_freeze == DAY + timedelta(seconds=11.5)
        frozen.move_to("2014-02-12")
        assert datetime.now() == datetime(2014, 2, 12)


def test_auto_tick_steps_after_each_reading():
    with freeze_time(DAY, auto_tick_seconds=15) as frozen:
        assert [(datetime.now() - DAY).seconds for _ in range(3)] == [0, 15, 30]
        frozen.update_step_width(1)
        assert [(datetime.now() - DAY).seconds for _ in range(2)] == [45, 46]


def test_tick_true_runs_from_the_start():
    with freeze_time(DAY, tick=True):
        time.sleep(0.01)
        assert timedelta(seconds=0.01) <= datetime.now() - DAY < timedelta(minutes=1)


def test_nesting_start_and_stop():
    freezer = freeze_time(DAY)
    freezer.start()
    with freeze_time(timedelta(days=1)):
        assert datetime.now() == DAY + timedelta(days=1)
    with freeze_time():
        assert datetime.now() == DAY
    assert datetime.now() == DAY
    freezer.stop()
    assert datetime.now().year > 2020


@freeze_time(DAY, as_arg=True)
def test_as_arg_is_not_taken_for_a_fixture(frozen, tmp_path):
    assert (frozen(), tmp_path.exists()) == (DAY, True)


@freeze_time(DAY, as_kwarg="frozen")
def test_as_kwarg_is_not_taken_for_a_fixture(tmp_path, frozen):
    assert (frozen(), tmp_path.exists()) == (DAY, True)


@freeze_time(DAY)
class TestAPlainClass:
    @pytest.fixture
    def made_at(self):
        return datetime.now()

    def setup_method(self):
        self.set_up_at = datetime.now()

    def test_methods_and_fixtures_are_frozen(self, made_at):
        assert datetime.now() == self.set_up_at == made_at == DAY

    @staticmethod
    def test_static_methods_are_frozen():
        assert datetime.now() == DAY

    @classmethod
    def test_class_methods_are_frozen(cls):
        assert datetime.now() == DAY


@freeze_time(DAY)
class TestATestCase(unittest.TestCase):
    def setUp(self):
        self.set_up_at = datetime.now()

    def test_set_up_and_test_are_frozen(self):
        assert datetime.now() == self.set_up_at == DAY


def test_generators_stay_frozen_to_their_end():
    @freeze_time(DAY)
    def dates():
        yield datetime.now()
        yield datetime.now()

    @freeze_time(DAY)
    async def async_dates():
        yield datetime.now()

    async def collect():
        return [moment async for moment in async_dates()]

    assert [*dates(), *asyncio.run(collect())] == [DAY] * 3
    assert datetime.now().year > 2020


def test_asyncio_sleep_still_ends():
    @freeze_time(DAY)
    async def nap():
        await asyncio.sleep(0.01)
        return datetime.now()

    assert asyncio.run(nap()) == DAY


def test_threads_see_the_frozen_date():
    seen = []
    with freeze_time(DAY):
        thread = threading.Thread(target=lambda: seen.append(datetime.now()))
        thread.start()
        thread.join()
    assert seen == [DAY]


def test_tz_offset_leaves_utc_right():
    with freeze_time("2012-01-14 03:21:34", tz_offset=-4):
        assert datetime.now() == datetime(2012, 1, 13, 23, 21, 34)
        assert datetime.now(UTC) == datetime(2012, 1, 14, 3, 21, 34, tzinfo=UTC)
        assert datetime.now().timestamp() == time.time()


def test_pydantic_models_build():
    import pydantic

    with freeze_time(DAY):

        class Order(pydantic.BaseModel):
            placed: datetime = pydantic.Field(default_factory=datetime.now)
            due: date

        assert Order(due="2012-02-01") == Order(placed=DAY, due=date(2012, 2, 1))


def test_an_ignored_module_reads_the_real_date():
    def year_in(module):
        return eval("now().year", {"__name__": module, "now": datetime.now})

    with freeze_time(DAY, ignore=["billing"]):
        assert min(year_in("billing"), year_in("billing.tax")) > 2020
        assert year_in("billings") == 2012
    tickline.configure(extend_ignore_list=["audit"])
    try:
        with freeze_time(DAY):
            assert year_in("audit") > 2020
    finally:
        tickline.configure(default_ignore_list=[])


@pytest.mark.parametrize(
    ("arguments", "kind", "named"),
    [
        ({"time_to_freeze": 5}, TypeError, "at 5"),
        ({"time_to_freeze": "2012-13-45"}, ValueError, "'2012-13-45'"),
        ({"tz_offset": "east"}, TypeError, "'east'"),
        ({"tz_offset": 25}, ValueError, "under a day"),
    ],
)
def test_bad_input_is_named(arguments, kind, named):
    with pytest.raises(kind, match=named):
        freeze_time(**arguments)
