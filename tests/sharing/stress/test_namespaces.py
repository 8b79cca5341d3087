"""A full disk, a reused pid and a neighbouring container, each made in a namespace of its own."""

import sys

import pytest
from cast import HERE, PLAYER
from installed import unshare


@pytest.fixture(scope="module")
def contained():
    return unshare("--pid", "--mount-proc")


def on_a_disk_of(size, contained, script):
    mount = f'mount -t tmpfs -o size={size} none "$TICKLINE_DIR" && {script}'
    return [*contained, "sh", "-c", mount, PLAYER]


def test_a_disk_with_no_room_for_the_page_gives_an_error(cast, contained):
    script = '"$0" owner t; echo $?; ls -A "$TICKLINE_DIR"'
    output, errors = cast.start(*on_a_disk_of("4k", contained, script)).communicate()
    assert output == "1\n"
    assert "No space left on device" in errors


def test_a_disk_that_fills_later_harms_nobody(cast, contained):
    program = """
import contextlib, os, tickline
clock = tickline.VirtualClock()
with clock.share() as timeline:
    with contextlib.suppress(OSError), open(os.environ["TICKLINE_DIR"] + "/fill", "wb", 0) as fill:
        while fill.write(bytes(4096)):
            pass
    sleepers = [timeline.spawn(["sleep", "1"], host=f"host-{host}") for host in range(20)]
    clock.advance("1s")
    print({sleeper.wait() for sleeper in sleepers})
"""
    command = [*on_a_disk_of("4m", contained, 'exec "$1" -c "$2"'), sys.executable, program]
    assert cast.start(*command).communicate() == ("{0}\n", "")


@pytest.mark.parametrize("preload", [False, True])
def test_a_child_forked_into_its_own_pid_namespace_is_refused(cast, contained, preload):
    # It would enter itself as pid 1, which `close` would then end with all its descendants.
    child = """
import ctypes, os, time, tickline
clock = None if "LD_PRELOAD" in os.environ else tickline.attach()
assert ctypes.CDLL(None).unshare(0x20000000) == 0  # CLONE_NEWPID
os.wait() if os.fork() else (clock or time).sleep(1)
"""
    program = f"""
import sys, tickline
clock = tickline.VirtualClock()
with clock.share() as timeline:
    child = timeline.spawn([sys.executable, "-c", {child!r}], preload={preload})
    clock.advance("1s")
print(child.wait())
"""
    output, errors = cast.start(*contained, sys.executable, "-c", program).communicate()
    assert (output, "another PID namespace" in errors) == ("0\n", True), errors


def test_a_stranger_with_a_dead_participants_pid_is_left_alone(cast, contained):
    process = cast.start(*contained, sys.executable, HERE / "reuse_a_pid.py")
    assert process.communicate() == ("the stranger lives\n", "")


def test_a_neighbouring_container_removes_a_timeline_only_once_its_owner_has_died(cast, contained):
    def share_from_next_door():
        assert cast.start(*contained, PLAYER, "cycler", "c").communicate("1\n")[1] == ""

    owner = cast.start_ready(PLAYER, "owner", "t")
    share_from_next_door()
    assert cast.files_left() == ["t"]
    guest = cast.start(*contained, PLAYER, "guest", TICKLINE_TIMELINE="t")
    assert "another PID namespace" in guest.communicate()[1]
    owner.kill()
    owner.wait()
    share_from_next_door()
    assert cast.files_left() == []
