"""time.time() in a docstring,
and time.sleep(1) "on its second line"."""

import asyncio, time
import datetime as dates
from datetime import (
    date,
    datetime as moment,
)
from threading import Thread

from .fakes import trio


def reads(clock, record):
    # time.time() in a comment, and a café
    time.time()  # REAL
    dates.datetime.now(dates.UTC)  # REAL
    moment.utcnow()  # REAL
    date.today()  # REAL
    Thread(target=time.monotonic)  # REAL
    print(f"{{time.time()}} {record['time.time()']:#>{3}} \N{EM DASH} time.time()")
    print(f"at {time.time():.1f}")  # REAL
    print(r"\" time.time()", b'time.time()', '''time.time()''')
    clock.time.time(), record.date.today(), moment.fromtimestamp(0), trio.sleep(1)


async def waits(clock, limit=2 * time.time()):  # REAL
    await asyncio.sleep(1)  # REAL
    await clock.sleep_async(1)
