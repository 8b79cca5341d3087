"""Waits for other processes inside `virtual()`."""

import asyncio
import concurrent.futures
import contextlib
import multiprocessing
import os
import queue
import select
import selectors
import subprocess
import sys
import threading
import time
from multiprocessing.connection import wait as wait_for_connections
from unittest import mock

import pytest

import tickline


@pytest.mark.parametrize("capture", [False, True])
def test_a_child_gets_real_time_to_finish(capture):
    with tickline.virtual(0):
        assert subprocess.run(["sleep", "0.2"], timeout=5, capture_output=capture).returncode == 0
        assert time.time() < 5


def test_a_child_can_be_waited_for_while_nothing_advances():
    with tickline.virtual(0, skip=False):
        assert subprocess.run(["sleep", "0.05"], timeout=5).returncode == 0
        assert time.time() == 0


def test_a_child_that_takes_too_long_still_times_out():
    with tickline.virtual(0), pytest.raises(subprocess.TimeoutExpired):
        subprocess.run(["sleep", "60"], timeout=0.1)


def test_polling_a_child_until_a_deadline_gives_it_real_time():
    with tickline.virtual(0), subprocess.Popen(["sleep", "0.2"]) as child:
        while child.poll() is None:
            assert time.time() < 8
            time.sleep(0.01)
        time.sleep(3600)


def test_a_background_child_does_not_slow_time():
    with tickline.virtual(0), subprocess.Popen(["sleep", "60"]) as child:
        assert child.poll() is None
        time.sleep(3600)
        child.kill()


def test_an_asyncio_child_gets_real_time_only_while_it_is_awaited():
    async def main():
        command = ["sh", "-c", "sleep 0.1; echo one; sleep 0.1; echo two"]
        child = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE)
        assert await asyncio.wait_for(child.stdout.readline(), 5) == b"one\n"
        assert await asyncio.wait_for(child.communicate(), 5) == (b"two\n", None)
        background = await asyncio.create_subprocess_exec("sleep", "60")
        await asyncio.sleep(3600)
        assert background.returncode is None
        background.kill()
        await asyncio.wait_for(background.wait(), 5)

    with tickline.virtual(0):
        asyncio.run(main())


def test_a_process_pool_causes_no_false_timeout():
    context = multiprocessing.get_context("spawn")
    with tickline.virtual(0), concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        assert pool.submit(time.sleep, 0.1).result(timeout=30) is None
        time.sleep(3600)


def test_a_multiprocessing_pool_causes_no_false_timeout():
    # At real speed, this limit would outlast the test's timeout.
    with (
        tickline.virtual(0, stall_limit="1h"),
        multiprocessing.get_context("spawn").Pool(1) as pool,
    ):
        result = pool.apply_async(abs, [-1])
        assert [result.get(30), result.get(30), pool.imap(abs, [-2]).next(30)] == [1, 1, 2]
        for _ in range(2):
            time.sleep(1)
            multiprocessing.active_children()
        time.sleep(3600)


def test_a_multiprocessing_child_causes_no_false_timeout():
    context = multiprocessing.get_context("spawn")
    with tickline.virtual(0):
        results = context.Queue()
        child = context.Process(target=results.put, args=["done"])
        child.start()
        assert results.get(timeout=30) == "done"
        child.join(30)
        assert child.exitcode == 0


def test_a_server_gets_real_time_to_start(tmp_path):
    source = """if True:
        import signal, socket, sys
        with socket.create_server(sys.argv[1], family=socket.AF_UNIX):
            signal.pause()
    """
    command = [sys.executable, "-c", source, "server"]
    with tickline.virtual(0), subprocess.Popen(command, cwd=tmp_path) as server:
        try:
            time.sleep(3600)
            assert (time.time(), os.listdir(tmp_path)) == (3600, ["server"])
        finally:
            server.kill()


def test_a_child_on_a_pseudo_terminal_gets_real_time_to_answer():
    near, far = os.openpty()
    command = ["sh", "-c", "stty -echo; echo; read line; sleep 0.05; echo $line"]
    with (
        open(near, "r+b", buffering=0) as terminal,
        open(far, "rb"),
        subprocess.Popen(command, stdin=far, stdout=far),
    ):
        terminal.readline()
        with tickline.virtual(0):
            terminal.write(b"ping\n")
            assert select.select([terminal], [], [], 60)[0]
            assert terminal.readline() == b"ping\r\n"


@contextlib.contextmanager
def shell(script):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(["sh", "-c", script], **pipes) as child:
        try:
            yield child
        finally:
            child.kill()


def pumped(child):
    """The lines that a thread collects from `child`."""
    lines = queue.SimpleQueue()

    def pump():
        with contextlib.suppress(ValueError):
            for line in child.stdout:
                lines.put(line)

    threading.Thread(target=pump, daemon=True).start()
    return lines


def after_select(child):
    return select.select([child.stdout], [], [], 60)[0] and child.stdout.readline()


