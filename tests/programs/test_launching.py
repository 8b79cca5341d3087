"""Children stay on the timeline, and what cannot join it is refused."""

import shutil
import signal
import subprocess
import sys

import pytest
from command import HOUR_NS, ROOT, next_line
from installed import need, unshare
from test_calls import scenarios

JEMALLOC = "/usr/lib/*/libjemalloc.so.2"
GO, STATIC = "is a Go program", "is statically linked"


def busybox():
    need("/usr/share/doc/busybox-static")
    return need("busybox")


@pytest.mark.parametrize("scenario", scenarios("children.c"))
def test_a_child_with_no_variables_stays_on_the_timeline(tickline, build, scenario):
    assert tickline.run(build("children.c"), scenario, "/bin/sh") == ["01:00:00", "a b c d e"]


@pytest.mark.parametrize("scenario", scenarios("children.c"))
def test_each_way_to_start_a_static_program_is_refused(tickline, build, scenario):
    result = tickline.attempt("run", "--", build("children.c"), scenario, busybox())
    assert result.stdout == "0 EPERM\n"
    assert STATIC in result.stderr


def test_env_i_keeps_the_host(timeline):
    timeline("clock", "jump", "+2d", "--host", "db")
    assert timeline.run("env", "-i", "env", "-i", "date", "-u", "+%F", host="db") == "2030-01-03"


def test_an_earlier_preload_is_kept(tickline):
    tickline.env["LD_PRELOAD"] = need(JEMALLOC)
    script = "sleep 3600; date +%T; grep -c -m1 jemalloc /proc/self/maps"
    assert tickline.run("sh", "-c", script) == ["01:00:00", "1"]


def test_a_script_may_set_its_own_preload(tickline, build):
    # With its background thread, jemalloc both reads the clock and waits on it as it starts.
    variables = [f"LD_PRELOAD={need(JEMALLOC)}", "MALLOC_CONF=background_thread:true"]
    assert tickline.run("env", *variables, build("hour.cpp"), "future") == [f"{HOUR_NS} {HOUR_NS}"]


def test_a_program_built_with_address_sanitizer_runs(tickline, build):
    program = build("waits.c", "-fsanitize=address")
    assert tickline.run(program, "condition_signalled") == ["60 0"]


def test_valgrind_runs_its_client_on_the_timeline(tickline, build):
    valgrind = [need("valgrind"), "--quiet", "--tool=none"]
    assert tickline.run(*valgrind, build("waits.c"), "condition_signalled") == ["60 0"]
    assert STATIC in tickline.attempt("run", "--", *valgrind, busybox()).stderr


def test_a_program_that_also_calls_attach_has_one_time(tickline, build):
    folder = ROOT / "target/release"
    flags = [f"-I{ROOT}/include", f"-L{folder}", "-ltickline", f"-Wl,-rpath,{folder}"]
    log = tickline.run(build("attached.c", *flags), "both_kinds_of_wait")
    assert log == ["1800 libc", "3600 tickline", "5400 libc", "5400 apart by 0 ns"]


def test_the_preload_may_live_under_a_path_with_a_space(tickline):
    library = tickline.folder / "my tools" / "libtickline_preload.so"
    library.parent.mkdir()
    tickline.env["TICKLINE_PRELOAD"] = str(shutil.copy(tickline.preload, library))
    assert tickline.run("env", "-i", "date", "-u", "+%Y") == ["2030"]


def test_a_timeline_inside_a_timeline_keeps_its_own_time(tickline):
    inner = f"{tickline.path} run --at 2040-01-01T00:00:00Z -- sh -c 'sleep 1d; date +%F'"
    assert tickline.run("sh", "-c", f"{inner}; date +%F") == ["2040-01-02", "2030-01-01"]


@pytest.mark.parametrize(("name", "reason"), [("gron", GO), ("ldconfig", STATIC)])
@pytest.mark.parametrize("launcher", [[], ["sh", "-c", '"$0"'], ["env"]], ids=["ours", "sh", "env"])
def test_a_program_that_bypasses_libc_is_refused_by_name(tickline, launcher, name, reason):
    program = need(f"/usr/*bin/{name}")
    tickline.env["PATH"] = "/usr/bin:/usr/sbin"
    result = tickline.attempt("run", "--", *launcher, name)
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert f'cannot put "{program}" on the timeline: it {reason}' in result.stderr


@pytest.mark.parametrize("launcher", [[], ["env"]], ids=["ours", "env"])
def test_a_script_is_refused_for_its_interpreter(tickline, launcher):
    script = tickline.folder / "script"
    script.write_text(f"#! {busybox()} sh\necho ran\n")
    script.chmod(0o755)
    result = tickline.attempt("run", "--", *launcher, "./script")
    assert result.stdout == ""
    assert f'its interpreter "{busybox()}" {STATIC}' in result.stderr


def test_the_loader_is_not_taken_for_a_static_program(tickline):
    assert tickline.run(need("/lib*/ld-linux-*.so.?"), shutil.which("date"), "+%Y") == ["2030"]


def test_an_empty_timeline_variable_leaves_the_timeline(tickline):
    script = f"TICKLINE_TIMELINE= {busybox()} date +%Y; TICKLINE_TIMELINE= date +%Y"
    real_year = subprocess.check_output(["date", "-u", "+%Y"], text=True).strip()
    lines = tickline("run", "--at", "1999-06-01T00:00:00Z", "--", "sh", "-c", script).split()
    assert lines == [real_year] * 2


