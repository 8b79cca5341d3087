"""SIGKILL and SIGSTOP, at seeded moments. The processes check what they read: see player/."""

import itertools
import random
import select
import signal
import time

import pytest
from cast import IS_FULL, PLAYER, PRELOAD, hear, tell

TICKERS = ["linked", "preloaded", "linked-writer", "preloaded-writer"]
PARTS = ["owner", "guest", "reader", *TICKERS]
FATES = ["killed", "paused", "stopped"]
# What is right for a process to say when its timeline has gone.
ENDINGS = ["closed", "died", "ended"]


def rounds(parts, full_count):
    pairs = list(itertools.product(parts, FATES))
    seeds = range(full_count) if IS_FULL else range(0, len(pairs), 2)
    return [(*pairs[seed % len(pairs)], seed) for seed in seeds]


def start(cast, part):
    if part in ["owner", "reader"]:
        return cast.start(PLAYER, part, "t")
    variables = {"TICKLINE_TIMELINE": "t", "TICKLINE_HOST": part, "TICKS": cast.folder / part}
    if part.startswith("preloaded"):
        variables["LD_PRELOAD"] = PRELOAD
    return cast.start(PLAYER, part, **variables)


def strike(victim, fate, rng, longest_s):
    time.sleep(rng.uniform(0, longest_s))
    if fate == "paused":
        for _ in range(5):
            victim.send_signal(signal.SIGSTOP)
            time.sleep(rng.uniform(0, 0.004))
            victim.send_signal(signal.SIGCONT)
            time.sleep(rng.uniform(0, 0.002))
    else:
        victim.send_signal(signal.SIGKILL if fate == "killed" else signal.SIGSTOP)


def assert_a_run_works(cast, name):
    cycler = cast.start_ready(PLAYER, "cycler", name)
    assert (cycler.communicate("1\n")[1], cycler.returncode) == ("", 0)


def finish(advancer):
    """Gives the now at which it ended."""
    advancer.stdin.close()
    while not (line := hear(advancer)).isdigit():
        pass
    assert (advancer.wait(), advancer.stderr.read()) == (0, "")
    return int(line)


@pytest.mark.parametrize(("part", "fate", "seed"), rounds(PARTS, 1008))
def test_the_others_go_on_or_are_told(cast, part, fate, seed):
    rng = random.Random(seed)
    # One that comes late may be struck while it joins.
    is_late = part not in ["owner", "guest"] and fate != "paused" and rng.random() < 0.3
    players = {}
    for name in PARTS:
        if not (is_late and name == part):
            players[name] = start(cast, name)
            assert hear(players[name]) == "ready"
    advancers = [players.pop("guest"), players.pop("owner")]
    for advancer in advancers:
        tell(advancer, "go")
    everyone = {**players, "guest": advancers[0], "owner": advancers[1]}
    victim = start(cast, part) if is_late else everyone[part]
    strike(victim, fate, rng, longest_s=0.004 if is_late else 0.03)

    if fate == "stopped":
        assert_a_run_works(cast, "another")
        if part in TICKERS and not is_late:
            assert_time_is_held(advancers)
        # Not even an advancer that is stopped with the role outlasts its own death.
        victim.kill()
    if fate != "paused":
        victim.wait()
        players.pop(part, None)
        advancers = [advancer for advancer in advancers if advancer is not victim]

    if part == "owner" and fate != "paused":
        reader = players.pop("reader")
        for player in [*players.values(), *advancers]:
            assert player.wait() != 0
            assert_only_told_of_the_end(player)
        reader.kill()
        assert reader.stderr.read() == ""
    else:
        end_ns = [finish(advancer) for advancer in advancers][-1]
        reader = players.pop("reader", None)
        assert not reader or (reader.wait(), reader.stderr.read()) == (0, "")
        for name, ticker in players.items():
            ticker.wait()
            assert_only_told_of_the_end(ticker)
            assert int((cast.folder / name).read_text()) == end_ns, name
    assert_a_run_works(cast, "t")
    assert cast.files_left() == []


def assert_time_is_held(advancers):
    """Whichever has the role says so, and does not hang."""
    ready, _, _ = select.select([advancer.stdout for advancer in advancers], [], [])
    assert ready[0].readline().startswith("stalled: ")


def assert_only_told_of_the_end(player):
    said = player.stderr.read()
    assert "panicked" not in said and any(ending in said for ending in ENDINGS), said


@pytest.mark.parametrize(("part", "fate", "seed"), rounds(["cycler"], 300))
def test_a_timeline_half_made_or_half_removed_blocks_nothing(cast, part, fate, seed):
    victim = cast.start_ready(PLAYER, part, "t")
    tell(victim, 24)
    strike(victim, fate, random.Random(seed), longest_s=0.01)
    assert_a_run_works(cast, "another")
    if fate == "paused":
        assert (victim.communicate()[1], victim.returncode) == ("", 0)
    victim.kill()
    victim.wait()
    assert_a_run_works(cast, "t")
    assert cast.files_left() == []
