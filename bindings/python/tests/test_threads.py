"""Sleeps, locks and threads inside `virtual()`."""

import concurrent.futures
import contextlib
import os
import queue
import select
import signal
import socket
import sys
import threading
import time

import pytest

import tickline


def started(target, *args, name=None):
    thread = threading.Thread(target=target, args=args, name=name, daemon=True)
    thread.start()
    return thread


def held(lock):
    started(lock.acquire).join()
    return lock


def held_rlock(timeout):
    lock, done = threading.RLock(), threading.Event()

    def keep():
        with lock:
            done.wait()

    keeper = started(keep)
    time.sleep(0)
    try:
        return lock.acquire(timeout=timeout)
    finally:
        done.set()
        keeper.join()


def condition_wait(timeout):
    condition = threading.Condition()
    with condition:
        return condition.wait(timeout)


def raises(kind, function, *args, **kwargs):
    with pytest.raises(kind):
        function(*args, **kwargs)


def full_queue():
    full = queue.Queue(1)
    full.put(0)
    return full


TIMEOUTS = {
    "sleep": time.sleep,
    "Lock": lambda t: held(threading.Lock()).acquire(timeout=t),
    "Lock, by position": lambda t: held(threading.Lock()).acquire(True, t),
    "RLock": held_rlock,
    "Event": lambda t: threading.Event().wait(t),
    "Condition": condition_wait,
    "Semaphore": lambda t: threading.Semaphore(0).acquire(timeout=t),
    "Barrier": lambda t: raises(threading.BrokenBarrierError, threading.Barrier(2).wait, t),
    "Queue.get": lambda t: raises(queue.Empty, queue.Queue().get, timeout=t),
    "Queue.put": lambda t: raises(queue.Full, full_queue().put, 0, timeout=t),
    "SimpleQueue": lambda t: raises(queue.Empty, queue.SimpleQueue().get, timeout=t),
    "Future": lambda t: raises(
        concurrent.futures.TimeoutError, concurrent.futures.Future().result, t
    ),
}


@pytest.mark.parametrize("wait", TIMEOUTS.values(), ids=TIMEOUTS)
def test_a_timeout_ends_at_exactly_its_time(wait):
    with tickline.virtual(0) as clock:
        assert not wait(3600.25)
        assert clock.now_ns() == 3_600_250_000_000


def test_join_times_out_and_then_ends_with_the_thread():
    with tickline.virtual(0):
        thread = started(time.sleep, 100)
        thread.join(30)
        assert (thread.is_alive(), time.time()) == (True, 30)
        thread.join(1000)
        assert (thread.is_alive(), time.time()) == (False, 100)


def test_timers_fire_in_order_and_can_be_cancelled():
    fired = []
    with tickline.virtual(0):
        timers = [threading.Timer(t, lambda: fired.append(time.time())) for t in (30, 10, 20)]
        for timer in timers:
            timer.start()
        timers[2].cancel()
        time.sleep(60)
    assert fired == [10, 30]


def test_a_pool_works_in_parallel_on_virtual_time():
    def work(seconds):
        time.sleep(seconds)
        return time.time()

    with tickline.virtual(0), concurrent.futures.ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, [10, 20, 30], timeout=41)) == [10, 20, 40]


def test_time_waits_for_a_thread_that_computes():
    with tickline.virtual(0), concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert pool.submit(sum, range(5_000_000)).result(timeout=0.001) == 12_499_997_500_000
        assert time.time() == 0


def test_six_threads_released_by_one_event_run_in_one_order():
    def run():
        order, go = [], threading.Event()

        def work(index):
            go.wait()
            order.append(index)
            time.sleep(1)
            order.append(index)

        with tickline.virtual():
            threads = [started(work, index) for index in range(6)]
            go.set()
            for thread in threads:
                thread.join()
        return tuple(order)

    assert {run() for _ in range(200)} == {(0, 1, 2, 3, 4, 5) * 2}