@pytest.mark.parametrize("launcher", [[], ["env", "TICKLINE_TIMELINE="]], ids=["spawn", "exec"])
def test_time_does_not_skip_a_wait_for_a_child_that_has_left(tickline, launcher):
    script = """if True:
        import os, subprocess, sys, time
        bystander = subprocess.Popen(["sleep", "3600"])
        variables = os.environ | ({} if sys.argv[1:] else {"TICKLINE_TIMELINE": ""})
        subprocess.run([*sys.argv[1:], "sleep", "0.3"], env=variables)
        print(time.strftime("%H"))
        bystander.kill()
    """
    assert tickline.run(sys.executable, "-c", script, *launcher) == ["00"]


def test_a_wait_that_bypasses_libc_is_reported(tickline, build):
    process = tickline.start(tickline.path, "run", "--", build("waits.c"), "real_wait_behind_libc")
    assert 'thread "waits-c") waits in real time, in nanosleep' in process.stderr.readline()
    process.terminate()
    assert process.wait() == -signal.SIGTERM


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("TICKLINE_TIMELINE=missing", "there is no timeline"),
        ("TICKLINE_TIMELINE=./damaged", "is damaged, or from another version"),
        ("TICKLINE_TIMELINE=" + "x" * 2000, "is too long"),
        ("TICKLINE_HOST=" + "x" * 200, "cannot add host"),
        ("TICKLINE_RANK=first", "TICKLINE_RANK must be a whole number"),
    ],
    ids=["missing", "damaged", "long-name", "long-host", "rank"],
)
def test_a_bad_variable_is_an_error_and_not_real_time(tickline, timeline, variable, message):
    (tickline.folder / "damaged").mkdir()
    (tickline.folder / "damaged/page").write_text("tickline")
    process = tickline.start("env", *timeline.variables(), variable, "date")
    output, errors = process.communicate()
    assert (process.returncode, output) == (125, "")
    assert message in errors


WAITERS = [
    ("waits.c", "condition_for_an_hour"),
    ("waits.c", "short_socket_timeout"),
    ("timers.c", "timerfd_every_minute"),
]


def start_waiters(tickline, build, variables):
    waiters = [tickline.start("env", *variables, build(source), name) for source, name in WAITERS]
    assert [next_line(waiter) for waiter in waiters] == ["0 waiting"] * len(WAITERS)
    return waiters


def test_a_waiter_fails_when_the_owner_dies(tickline, build):
    owner = tickline.start(
        tickline.path, "run", "--", "sh", "-c", "echo $TICKLINE_TIMELINE; exec cat"
    )
    variables = [f"LD_PRELOAD={tickline.preload}", f"TICKLINE_TIMELINE={next_line(owner)}"]
    owner.send_signal(signal.SIGSTOP)
    waiters = start_waiters(tickline, build, variables)
    owner.kill()
    for waiter in waiters:
        output, errors = waiter.communicate()
        assert (waiter.returncode, output) == (125, "")
        assert f"(pid {owner.pid}) ended while this program waited on it" in errors


def test_a_waiter_ends_when_its_timeline_is_removed(tickline, timeline, build):
    waiters = start_waiters(tickline, build, timeline.variables())
    timeline("remove")
    assert all(waiter.wait() != 0 for waiter in waiters)


def contain(timeline, *flags):
    """A command line that has its own mounts, with the timeline and the preload mounted in."""
    launcher = unshare(*flags)
    script = f"""
        mkdir timeline; touch preload.so
        mount --bind {timeline.directory} timeline
        mount --bind {timeline.command.preload} preload.so
        LD_PRELOAD=$PWD/preload.so TICKLINE_TIMELINE=$PWD/timeline TICKLINE_HOST=box exec "$@"
    """
    return [*launcher, "sh", "-ec", script, "sh"]


def test_a_container_that_shares_pids_joins_a_virtual_timeline(tickline, timeline, build):
    process = tickline.start(*contain(timeline), build("waits.c"), "condition_for_an_hour")
    assert next_line(process) == "0 waiting"
    timeline("advance", "2h")
    assert next_line(process) == "3600 ETIMEDOUT"


def test_a_container_with_its_own_pids_is_refused_a_virtual_timeline(tickline, timeline):
    process = tickline.start(*contain(timeline, "--pid", "--mount-proc"), "date")
    assert "from another PID namespace" in process.communicate()[1]


def test_a_container_with_its_own_pids_follows_a_live_wall(tickline, live, build):
    program = [build("waits.c"), "condition_for_an_hour"]
    process = tickline.start(*contain(live, "--pid", "--mount-proc"), *program)
    assert next_line(process).endswith("waiting")
    live("clock", "jump", "+2h", "--host", "box")
    assert next_line(process).endswith("ETIMEDOUT")


def test_the_command_runs_as_a_containers_first_process(stage):
    # Its parent, group and session are then all outside, and their ids read as 0.
    command = [stage / "tickline", "run", "--at", "2030-01-01T00:00:00Z", "--", "sh", "-c"]
    launcher = unshare("--pid", "--mount-proc")
    output = subprocess.check_output([*launcher, *command, "sleep 3600; date -u +%T"], text=True)
    assert output == "01:00:00\n"
