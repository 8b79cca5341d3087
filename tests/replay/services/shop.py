"""A service that asks a quote server and PostgreSQL at once.

serve FOLDER   prints its port, and records each request
replay FILE    prints the body of the response
"""

import asyncio
import datetime
import json
import os
import random
import sys
import time
import uuid

import httpx
import psycopg
import tornado.httpserver
import tornado.netutil
import tornado.web

import tickline

quotes = httpx.AsyncClient(base_url=os.environ["QUOTES_URL"])


def query(sql, *params):
    with tickline.wrap_dbapi(lambda: psycopg.connect(os.environ["DATABASE_URL"])) as connection:
        return connection.execute(sql, params).fetchall()


@tickline.effect("request body")
def body_of(read):
    return json.loads(read())


async def order(read):
    item, id, started = body_of(read)["item"], uuid.uuid4(), time.monotonic()

    async def quote(n):
        return (await quotes.get(f"/quote?{n}")).json()

    sql = "select price, added, lasts, picture, pg_sleep(random() / 50) from items where name = %s"
    work = [
        *map(quote, [1, 2, 3]),
        asyncio.to_thread(query, sql, item),
        asyncio.to_thread(query, "insert into orders values (%s, %s) returning id", id, item),
        asyncio.sleep(random.random() / 50, "timer"),
    ]
    arrivals = [await next_done for next_done in asyncio.as_completed(work)]
    answer = {"id": id, "at": datetime.datetime.now(), "took": time.monotonic() - started}
    return json.dumps({**answer, "arrivals": arrivals}, default=str)


class Orders(tornado.web.RequestHandler):
    async def post(self):
        file = f"{path}/{uuid.uuid4()}.mcap"
        with tickline.record(file):
            body = await order(lambda: self.request.body)
        print(file, flush=True)
        self.write(body)


async def serve():
    sockets = tornado.netutil.bind_sockets(0, "127.0.0.1")
    server = tornado.httpserver.HTTPServer(tornado.web.Application([("/orders", Orders)]))
    server.add_sockets(sockets)
    print(sockets[0].getsockname()[1], flush=True)
    await asyncio.Event().wait()


async def replay():
    with tickline.replay(path):
        sys.stdout.write(await order(lambda: None))


mode, path = sys.argv[1:]
asyncio.run({"serve": serve, "replay": replay}[mode]())
