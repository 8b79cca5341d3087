"""asyncio, anyio, trio and tornado inside `virtual()`."""

import asyncio
import contextvars
import gc
import re
import threading
import time
import weakref

import pytest

import tickline

DAY = 86_400


@pytest.mark.parametrize(
    ("seconds", "nanoseconds"), [(200 * DAY, 200 * DAY * 10**9), (100e-6, 100_000), (0.1, 10**8)]
)
def test_a_sleep_and_a_timeout_end_at_exactly_their_time(seconds, nanoseconds):
    async def main():
        await asyncio.sleep(seconds)
        assert time.time_ns() == nanoseconds
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(asyncio.Event().wait(), seconds)
        assert time.time_ns() == 2 * nanoseconds

    with tickline.virtual(0):
        asyncio.run(main())


def test_a_short_sleep_after_years_is_still_exact():
    async def main():
        await asyncio.sleep(3000 * DAY)
        await asyncio.sleep(100e-6)

    with tickline.virtual(0) as clock:
        asyncio.run(main())
    assert clock.now_ns() == 3000 * DAY * 10**9 + 100_000


def test_ties_fire_in_arming_order_even_when_armed_before_the_loop_runs():
    fired = []
    with tickline.virtual():
        loop = asyncio.new_event_loop()
        for index in range(40):
            loop.call_later(2 - index % 2, fired.append, index)
        loop.run_until_complete(asyncio.sleep(3))
        loop.close()
    assert fired == [*range(1, 40, 2), *range(0, 40, 2)]


def test_all_that_a_timer_makes_runnable_runs_before_the_next():
    log = []

    async def hop(name):
        await asyncio.sleep(1)
        for _ in range(200):
            await asyncio.sleep(0)
        log.append(name)

    async def main():
        first = asyncio.ensure_future(hop("first"))
        await asyncio.sleep(0)
        asyncio.get_running_loop().call_later(1, log.append, "second")
        await asyncio.sleep(2)
        await first

    with tickline.virtual():
        asyncio.run(main())
    assert log == ["first", "second"]


def test_a_handle_behaves_as_asyncios():
    variable = contextvars.ContextVar("variable")
    seen, errors = [], []

    async def main():
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(lambda _, context: errors.append(context["exception"]))
        variable.set("armed")
        loop.call_later(1, lambda: seen.append(variable.get()))
        variable.set("later")
        loop.call_later(1, lambda: 1 / 0)
        handle = loop.call_at(loop.time() + 1, seen.append, "cancelled")
        assert isinstance(handle, asyncio.TimerHandle)
        assert handle.when() == loop.time() + 1
        assert "append" in repr(handle)
        handle.cancel()
        assert handle.cancelled()
        await asyncio.sleep(2)

    for debug in (False, True):
        with tickline.virtual():
            asyncio.run(main(), debug=debug)
    assert seen == ["armed"] * 2
    assert [type(error) for error in errors] == [ZeroDivisionError] * 2


def test_a_sleep_without_end_arms_nothing():
    async def main():
        forever = asyncio.ensure_future(asyncio.sleep(float("inf")))
        await asyncio.sleep(5)
        assert not forever.done()
        forever.cancel()

    with tickline.virtual(0):
        asyncio.run(main())
        assert time.time() == 5


def test_a_loops_timer_fires_late_while_its_thread_sleeps():
    fired = []

    async def main():
        asyncio.get_running_loop().call_later(0.5, lambda: fired.append(time.time()))
        time.sleep(1)
        await asyncio.sleep(0.25)

    with tickline.virtual(0):
        asyncio.run(main())
    assert fired == [1]


def test_real_sockets_and_executors_still_work():
    async def serve(reader, writer):
        line = await reader.readline()
        await asyncio.get_running_loop().run_in_executor(None, time.sleep, 30)
        writer.write(line.upper())
        writer.close()

    async def main():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            port = server.sockets[0].getsockname()[1]
            reader, writer = await asyncio.open_connection("localhost", port)
            writer.write(b"ping\n")
            reply = await asyncio.wait_for(reader.readline(), 31)
            writer.close()
        return reply, time.time()

    with tickline.virtual(0):
        assert asyncio.run(main()) == (b"PING\n", 30)


def test_it_decorates_a_coroutine_whose_loop_is_already_running():
    @tickline.virtual(0)
    async def inner():
        await asyncio.sleep(100e-6)
        await asyncio.sleep(200 * DAY)
        return time.time_ns()

    async def main():
        result = await inner()
        await asyncio.sleep(0.001)
        return result

    assert asyncio.run(main()) == 200 * DAY * 10**9 + 100_000


def test_a_loop_that_outlives_the_block_keeps_its_timers():
    with tickline.virtual():
        loop = asyncio.new_event_loop()
        task = loop.create_task(asyncio.sleep(100.05, "woke"))
        loop.run_until_complete(asyncio.sleep(100))
    assert not {"call_later", "_run_once"} & vars(loop).keys()
    assert loop.run_until_complete(asyncio.wait_for(task, 30)) == "woke"
    loop.close()


