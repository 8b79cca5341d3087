"""Holds a lease from the engine whose port it is given, and logs on standard error."""

import asyncio
import signal
import sys
from datetime import datetime, timezone

import tickline

# From here on, `datetime` and `asyncio` follow the timeline. With none, this changes nothing.
clock = tickline.attach().install()

TIMEOUT_S = 5


def log(message: str) -> None:
    sys.stderr.write(f"{datetime.now(timezone.utc):%Y-%m-%d %H:%M:%S} service  {message}\n")


async def ask_once(port: int, request: str) -> str:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        writer.write(f"{request}\n".encode())
        return (await reader.readline()).decode().strip()
    finally:
        writer.close()


async def ask(port: int, request: str) -> str:
    backoff_s = 4
    while True:
        try:
            return await asyncio.wait_for(ask_once(port, request), TIMEOUT_S)
        except asyncio.TimeoutError:
            log(f"'{request}' timed out, retrying in {backoff_s}s")
            await asyncio.sleep(backoff_s)
            backoff_s *= 2


async def main(port: int) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    renewals = 0

    async def hold_lease() -> None:
        nonlocal renewals
        heartbeat = clock.interval("30s")
        while True:
            lease = await ask(port, "acquire")
            log(f"holding lease {lease}")
            await heartbeat.tick_async()
            while await ask(port, f"renew {lease}") == lease:
                renewals += 1
                await heartbeat.tick_async()
            log(f"lost lease {lease}")

    holder = asyncio.create_task(hold_lease())
    holder.add_done_callback(lambda _: stop.set())
    await stop.wait()
    if holder.done():
        holder.result()
    log(f"stopping after {renewals} renewals")


asyncio.run(main(int(sys.argv[1])))