def after_selector(child):
    with selectors.DefaultSelector() as selector:
        selector.register(child.stdout, selectors.EVENT_READ)
        return selector.select(60) and child.stdout.readline()


READS = {
    "readline": lambda child: child.stdout.readline(),
    "os.read": lambda child: os.read(child.stdout.fileno(), 4),
    "select": after_select,
    "selector": after_selector,
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_a_direct_read_of_a_childs_pipe_trips_no_timeout(read):
    with shell("read _; sleep 0.05; echo one; sleep 0.05; echo two; read _") as child:
        child.stdin.write(b"\n")
        with tickline.virtual(0):
            watchdog = threading.Timer(60, child.kill)
            watchdog.start()
            assert [read(child), read(child)] == [b"one\n", b"two\n"]
            watchdog.cancel()
            assert time.time() < 60


def test_a_thread_that_collects_output_gets_every_line_in_time():
    with tickline.virtual(0), shell("echo one; sleep 0.05; echo two; read _") as child:
        lines = pumped(child)
        assert [lines.get(timeout=60), lines.get(timeout=60)] == [b"one\n", b"two\n"]


def test_a_background_childs_log_slows_time_only_for_the_stall_limit():
    script = "while echo log; do sleep 0.01; done"
    with tickline.virtual(0, stall_limit=0.2), shell(script) as child:
        pumped(child)
        time.sleep(3600)


def test_input_for_a_child_is_a_request_to_a_reader_from_before_the_block():
    with shell("while read line; do sleep 0.05; echo $line; done") as child:
        lines = pumped(child)
        with tickline.virtual(0):
            child.stdin.write(b"ping\n")
            assert lines.get(timeout=60) == b"ping\n"


def test_each_line_from_an_asyncio_child_gets_real_time():
    async def main():
        script = "echo one; sleep 0.05; echo two"
        child = await asyncio.create_subprocess_shell(script, stdout=subprocess.PIPE)
        lines = [await asyncio.wait_for(child.stdout.readline(), 60) for _ in range(2)]
        await child.wait()
        return lines

    with tickline.virtual(0):
        assert asyncio.run(main()) == [b"one\n", b"two\n"]


@pytest.mark.parametrize("capture", [False, True])
def test_a_trio_child_gets_real_time(capture):
    import trio

    async def main():
        with trio.fail_after(60):
            return await trio.run_process(["sleep", "0.05"], capture_stdout=capture)

    with tickline.virtual(0):
        assert trio.run(main).returncode == 0


def taken(lock):
    lock.acquire()
    return lock


def full_queue(context):
    full = context.Queue(1)
    full._sem.acquire()
    return full


def put_in_vain(context, timeout):
    with pytest.raises(queue.Full):
        full_queue(context).put(0, timeout=timeout)


SHARED_TIMEOUTS = {
    "Lock": lambda context, t: taken(context.Lock()).acquire(timeout=t),
    "Semaphore": lambda context, t: context.Semaphore(0).acquire(True, t),
    "Event": lambda context, t: context.Event().wait(t),
    "Condition": lambda context, t: taken(context.Condition()).wait(t),
    "Queue.put": put_in_vain,
}


@pytest.mark.parametrize("wait", SHARED_TIMEOUTS.values(), ids=SHARED_TIMEOUTS)
def test_with_no_other_process_a_multiprocessing_timeout_is_skipped(wait):
    with tickline.virtual(0):
        assert not wait(multiprocessing.get_context("fork"), 3600.25)
        assert time.time() == 3600.25


def test_a_thread_ends_a_multiprocessing_wait_at_its_time():
    event = multiprocessing.get_context("fork").Event()
    with tickline.virtual(0):
        threading.Timer(100, event.set).start()
        assert (event.wait(3600), time.time()) == (True, 100)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("skip", [True, False])
@pytest.mark.parametrize(
    "wait",
    [
        lambda event, pipe: event.wait(60),
        lambda event, pipe: event.wait(),
        lambda event, pipe: pipe.recv(),
        lambda event, pipe: wait_for_connections([pipe], 60),
    ],
    ids=["timed", "untimed", "recv", "imported earlier"],
)
def test_another_process_ends_a_multiprocessing_wait_with_no_false_timeout(wait, skip):
    def answer():
        tickline.real.sleep(0.03)
        event.set()
        far.send(True)

    context = multiprocessing.get_context("fork")
    event, (near, far), fired = context.Event(), context.Pipe(), []
    with near, far, tickline.virtual(0, skip=skip):
        child = context.Process(target=answer)
        child.start()
        watchdog = threading.Timer(60, fired.append, [True])
        watchdog.start()
        assert wait(event, near)
        watchdog.cancel()
        child.join()
    assert not fired


def test_leaving_restores_the_librarys_functions_and_a_mock_stays_in_charge():
    own_code = subprocess.Popen._wait.__code__
    with subprocess.Popen(["true"]) as child:
        with mock.patch.object(subprocess.Popen, "_wait", return_value=7), tickline.virtual():
            assert child.wait() == 7
        assert subprocess.Popen._wait.__code__ is own_code
