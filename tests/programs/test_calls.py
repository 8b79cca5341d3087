"""libc's reads, waits and timers, each called by a small C program."""

import os
import re
import subprocess
import time

import pytest
from command import HOUR_NS, SOURCES, START_SECONDS, next_line


def scenarios(source):
    return re.findall(r"^SCENARIO\((\w+)\)", (SOURCES / source).read_text(), re.MULTILINE)


@pytest.mark.parametrize("scenario", scenarios("timeouts.c"))
def test_a_wait_takes_an_hour_and_ends_as_it_does_in_real_time(tickline, build, scenario):
    program = build("timeouts.c")
    real = subprocess.check_output([program, scenario, "1"], text=True)
    result = real.strip().split(" ", 1)[1]
    assert tickline.run(program, scenario, "3600000") == [f"3600 {result}"]


@pytest.mark.parametrize("scenario", scenarios("timeouts.c"))
def test_a_live_wait_takes_real_time_at_another_date(live, build, scenario):
    program = build("timeouts.c")
    real = subprocess.check_output([program, scenario, "1"], text=True)
    seconds, result = live.run(program, scenario, "30").split(" ", 1)
    assert result == real.strip().split(" ", 1)[1]
    # The kernel counts a socket's timeout in ticks, and the first may be nearly over.
    assert float(seconds) >= (0.02 if scenario.startswith("socket") else 0.03)


@pytest.mark.parametrize("scenario", scenarios("edges.c"))
def test_the_edges_of_a_call_are_as_in_real_time(tickline, live, build, scenario):
    program = build("edges.c")
    real = subprocess.check_output([program, scenario], text=True).splitlines()
    assert tickline.run(program, scenario) == real
    assert live.run(program, scenario).splitlines() == real


LOGS = {
    "waits.c": {
        "condition_signalled": ["60 0"],
        "select_answered": ["60 1 ready, 3540 left"],
        "interrupted_by_a_signal": ["10 3590 left", "20 EINTR", "30 EINTR"],
        "past_and_invalid_timeouts": ["0 0", "0 EINVAL", "0 EINVAL", "0 ETIMEDOUT"],
        "sleep_for_ever": ["5 EINTR"],
        "wait_inside_a_handler": ["110 handler slept", "110 ETIMEDOUT"],
        "block_and_reset_every_signal": ["3600 0", "7200 ETIMEDOUT", "7200 still blocked: 1 1"],
        "own_use_of_the_highest_signal": ["100 handler slept"],
        "many_threads": [f"{second} woke" for second in range(1, 51)],
        "timeouts_beside_a_sleeper": ["300 0"],
        "spin_on_the_clock": ["a minute passed"],
        "requests_in_two_writes": ["0 0 timeouts, no delay: 1"],
    },
    "timers.c": {
        "alarm": ["100 7100 left", "3600 EINTR", "3610 0"],
        "setitimer": [
            *(f"{second} from the kernel: 1" for second in [0.5, 3600.5, 7200.5]),
            "7800.5 3000 left of 3600",
        ],
        "cpu_timer_stays_real": ["0 used 10 ms: 1"],
        "alarm_is_not_inherited": ["10 EINTR", "20 0", "25 EINTR"],
        "alarm_survives_exec": ["00:01:00", "unset"],
        "posix_timer": [
            "3600 from a timer: 1, value 42",
            "3790 2 and 2 overruns, 50 left",
            "3890 EAGAIN",
        ],
        "posix_timer_for_one_thread": ["610 9 overruns", "660 0 overruns"],
        "posix_timer_with_a_thread": ["3600 0", "7200 0"],
        "timerfd": [
            "3600 1",
            "3790 3",
            "3790 50 left of 60",
            "3850 50 was left",
            "3950 0",
            "3950 3",
        ],
        "timerfd_duplicated_and_reused": ["10 1", "10 EAGAIN"],
        "timerfd_shared_with_a_child": ["35 3"],
        "timerfd_outlives_the_parent_that_served_it": ["55 5"],
        **{f"timerfd_survives_{way}": ["60 1", "185 2"] for way in ["exec", "spawn", "vfork"]},
    },
    "dates.c": {
        "before_main": [f"{START_SECONDS} {START_SECONDS}"],
        "in_a_handler_during_a_wait": [f"{START_SECONDS + 60}"],
        "every_function": [
            "1893456001 1893456001.234567 1893456001.234567891 1893456001.234567891 1893456001"
        ],
    },
}


