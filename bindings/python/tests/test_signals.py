"""Alarms and timed waits for signals inside `virtual()`."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

import tickline

# These tests look at the process's real alarm, which pytest-timeout would otherwise have.
pytestmark = pytest.mark.timeout(150, method="thread")


class Rang(Exception):
    pass


@pytest.fixture(autouse=True)
def alarm_raises():
    def ring(*_):
        raise Rang

    before = signal.signal(signal.SIGALRM, ring)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


def read_a_silent_pipe():
    reader, writer = os.pipe()
    with open(reader, "rb") as pipe, open(writer, "wb"):
        pipe.read()


def spin():
    while True:
        time.monotonic()


WAITS = {
    "sleep": lambda: time.sleep(7200),
    "a sleep that ties": lambda: time.sleep(3600),
    "event": lambda: threading.Event().wait(),
    "loop": lambda: asyncio.run(asyncio.sleep(7200)),
    "pause": signal.pause,
    "read": read_a_silent_pipe,
    "spin": spin,
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_an_alarm_interrupts_a_wait_at_its_time(wait):
    with tickline.virtual(0):
        with pytest.raises(Rang):
            signal.alarm(3600)
            wait()
        assert time.time() == 3600


def test_a_new_alarm_replaces_the_last_and_gives_what_that_had_left():
    with tickline.virtual(0):
        assert signal.alarm(100) == 0
        time.sleep(40.25)
        assert signal.getitimer(signal.ITIMER_REAL) == (59.75, 0)
        assert signal.alarm(1) == 60
        time.sleep(0.75)
        assert signal.alarm(0) == 1
        time.sleep(3600)


def test_an_interval_rings_at_each_period_while_a_sleep_goes_on():
    rings = []
    signal.signal(signal.SIGALRM, lambda *_: rings.append(time.time()))
    with tickline.virtual(0):
        signal.setitimer(signal.ITIMER_REAL, 1.5, 10)
        time.sleep(30)
        assert signal.setitimer(signal.ITIMER_REAL, 0) == (1.5, 10)
        assert (rings, time.time()) == ([1.5, 11.5, 21.5], 30)


def test_without_skipping_an_advance_rings_the_alarm():
    with tickline.virtual(0, skip=False) as clock:
        signal.alarm(60)
        clock.advance(59)
        with pytest.raises(Rang):
            clock.advance(5)
        assert time.time() == 60


def test_other_sleepers_never_take_time_past_an_alarm():
    def rings_at():
        with tickline.virtual(0):
            sleeper = threading.Thread(target=time.sleep, args=[6])
            sleeper.start()
            with pytest.raises(Rang):
                signal.alarm(5)
                time.sleep(100)
            rang = time.time()
            sleeper.join()
        return rang

    assert {rings_at() for _ in range(300)} == {5}


def test_an_alarm_follows_into_an_inner_block():
    with tickline.virtual(0):
        signal.alarm(100)
        time.sleep(10)
        with tickline.virtual(1000):
            with pytest.raises(Rang):
                time.sleep(200)
            assert time.time() == pytest.approx(1090, abs=0.01)


def test_an_alarm_that_outlives_the_block_goes_to_the_kernel():
    with tickline.virtual():
        signal.alarm(4000)
        time.sleep(3000)
    assert 900 < signal.getitimer(signal.ITIMER_REAL)[0] <= 1000.01


def test_an_alarm_from_before_the_block_stays_real_until_it_is_replaced():
    signal.alarm(1000)
    with tickline.virtual():
        time.sleep(3600)
        assert 900 < signal.alarm(0) <= 1000
    assert signal.alarm(0) == 0


def test_an_alarm_that_is_set_for_another_program_reaches_it():
    command = [sys.executable, "-S", "-c", "import signal; print(signal.alarm(0) > 900)"]
    with tickline.virtual():
        assert subprocess.check_output(command, preexec_fn=lambda: signal.alarm(1000)) == b"True\n"


@pytest.mark.skipif(not hasattr(signal, "sigtimedwait"), reason="this system has none")
def test_sigtimedwait_ends_at_its_timeout_or_with_its_signal():
    with tickline.virtual(0):
        wake = [threading.get_ident(), signal.SIGALRM]
        threading.Timer(100, signal.pthread_kill, wake).start()
        assert (signal.sigtimedwait([signal.SIGALRM], 60), time.time()) == (None, 60)
        assert signal.sigtimedwait([signal.SIGALRM], 60).si_signo == signal.SIGALRM
        assert time.time() == 100
    assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == set()


@pytest.mark.skipif(not hasattr(os, "timerfd_create"), reason="it came with Python 3.13")
def test_a_timerfd_is_refused():
    with open(os.timerfd_create(time.CLOCK_MONOTONIC), "rb") as timer, tickline.virtual():
        os.timerfd_settime(timer.fileno(), initial=0)
        with pytest.raises(tickline.UnsupportedError, match="timerfd"):
            os.timerfd_settime(timer.fileno(), initial=5)


def test_the_thread_that_forks_gets_the_childs_signals(run_python):
    result = run_python("""
        import os, signal, threading, time, warnings, tickline
        warnings.simplefilter("ignore")

        def fork():
            time.sleep(1)
            if (child := os.fork()) == 0:
                signal.signal(signal.SIGALRM, lambda *_: os._exit(int(time.time())))
                signal.alarm(5)
                time.sleep(60)
                os._exit(0)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

        with tickline.virtual(0):
            thread = threading.Thread(target=fork)
            thread.start()
            thread.join()
    """)
    assert (result.stdout, result.stderr) == ("6\n", "")
