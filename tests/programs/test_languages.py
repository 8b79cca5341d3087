"""Shells and language runtimes, as they come."""

import os
import subprocess
import sys

import pytest
from command import HOUR_NS, ROOT, SOURCES, START
from installed import need

AN_HOUR = [f"{HOUR_NS} {HOUR_NS}"]


def test_bash_prints_dates_an_hour_apart(tickline):
    assert tickline.run("bash", "-c", "date; sleep 3600; date") == [
        "Tue Jan  1 00:00:00 UTC 2030",
        "Tue Jan  1 01:00:00 UTC 2030",
    ]


def test_timeout_ends_a_sleep_at_five_seconds(tickline):
    assert tickline.attempt("run", "--", "timeout", "5", "sleep", "100").returncode == 124
    script = "timeout 5 sleep 100; echo $?; date +%T.%N"
    assert tickline.run("sh", "-c", script) == ["124", "00:00:05.000000000"]


def test_bash_gives_up_on_a_read(tickline):
    script = "read -t 90 < <(sleep 100); echo $? $SECONDS"
    assert tickline.run("bash", "-c", script) == ["142 90"]


@pytest.mark.parametrize("way", ["sleep", "asyncio", "threads", "queue", "socket", "busy"])
def test_python_waits_an_hour(tickline, way):
    assert tickline.run(sys.executable, str(SOURCES / "hour.py"), way) == AN_HOUR


@pytest.mark.parametrize("way", ["timer", "atomics"])
def test_node_waits_an_hour(tickline, way):
    assert tickline.run(need("node"), str(SOURCES / "hour.mjs"), way) == AN_HOUR


# By default the JVM samples its counters 72,000 times an hour, which one test is enough to show.
@pytest.mark.parametrize(("way", "flags"), [("sleep", []), ("park", ["-XX:-UsePerfData"])])
def test_java_waits_an_hour(tickline, way, flags):
    assert tickline.run(need("java"), *flags, str(SOURCES / "Hour.java"), way) == AN_HOUR


@pytest.mark.parametrize("way", ["wait_for", "wait_until", "future"])
def test_cpp_waits_an_hour(tickline, build, way):
    assert tickline.run(build("hour.cpp"), way) == AN_HOUR


@pytest.mark.parametrize("way", ["recv_timeout", "tokio"])
def test_rust_waits_an_hour(tickline, way):
    assert tickline.run(str(ROOT / "target/release/hour-rust"), way) == AN_HOUR


def test_rustc_runs(tickline):
    tickline.env |= {
        name: os.environ[name] for name in ["HOME", "RUSTUP_HOME"] if name in os.environ
    }
    real = subprocess.check_output([need("rustc"), "-V"], **tickline.options)
    assert tickline("run", "--at", START, "--", "rustc", "-V") == real


@pytest.mark.parametrize("linking", ["-Wl,-Bstatic", "-Wl,-Bdynamic"])
def test_abseils_locks_back_off_without_moving_time(tickline, build, linking):
    need("/usr/include/absl")
    libraries = subprocess.check_output(["pkg-config", "--libs", "absl_synchronization"], text=True)
    names = [word for word in libraries.split() if word.startswith("-labsl")]
    program = build("back_off.cpp", "-s", linking, *names, "-Wl,-Bdynamic")
    assert tickline.run(program) == ["0", "1000000"]


def test_a_python_that_is_loaded_late_passes_its_lock_between_threads(tickline, build):
    library = need("/usr/lib/*/libpython3.*.so.1.0")
    assert tickline.run(build("embedded.c"), library, str(SOURCES / "hour.py"), "busy") == AN_HOUR


@pytest.mark.parametrize("source", ["/dev/stdin", "/dev/tty"])
def test_a_terminal_that_a_program_types_at_does_not_hold_time(tickline, source):
    script = f"""if True:
        import os, time
        child, keyboard = os.forkpty()
        if child == 0:
            os._exit(open({source!r}).readline() != "typed\\n")
        time.sleep(3600)
        os.write(keyboard, b"typed\\n")
        print(os.wait()[1], time.strftime("%T"))
    """
    assert tickline.run(sys.executable, "-c", script) == ["0 01:00:00"]
