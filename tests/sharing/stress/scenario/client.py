"""See ../README.md."""

import asyncio
import os
import sys
import time
from pathlib import Path

import tickline

HOST = os.environ["TICKLINE_HOST"]


async def main():
    while True:
        await asyncio.sleep(1)
        port = int(Path(sys.argv[1]).read_text())
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(HOST.encode())
        try:
            await asyncio.wait_for(reader.read(1), 2)
            outcome = "answer"
        except asyncio.TimeoutError:
            outcome = "timeout"
        writer.close()
        os.write(1, f"{time.time_ns() // 10**6} {HOST} {outcome}\n".encode())


tickline.attach().install()
asyncio.run(main())