@pytest.mark.parametrize(
    ("source", "scenario"), [(source, scenario) for source in LOGS for scenario in LOGS[source]]
)
def test_scenario_gives_its_log(tickline, build, source, scenario):
    assert tickline.run(build(source), scenario) == LOGS[source][scenario]


def test_every_clock_follows_the_timeline_but_the_cpu_clocks(tickline, build):
    *elapsed_ns, process_ns, thread_ns = map(int, tickline.run(build("dates.c"), "every_clock"))
    assert elapsed_ns == [HOUR_NS] * 7
    assert 0 < process_ns < HOUR_NS / 2
    assert 0 < thread_ns < HOUR_NS / 2


@pytest.mark.parametrize(
    ("scenario", "advance", "log"),
    [
        ("jump_out_of_a_wait", "15s", ["10 jumped"]),
        ("cancel_waiting_threads", "15s", ["5 cancelled", "10 cancelled"]),
    ],
)
def test_an_abandoned_wait_leaves_no_deadline(timeline, build, scenario, advance, log):
    process = timeline.start_waiting(build("waits.c"), scenario)
    timeline("advance", advance)
    assert [next_line(process) for _ in log] == log
    assert timeline.next_deadline() is None


def test_real_time_does_not_end_a_wait(timeline, build):
    logs = {
        "condition_for_an_hour": ["3600 ETIMEDOUT"],
        "short_socket_timeout": ["0.1 EAGAIN"],
        "long_write_within_its_timeout": ["4 4194304", "4 same bytes: 1"],
    }
    processes = {name: timeline.start_waiting(build("waits.c"), name) for name in logs}
    # Only a person at a terminal is told why nothing happens.
    ours, theirs = os.openpty()
    sleep = [timeline.command.path, *timeline.launcher(""), "sleep", "60"]
    with open(ours) as terminal, subprocess.Popen(sleep, stderr=theirs, **timeline.command.options):
        os.close(theirs)
        note = terminal.readline()
        time.sleep(0.2)
        timeline("advance", "2h")
    assert "moves only on `tickline advance`" in note
    for name, process in processes.items():
        assert process.communicate() == ("".join(f"{line}\n" for line in logs[name]), "")


def test_a_suspend_gives_a_periodic_timer_all_its_missed_periods_at_once(timeline, build):
    process = timeline.start_waiting(build("timers.c"), "timerfd_every_minute")
    timeline("suspend", "1d")
    assert next_line(process) == "86400 1440"


def test_a_daemon_keeps_the_timerfd_that_its_parent_armed(timeline, build):
    process = timeline.start_waiting(build("timers.c"), "timerfd_left_to_a_daemon")
    timeline("advance", "1m")
    assert next_line(process) == "10 1"


def test_the_timer_thread_does_not_keep_a_finished_program_alive(timeline, build):
    process = timeline.start_waiting(build("waits.c"), "end_by_ending_each_thread")
    timeline("advance", "1m")
    assert (next_line(process), process.wait()) == ("5 woke", 0)


def test_live_timers_for_a_duration_are_the_kernels(live, build):
    lines = live.run(build("timers.c"), "short_relative_timers").splitlines()
    (first, count), (second, is_alarm) = (line.split() for line in lines)
    assert (count, is_alarm) == ("1", "1")
    assert float(first) >= 0.05
    assert float(second) >= 0.1
