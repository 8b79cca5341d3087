"""Effects, strictness, secrets and failures."""

import asyncio
import contextlib
import dataclasses
import datetime
import decimal
import enum
import random
import re
import time
import typing
import uuid
import zoneinfo

import pydantic
import pytest

import tickline

built = []


class Side(enum.Enum):
    BUY = 1


class Point(typing.NamedTuple):
    x: int
    y: int


class User(pydantic.BaseModel):
    name: str
    age: int = 3


@dataclasses.dataclass(frozen=True)
class Order:
    side: Side
    size: int

    def __post_init__(self):
        built.append(self)


class RefusedError(KeyError):
    def __init__(self, code):
        super().__init__(f"refused with {code}")
        self.code = code
        built.append(self)


@tickline.effect("price")
def price(symbol):
    return len(symbol)


def test_results_keep_their_types_and_no_code_runs_in_a_replay(round_trip):
    paris = datetime.datetime(2030, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris"))
    values = [
        None,
        True,
        -0.0,
        2**200,
        "é\ud800",
        b"\xff",
        (1, [2]),
        {(1, 2): {3}},
        decimal.Decimal("1.50"),
        uuid.uuid4(),
        paris,
        paris.date(),
        datetime.timedelta(1, 2, 3),
        Point(1, 2),
        Order(Side.BUY, 2),
        User(name="Ada"),
    ]
    get = tickline.effect("get")(lambda: built.append("ran") or values)
    round_trip(
        lambda: (repr(result := get()), result[-1].model_dump(exclude_unset=True)), built.clear
    )
    assert built == []


def test_an_error_keeps_its_class_fields_and_cause(round_trip):
    class LocalError(Exception):
        pass

    @tickline.effect("pay")
    def pay(error):
        if error == "refused":
            raise RefusedError(402) from LocalError("inner")
        return open("/no/such/file") if error == "file" else b"\xff".decode()

    def attempt(error):
        with pytest.raises((RefusedError, OSError, UnicodeError)) as caught:
            pay(error)
        raised = caught.value
        return type(raised), str(raised), vars(raised), type(raised.__cause__)

    seen = round_trip(lambda: list(map(attempt, ["refused", "file", "text"])), built.clear)
    assert seen[0] == (RefusedError, "'refused with 402'", {"code": 402}, LocalError)
    assert built == []


def test_a_method_and_a_function_that_returns_an_awaitable(round_trip):
    class Client:
        calls = 0

        @tickline.effect("next")
        def next(self, step, *, scale=1):
            self.calls += step * scale
            return asyncio.sleep(0.001, self.calls)

    async def main():
        return [await client.next(1), await client.next(step=2, scale=3)]

    client = Client()
    assert round_trip(lambda: asyncio.run(main())) == [1, 7]


@pytest.mark.parametrize(
    ("program", "sequence", "expected", "actual"),
    [
        (lambda: price("ACNE"), 1, 'call price ["ACME"]', 'call price ["ACNE"]'),
        (lambda: time.time(), 1, 'call price ["ACME"]', "read time.time_ns"),
        (
            lambda: (price("ACME"), random.random()),
            3,
            "the end of the recording",
            "draw random.random",
        ),
        (
            lambda: None,
            1,
            'call price ["ACME"]',
            "the end of the program, with this event left over",
        ),
    ],
)
def test_straying_fails_the_block_though_the_program_catches_it(
    path, program, sequence, expected, actual
):
    with tickline.record(path):
        price("ACME")
    with (
        pytest.raises(tickline.DivergedError) as caught,
        tickline.replay(path),
        contextlib.suppress(Exception),
    ):
        program()
    error = caught.value
    assert (error.sequence, error.expected, error.actual) == (sequence, expected, actual)


def test_a_program_that_breaks_has_its_error_as_the_cause(path):
    with tickline.record(path):
        price("ACME")
    with pytest.raises(tickline.DivergedError) as caught, tickline.replay(path):
        raise KeyError("broke")
    assert isinstance(caught.value.__cause__, KeyError)


def test_secrets_are_kept_out_and_the_replay_says_what_it_handed_over(path, capfd):
    @tickline.effect("log in")
    def log_in(user, password, note):
        return {"token": f"t-{password}", "pin": 8642}

    def program():
        return log_in("ada", "hunter2!", "card 4111-1111")

    rules = {"names": ["pin"], "patterns": [re.compile(r"CARD ([\d-]+)", re.I)]}
    with tickline.record(path, redact=rules):
        program()
    redacted = {"token": "__redacted__", "pin": "__redacted__"}
    values = [event["value"] for event in tickline.recorded_events(path)]
    assert values == [["ada", "__redacted__", "card __redacted__"], redacted]
    with tickline.replay(path.read_bytes()) as replay:
        assert program() == redacted
    assert replay.redacted == [2]
    assert "handed the program a redacted value" in capfd.readouterr().err
    with tickline.record(path, redact=False):
        program()
    assert tickline.recorded_events(path)[1]["value"]["token"] == "t-hunter2!"


@pytest.mark.parametrize(
    ("name", "result", "why"),
    [
        ("/dev/full", 2, "No space left"),
        ("no/folder", 2, "No such file"),
        ("run", object(), "could not rebuild its object"),
    ],
)
def test_the_recorders_failure_is_reported_and_the_program_goes_on(
    tmp_path, capfd, name, result, why
):
    with tickline.record(tmp_path / name) as recording:
        assert tickline.effect("get")(lambda: result)() is result
    assert why in str(recording.failure)
    assert why in capfd.readouterr().err


def test_bad_input_gets_an_error_that_names_it(path):
    with pytest.raises(TypeError, match="needs a name"):
        tickline.effect(price)
    with (
        pytest.raises(ValueError, match='"name" is not a way'),
        tickline.record(path, redact={"name": ["a"]}),
    ):
        pass
    with tickline.record(path), pytest.raises(tickline.StateError), tickline.replay(path):
        pass
    with pytest.raises(tickline.DamagedError, match="not an MCAP file"), tickline.replay(b"{}"):
        pass
