"""Time, randomness, and the order of what happens on an event loop and in threads."""

import asyncio
import concurrent.futures
import contextlib
import datetime
import logging
import os
import queue
import random
import secrets
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from os import urandom
from time import monotonic

import anyio.to_thread
import pytest
import uvloop

import tickline

GENERATOR = random.Random()


@tickline.effect("jitter")
async def jitter(value):
    await asyncio.sleep(random.random() / 100)
    return value


@tickline.effect("blocking jitter")
def blocking_jitter(value):
    time.sleep(random.random() / 100)
    return value


@pytest.fixture(params=[asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def run(request):
    return request.param


def test_reads_of_the_clocks_come_back_exactly(round_trip):
    before = time.time()
    reads = round_trip(
        lambda: [
            time.time(),
            time.time_ns(),
            monotonic(),
            time.perf_counter_ns(),
            time.gmtime(),
            time.clock_gettime(time.CLOCK_MONOTONIC),
            datetime.datetime.now(),
            datetime.date.today(),
        ]
    )
    assert before <= reads[0] <= time.time()


def test_random_draws_come_back_exactly(round_trip):
    round_trip(
        lambda: [
            random.random(),
            random.randint(0, 10**50),
            random.sample(range(99), 9),
            random.gauss(0, 1),
            GENERATOR.random(),
            random.Random().random(),
            uuid.uuid4(),
            os.urandom(5),
            urandom(5),
            secrets.token_hex(),
        ]
    )


def test_a_replay_does_not_wait(path):
    def program():
        time.sleep(3600)
        asyncio.run(asyncio.sleep(86400))
        return time.time()

    with tickline.virtual("2030-01-01T00:00:00Z"), tickline.record(path):
        assert program() == 1893456000 + 90000
    with tickline.replay(path):
        assert program() == 1893456000 + 90000


def test_a_threads_timeouts_end_as_they_did_and_are_not_waited_for(path):
    def program():
        items, event, fired = queue.Queue(), threading.Event(), []
        timer = threading.Timer(3600, lambda: (fired.append(time.time()), items.put(1)))
        timer.start()
        with pytest.raises(queue.Empty):
            items.get(timeout=600)
        with pytest.raises(concurrent.futures.TimeoutError):
            concurrent.futures.Future().result(600)
        outcomes = [event.wait(600), items.get(True, 7200), threading.Semaphore().acquire(True, 9)]
        timer.join()
        return outcomes, fired

    with tickline.virtual(0), tickline.record(path):
        assert program() == ([False, 1, True], [3600])
    with tickline.replay(path):
        assert program() == ([False, 1, True], [3600])


def test_a_processs_first_temporary_file_is_like_any_other(round_trip, monkeypatch):
    def program():
        with tempfile.NamedTemporaryFile() as file:
            return file.name

    monkeypatch.setattr(tempfile, "tempdir", None)
    round_trip(program)


def test_the_level_of_logging_does_not_matter(path, caplog):
    with tickline.record(path):
        logging.info("unheard")
    with caplog.at_level(logging.INFO), tickline.replay(path):
        logging.info("heard")
    assert caplog.messages == ["heard"]


def test_completions_and_timers_keep_their_order(round_trip, run):
    async def main():
        seen = []

        async def worker(id):
            for _ in range(3):
                seen.append(await jitter(id))
                await asyncio.sleep(0)
                seen.append(random.random())
                await asyncio.sleep(random.random() / 500)

        await asyncio.gather(*map(worker, range(10)))
        seen += [await next_done for next_done in asyncio.as_completed(map(jitter, range(10)))]
        tasks = [asyncio.create_task(jitter(id)) for id in range(10)]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return seen + [task.result() for task in done]

    assert len(round_trip(lambda: run(main()))) > 70


def test_timeouts_strike_the_same_calls(round_trip, run):
    async def attempt(id):
        try:
            return await asyncio.wait_for(jitter(id), 0.005)
        except asyncio.TimeoutError:
            return time.monotonic()

    async def main():
        return await asyncio.gather(*map(attempt, range(40)))

    round_trip(lambda: run(main()))


def test_cancellations_end_the_same_tasks(round_trip):
    async def main():
        seen = []

        async def worker(id):
            try:
                seen.append(await jitter(id))
            finally:
                seen.append(time.time())

        with anyio.move_on_after(0.005):
            await worker("scoped")
        tasks = [asyncio.create_task(worker(id)) for id in range(10)]
        _, pending = await asyncio.wait(tasks, timeout=0.005)
        for task in pending:
            task.cancel()
        return seen

    round_trip(lambda: asyncio.run(main()))


def test_a_task_that_spins_does_not_starve_the_others(round_trip):
    async def main():
        task = asyncio.create_task(jitter(1))
        while not task.done():
            await asyncio.sleep(0)
        return task.result()

    assert round_trip(lambda: asyncio.run(main())) == 1


def test_concurrent_blocks_on_one_loop_stay_apart(tmp_path, run):
    async def request(block, id):
        with block(tmp_path / f"{id}.mcap"):
            return await asyncio.gather(jitter(id), asyncio.sleep(id / 1000, uuid.uuid4()))

    async def serve(block):
        return await asyncio.gather(*(request(block, id) for id in range(20)))

    assert run(serve(tickline.record)) == run(serve(tickline.replay))


def test_threads_keep_their_order(round_trip):
    def work(id):
        return blocking_jitter(id), random.random(), time.time()

    async def main():
        order = []

        async def hand_over(id):
            to_thread = anyio.to_thread.run_sync if id % 2 else asyncio.to_thread
            order.append(await to_thread(work, id))

        await asyncio.gather(*map(hand_over, range(12)), jitter(0))
        return order

    def program():
        with ThreadPoolExecutor(3) as pool:
            results = list(pool.map(work, range(9)))
        thread = threading.Thread(target=lambda: results.append(work(9)))
        thread.start()
        drawn = random.random()
        thread.join()
        return results, drawn, asyncio.run(main())

    round_trip(program)


@pytest.mark.parametrize("is_inside", [False, True])
def test_a_divergence_ends_a_program_that_catches_it_and_waits(path, is_inside):
    async def strays():
        timer = asyncio.create_task(asyncio.sleep(1e6))
        with contextlib.suppress(Exception):
            await jitter(2)
        await asyncio.gather(asyncio.Event().wait(), timer, return_exceptions=True)

    async def inside():
        with tickline.replay(path):
            await strays()

    with tickline.record(path):
        asyncio.run(jitter(1))
    with pytest.raises(tickline.DivergedError, match="expected 1, came 2"):
        if is_inside:
            asyncio.run(inside())
        with tickline.replay(path):
            asyncio.run(strays())


def test_a_call_that_never_ended_fails_at_the_stall_limit(path):
    async def main(block, waits):
        with block:
            task = asyncio.create_task(jitter(1))
            await asyncio.sleep(0)
            if waits:
                await task

    asyncio.run(main(tickline.record(path), False))
    with pytest.raises(tickline.DivergedError, match="has not acted"):
        asyncio.run(main(tickline.replay(path, stall_limit=0.05), True))


def test_a_timer_that_outlives_a_replay_still_fires(path):
    async def main(block):
        with block(path):
            task = asyncio.create_task(asyncio.sleep(0.05, "fired"))
            await asyncio.sleep(0)
        return await task

    assert asyncio.run(main(tickline.record)) == asyncio.run(main(tickline.replay)) == "fired"


def test_asyncio_is_put_back(round_trip):
    def patched():
        return (
            dict(vars(asyncio.BaseEventLoop)),
            hasattr(asyncio.tasks, "set"),
            threading.Thread.start,
        )

    before = patched()
    round_trip(time.time)
    assert patched() == before


def test_importing_tickline_loads_none_of_this():
    program = "import sys, tickline; print([m for m in sys.modules if '_recording' in m])"
    assert subprocess.check_output([sys.executable, "-c", program]) == b"[]\n"