def test_threads_that_never_rest_make_time_go_at_real_speed_and_say_so_once(capfd):
    def rally(inbox, outbox):
        while ball := inbox.get():
            outbox.put(ball)

    left, right = queue.SimpleQueue(), queue.SimpleQueue()
    with tickline.virtual(0, stall_limit=0.2) as clock:
        players = [started(rally, left, right), started(rally, right, left)]
        left.put("ball")
        for _ in range(3):
            time.sleep(0.01)
        assert clock.status().ran_at_real_speed
        for inbox, player in zip((left, right), players, strict=True):
            inbox.put(None)
            player.join()
    assert capfd.readouterr().err.count("time goes at real speed") == 1


def test_a_thread_cannot_starve_another_by_taking_a_lock_back():
    lock, done = threading.Lock(), []

    def hog():
        while not done:
            with lock:
                time.sleep(1)

    with tickline.virtual(0):
        thread = started(hog)
        assert (lock.acquire(timeout=5), time.time()) == (True, 1)
        done.append(1)
        lock.release()
        thread.join()


def test_a_signal_handler_runs_before_time_moves():
    handled = threading.Event()
    before = signal.signal(signal.SIGUSR1, lambda *_: handled.set())
    try:
        with tickline.virtual(0):
            threading.Timer(1, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1]).start()
            assert (handled.wait(60), time.time()) == (True, 1)
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_a_thread_that_spins_on_a_flag_does_not_keep_the_others_out():
    flag = []
    with tickline.virtual():
        go = threading.Event()
        thread = started(lambda: (go.wait(), flag.append(1)))
        go.set()
        while not flag:
            pass
        thread.join()


@pytest.mark.parametrize("call", ["recv", "accept", "read"])
def test_a_thread_blocked_on_a_descriptor_does_not_stop_time(call):
    with contextlib.ExitStack() as stack, tickline.virtual(0):
        near, far = map(stack.enter_context, socket.socketpair())
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        blocking = {
            "recv": lambda: near.recv(1),
            "accept": lambda: listener.accept()[0].close(),
            "read": lambda: os.read(near.fileno(), 1),
        }
        thread = started(blocking[call])
        time.sleep(3600)
        far.send(b"x")
        stack.enter_context(socket.create_connection(listener.getsockname()))
        thread.join(5)
        assert (thread.is_alive(), time.time()) == (False, 3600)


def test_a_thread_from_before_the_block_is_adopted_at_its_next_wait():
    go, woke = threading.Event(), []

    def work():
        go.wait()
        time.sleep(3600)
        woke.append(time.time())

    thread = started(work)
    time.sleep(0.05)
    with tickline.virtual(0):
        go.set()
        thread.join(7200)
        assert (woke, time.time()) == ([3600], 3600)


def test_an_idle_pool_from_before_the_block_causes_no_false_timeout():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with tickline.virtual(0):
            assert pool.submit(sum, range(3_000_000)).result(timeout=0.001) > 0
            assert time.time() == 0


def test_a_busy_thread_from_before_the_block_does_not_stall_it():
    stop = []

    def spin():
        while not stop:
            pass

    thread = started(spin)
    try:
        with tickline.virtual(0, skip=False, stall_limit=5) as clock:
            clock.advance("1h")
            assert time.time() == 3600
    finally:
        stop.append(1)
        thread.join()


def test_a_thread_that_is_off_the_clock_gets_real_time_to_be_joined():
    with tickline.virtual(0):
        with tickline.real_time():
            thread = started(time.sleep, 0.05)
        thread.join(60)
        assert not thread.is_alive()


def test_threads_that_outlive_the_block_go_on_in_real_time():
    go, items, lock = threading.Event(), queue.SimpleQueue(), held(threading.Lock())
    with tickline.virtual():
        waits = [go.wait, items.get, lock.acquire, lambda: time.sleep(100.05)]
        threads = [started(wait) for wait in waits]
        time.sleep(100)
        assert all(thread.is_alive() for thread in threads)
    go.set()
    items.put(0)
    lock.release()
    for thread in threads:
        thread.join(30)
    assert not any(thread.is_alive() for thread in threads)


def test_without_skipping_only_advance_moves_time():
    woke = []
    with tickline.virtual(0, skip=False) as clock:
        thread = started(lambda: (time.sleep(10), woke.append(time.time())))
        tickline.real.sleep(0.05)
        clock.advance(9)
        assert woke == []
        clock.advance(5)
        assert (woke, time.time()) == ([10], 14)
        thread.join()