def test_a_loop_in_another_thread_joins_the_clock_and_leaves_it():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def sleep(seconds):
        return asyncio.run_coroutine_threadsafe(asyncio.sleep(seconds, "woke"), loop)

    sleep(0).result()
    with tickline.virtual(0):
        assert (sleep(3600).result(3601), time.time()) == ("woke", 3600)
        pending = sleep(10.05)
        time.sleep(10)
    assert pending.result(30) == "woke"
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


def test_a_closed_loop_is_freed_and_takes_its_timers_with_it():
    async def main():
        asyncio.get_running_loop().call_later(10, print)
        return weakref.ref(asyncio.get_running_loop())

    with tickline.virtual() as clock:
        loop = asyncio.run(main())
        gc.collect()
        assert (loop(), clock.next_deadline_ns()) == (None, None)


def test_without_skipping_a_coroutine_advances_its_own_loop():
    woke = []

    async def sleeper(seconds):
        await asyncio.sleep(seconds)
        woke.append(time.time())

    async def main(clock):
        tasks = [asyncio.ensure_future(sleeper(seconds)) for seconds in (20, 10, 90)]
        await clock.advance_async("1m")
        assert (woke, time.time()) == ([10, 20], 60)
        await clock.advance_until_async(tasks[2], within="1h")
        assert time.time() == 90

    with tickline.virtual(0, skip=False) as clock:
        asyncio.run(main(clock))


def test_the_limit_names_the_waiting_task():
    async def stuck():
        await asyncio.sleep(3600)

    async def main():
        await asyncio.create_task(stuck(), name="refresher")

    with (
        tickline.virtual(limit="1m"),
        pytest.raises(tickline.LimitError, match=r"refresher.* in stuck"),
    ):
        asyncio.run(main())


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_anyio(backend):
    import anyio

    async def main():
        with anyio.move_on_after(0.1) as scope:
            await anyio.sleep_forever()
        await anyio.to_thread.run_sync(time.sleep, 50)
        await anyio.sleep(3600)
        return scope.cancelled_caught

    with tickline.virtual(0):
        assert anyio.run(main, backend=backend)
        assert time.time() == pytest.approx(3650.1, abs=1e-5)


def test_trio_with_real_sockets():
    import trio

    async def answer(sock):
        await trio.sleep(200 * DAY)
        await sock.send(b"late")

    async def main():
        near, far = trio.socket.socketpair()
        with near, far:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(answer, far)
                with trio.fail_after(201 * DAY):
                    return await near.recv(4)

    with tickline.virtual(0):
        assert trio.run(main) == b"late"
        assert time.time() == pytest.approx(200 * DAY, abs=1e-3)


def test_a_deadlock_is_found_on_loops_that_are_not_ticklines():
    import anyio

    class OwnScheduling(asyncio.SelectorEventLoop):
        def _run_once(self):
            super()._run_once()

    async def beat():
        while True:
            await anyio.sleep(1)

    async def stuck():
        async with anyio.create_task_group() as group:
            group.start_soon(beat)
            await anyio.Event().wait()

    for backend, options in [("asyncio", {"loop_factory": OwnScheduling}), ("trio", {})]:
        with tickline.virtual(stall_limit=0.2), pytest.raises(Exception) as raised:
            # Far enough that a float of loop time has lost asyncio's resolution.
            time.sleep(400 * DAY)
            anyio.run(stuck, backend=backend, backend_options=options)
        # Under trio, it comes through the task group.
        [error] = getattr(raised.value, "exceptions", [raised.value])
        assert isinstance(error, tickline.StalledError)
        assert re.search(r"task .*waits at test_event_loops.py:\d+ in stuck", str(error))


def test_tornado():
    from tornado import gen, httpclient, httpserver, netutil, web

    class Slow(web.RequestHandler):
        async def get(self):
            await gen.sleep(60)
            self.write("done")

    async def main():
        sockets = netutil.bind_sockets(0, "127.0.0.1")
        server = httpserver.HTTPServer(web.Application([("/", Slow)]))
        server.add_sockets(sockets)
        url = f"http://127.0.0.1:{sockets[0].getsockname()[1]}/"
        client = httpclient.AsyncHTTPClient()
        assert (await client.fetch(url, request_timeout=61)).body == b"done"
        with pytest.raises(httpclient.HTTPClientError, match="Timeout"):
            await client.fetch(url, request_timeout=5)
        assert time.time() == pytest.approx(65, abs=1e-5)
        await gen.sleep(60)
        server.stop()
        await server.close_all_connections()

    with tickline.virtual(0):
        asyncio.run(main())


def test_a_loop_with_a_clock_of_its_own_is_refused_by_name():
    import uvloop

    loop = uvloop.new_event_loop()
    future = loop.create_future()
    loop.call_soon(future.set_result, None)
    with tickline.virtual(), pytest.raises(tickline.UnsupportedError, match="uvloop"):
        loop.run_until_complete(future)


def test_a_program_that_gevent_has_patched_is_refused(run_python):
    result = run_python("""
        import tickline
        from gevent import monkey
        with tickline.virtual():
            print("unpatched")
        monkey.patch_time()
        tickline.virtual().__enter__()
    """)
    assert result.stdout == "unpatched\n"
    assert "UnsupportedError: a program that gevent has patched" in result.stderr
