"""Sharing and closing leave nothing behind."""

import os
import time
from pathlib import Path

import pytest
from cast import HERE, PLAYER, hear, tell

ROUNDS = 1000


def run_and_measure(cycler, rounds):
    process = Path(f"/proc/{cycler.pid}")
    tell(cycler, rounds)
    hear(cycler)
    # The thread that watches for unattended clocks ends a moment after the last of them.
    while len(os.listdir(process / "task")) > 1:
        time.sleep(0.01)
    tell(cycler, 0)
    return int(hear(cycler)), {
        "descriptors": sorted(os.listdir(process / "fd")),
        "children": (process / "task" / str(cycler.pid) / "children").read_text(),
        "mapped pages": (process / "maps").read_text().count("/page"),
    }


@pytest.mark.parametrize("language", ["rust", "c"])
def test_a_thousand_rounds_leak_nothing(cast, program, language):
    command = [PLAYER, "cycler", "c"] if language == "rust" else program("c", HERE / "cycler")
    # What a thread caches after freeing would count as allocated, and each arena has a header.
    tunables = "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1"
    cycler = cast.start_ready(*command, GLIBC_TUNABLES=tunables)
    bytes_before, before = run_and_measure(cycler, 50)
    bytes_after, after = run_and_measure(cycler, ROUNDS)
    assert after == before == {"descriptors": ["0", "1", "2"], "children": "", "mapped pages": 0}
    assert cast.files_left() == []
    # The smallest allocation takes 32 bytes.
    assert bytes_after - bytes_before < 16 * ROUNDS