def test_without_skipping_a_wait_that_nobody_ends_is_an_error():
    with tickline.virtual(0, skip=False, stall_limit=0.2) as clock:
        with pytest.raises(tickline.StalledError, match="advance"):
            time.sleep(5)
        clock.advance(1)
        assert time.time() == 1


def test_the_limit_names_who_waits():
    done = threading.Event()
    with tickline.virtual(0, limit="1m"):
        thread = started(done.wait, 3600, name="poller")
        with pytest.raises(tickline.LimitError) as error:
            thread.join()
        assert time.time() <= 60
        done.set()
    thread.join()
    assert "poller" in str(error.value)
    assert "test_the_limit_names_who_waits" in str(error.value)


def test_a_hold_keeps_time_still():
    def keep(clock, holding):
        with clock.hold():
            holding.set()
            tickline.real.sleep(0.1)
            seen.append(time.time())

    seen, holding = [], threading.Event()
    with tickline.virtual(0) as clock:
        thread = started(keep, clock, holding)
        holding.wait()
        time.sleep(5)
        thread.join()
    assert seen == [0]


@pytest.mark.parametrize(
    "wait",
    [
        lambda: time.sleep(5),
        lambda: threading.Event().wait(),
        lambda: queue.SimpleQueue().get(),
        lambda: select.select([], [], []),
    ],
    ids=["sleep", "lock", "queue", "select"],
)
def test_ctrl_c_interrupts_a_wait(wait):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # `make test &` ignores it.

    def interrupt():
        tickline.real.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    with tickline.virtual(0, skip=False) as clock:
        with pytest.raises(KeyboardInterrupt):
            thread = started(interrupt)
            wait()
        thread.join()
        clock.advance(10)
        assert time.time() == 10


def test_bad_timeouts_get_the_builtins_own_errors():
    with tickline.virtual():
        raises(ValueError, time.sleep, -1)
        raises(ValueError, time.sleep, float("nan"))
        raises(TypeError, time.sleep, "1s")
        raises(ValueError, threading.Lock().acquire, False, 1)
        raises(ValueError, threading.Lock().acquire, timeout=-2)
        raises(ValueError, queue.SimpleQueue().get, timeout=-1)
        raises(RuntimeError, threading.Lock().release)


def test_a_forked_child_goes_on_with_a_clock_of_its_own(run_python):
    result = run_python("""
        import os, threading, time, warnings, tickline
        warnings.simplefilter("ignore")

        def tick():
            while True:
                time.sleep(1)

        with tickline.virtual(0):
            threading.Thread(target=tick, daemon=True).start()
            for _ in range(20):
                time.sleep(1)
                forked_at_ns = time.time_ns()
                if (child := os.fork()) == 0:
                    sleeper = threading.Thread(target=time.sleep, args=(3600,))
                    sleeper.start()
                    sleeper.join()
                    os._exit(0 if time.time_ns() == forked_at_ns + 3600 * 10**9 else 1)
                assert os.waitpid(child, 0)[1] == 0
        print("done")
    """)
    assert (result.stdout, result.stderr) == ("done\n", "")


def test_daemon_threads_on_the_clock_let_the_interpreter_exit(run_python):
    result = run_python("""
        import asyncio, threading, time, tickline
        tickline.VirtualClock().install()

        async def beat():
            while True:
                await asyncio.sleep(0.001)

        def tick():
            while True:
                threading.Event().wait(0.001)

        for target in (tick, tick, lambda: asyncio.run(beat())):
            threading.Thread(target=target, daemon=True).start()
        time.sleep(0.1)
    """)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.skipif(sys.version_info < (3, 14), reason="subinterpreters are public from 3.14")
def test_another_interpreter_stays_on_real_time(run_python):
    result = run_python("""
        from concurrent import interpreters
        import tickline
        other = interpreters.create()
        with tickline.virtual(0):
            other.exec("import time; time.sleep(0.001); print(time.time() > 1e9)")
        other.close()
    """)
    assert result.stdout == "True\n"
