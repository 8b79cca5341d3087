"""httpx, requests and DB-API drivers, against real servers that are stopped for the replay."""

import asyncio
import decimal
import gzip
import sqlite3
import subprocess
import sys

import httpx
import psycopg
import psycopg2
import pytest
import requests

import tickline


@pytest.fixture(params=["httpx", "requests"])
def new_client(request):
    if request.param == "httpx":
        return lambda: httpx.Client(follow_redirects=True, trust_env=False)

    def new_session():
        session = requests.Session()
        session.trust_env = False
        return session

    return new_session


def test_bodies_redirects_and_failures_come_back_as_they_were(round_trip, upstream, new_client):
    def look(method, name, **options):
        try:
            response = client.request(method, f"{upstream.url}/{name}", **options)
        except (httpx.HTTPError, requests.RequestException) as error:
            return type(error), str(error), str(error.request.url) if name == "never" else None
        return (
            response.content,
            response.status_code,
            str(response.url),
            dict(response.headers),
            response.elapsed,
        )

    def program():
        upload = {"content" if isinstance(client, httpx.Client) else "data": iter([b"a", b"b"])}
        return [
            look("GET", "binary"),
            look("GET", "moved"),
            look("POST", "echo", **upload),
            look("POST", "echo", files={"file": b"form"}),
            look("GET", "cut"),
            look("GET", "never", timeout=0.05),
        ]

    with new_client() as client:
        seen = round_trip(program, upstream.stop)
    assert [one[0] for one in seen[:3]] == [bytes(range(256)) * 300, b"packed", b"ab"]
    assert [one[0].__name__ for one in seen[4:]] in (
        ["RemoteProtocolError", "ReadTimeout"],
        ["ChunkedEncodingError", "ReadTimeout"],
    )


@pytest.mark.parametrize("page", ["events", "log"])
def test_a_stream_that_never_ends_is_read_as_it_comes(round_trip, upstream, page):
    url = f"{upstream.url}/{page}"

    async def first_line():
        async with httpx.AsyncClient() as client, client.stream("GET", url) as response:
            return await anext(response.aiter_lines())

    def program():
        with httpx.stream("GET", url) as one, requests.get(url, stream=True) as other:
            return next(one.iter_lines()), next(other.iter_lines()), asyncio.run(first_line())

    assert round_trip(program, upstream.stop) == ("data: 1", b"data: 1", "data: 1")


def test_async_calls_end_and_are_cancelled_in_recorded_order(round_trip, upstream):
    async def main():
        order = []

        async def call(name):
            try:
                response = await asyncio.wait_for(client.get(f"{upstream.url}/{name}"), 0.015)
                order.append(response.json())
            except asyncio.TimeoutError:
                order.append(name)

        async with httpx.AsyncClient() as client:
            await asyncio.gather(call("never"), *(call(f"quote?{id}") for id in range(10)))
            return order, (await client.get(f"{upstream.url}/br")).text

    order, text = round_trip(lambda: asyncio.run(main()), upstream.stop)
    assert ("never" in order, text) == (True, "packed")


def test_secrets_are_kept_out_in_both_directions(path, upstream, new_client):
    def program():
        with new_client() as client:
            url = upstream.url.replace("//", "//ada:ur1-value@")
            user = client.post(
                f"{url}/session?api_key=k3y-value", json={"password": "pa55-value"}
            ).json()
            client.get(f"{upstream.url}/echo/{user['access_token']}")
            return user, client.cookies["sid"]

    with tickline.record(path):
        assert program() == ({"access_token": "t0ken-value", "name": "Ada"}, "c00kie-value")
    upstream.stop()
    events = tickline.recorded_events(path)
    packed = next(event["value"]["body"] for event in events if event["type"] == "complete")
    assert "-value" not in f"{events}{gzip.decompress(packed)}"
    with tickline.replay(path):
        assert program() == ({"access_token": "__redacted__", "name": "Ada"}, "__redacted__")


def test_a_library_that_is_imported_inside_the_block_is_covered(path, upstream):
    program = """
import sys, tickline
with getattr(tickline, sys.argv[1])(sys.argv[2]):
    import httpx, requests
    print(httpx.get(sys.argv[3]).json(), requests.get(sys.argv[3]).json())
"""

    def run(block):
        return subprocess.check_output(
            [sys.executable, "-c", program, block, path, f"{upstream.url}/quote"]
        )

    recorded = run("record")
    upstream.stop()
    assert run("replay") == recorded


@pytest.mark.parametrize("driver", [psycopg, psycopg2])
def test_postgresql_is_not_needed_for_a_replay(round_trip, path, postgres, driver):
    def program():
        connection = tickline.wrap_dbapi(lambda: driver.connect(postgres.url))
        with connection.cursor() as cursor:
            cursor.executemany("insert into orders (item) values (%s)", [("a",), ("b",)])
            count = cursor.rowcount
            cursor.execute(
                "select price, added, lasts, picture, random() from items where name = %s",
                ["anvil"],
            )
            row, names = cursor.fetchone(), [column.name for column in cursor.description]
            with pytest.raises(driver.errors.UndefinedTable) as caught:
                cursor.execute("select * from nowhere")
        connection.rollback()
        connection.autocommit = True
        code = caught.value.pgcode if driver is psycopg2 else caught.value.diag.sqlstate
        seen = row[0], count, code, row, names, str(caught.value), connection.autocommit
        connection.close()
        return seen

    assert round_trip(program, postgres.stop)[:3] == (decimal.Decimal("12.50"), 2, "42P01")
    with (
        pytest.raises(tickline.DivergedError, match="a connection by psycopg"),
        tickline.replay(path),
    ):
        driver.connect(postgres.url)


def test_a_secret_column_is_redacted(path, postgres):
    with tickline.wrap_dbapi(psycopg.connect(postgres.url)) as connection:
        for block, key in ((tickline.record, "k3y-value"), (tickline.replay, "__redacted__")):
            with block(path):
                assert connection.execute("select name, api_key from items").fetchall() == [
                    ("anvil", key)
                ]


def test_sqlite_rows_keep_their_names(round_trip):
    def program():
        connection = tickline.wrap_dbapi(lambda: sqlite3.connect(":memory:"))
        connection.row_factory = sqlite3.Row
        connection.executescript("create table t (n)")
        with connection:
            id = connection.execute("insert into t values (random())").lastrowid
        rows = [(row["N"], dict(row)) for row in connection.execute("select n from t")]
        connection.close()
        return id, rows

    assert round_trip(program)[0] == 1


def test_secret_parameters_are_redacted_in_every_row(round_trip, path):
    def program():
        connection = tickline.wrap_dbapi(lambda: sqlite3.connect(":memory:"))
        connection.execute("create table users (name, password)")
        rows = [(name, f"{name}-value") for name in ("ada", "bob", "cy")]
        count = connection.executemany(
            "insert into users (name, password) values (?, ?)", rows
        ).rowcount
        connection.execute("update users set password = :new", {"new": "new-value"})
        connection.close()
        return count

    assert round_trip(program) == 3
    held = str(tickline.recorded_events(path))
    assert ("-value" in held, "'bob'" in held) == (False, True)
