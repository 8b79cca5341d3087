"""Debian's Redis and PostgreSQL."""

from datetime import datetime, timedelta
from pathlib import Path

from command import next_line
from installed import need


def start_redis(timeline, host):
    """Gives a function that sends the server a command."""
    client, socket = need("redis-cli"), f"{host}.sock"
    options = ["--port", "0", "--unixsocket", socket, "--save", ""]
    server = timeline.start(need("redis-server"), *options, host=host)
    while "ready to accept" not in (line := next_line(server).lower()):
        assert line or server.poll() is None
    return lambda command: timeline.run(client, "-s", socket, *command.split())


def test_a_redis_key_lasts_exactly_its_hour(timeline):
    redis = start_redis(timeline, "cache")
    assert redis("SET session alice EX 3600") == "OK"
    timeline("advance", "3599s")
    assert (redis("GET session"), redis("PTTL session")) == ("alice", "1000")
    timeline("advance", "2s")
    assert redis("EXISTS session") == "0"


def test_a_jump_expires_the_key_on_one_host_alone(timeline):
    first, second = start_redis(timeline, "first"), start_redis(timeline, "second")
    assert [redis("SET session alice EX 3600") for redis in (first, second)] == ["OK", "OK"]
    timeline("clock", "jump", "+1d", "--host", "first")
    assert (first("EXISTS session"), second("TTL session")) == ("0", "3600")


POSTGRES_SCRIPT = """
set -e
initdb --no-sync --auth=trust --username=test data > /dev/null
pg_ctl --silent --pgdata=data --log=log --options="-h '' -k $PWD" start
ask() { psql --host="$PWD" --username=test --quiet --no-align --tuples-only "$@" postgres 2>&1; }
ask -c "select now()::date"
ask -c "select clock_timestamp() - now() from pg_sleep(3600)"
ask -c "select now() as started" -c "set statement_timeout = '5min'" \
    -c "select pg_sleep(3600)" -c "select now()"
pg_ctl --silent --pgdata=data stop
"""


def test_postgres_dates_sleeps_and_times_out_on_the_timeline(unprivileged):
    programs = Path(need("/usr/lib/postgresql/*/bin/postgres")).parent
    unprivileged.env["PATH"] += f":{programs}"
    today, slept, started, error, ended = unprivileged.run("bash", "-c", POSTGRES_SCRIPT)
    assert (today, slept) == ("2030-01-01", "01:00:00")
    assert error == "ERROR:  canceling statement due to statement timeout"
    assert datetime.fromisoformat(ended + ":00") - datetime.fromisoformat(
        started + ":00"
    ) == timedelta(minutes=5)
