"""The same program as portable.cjs: `record FILE URL`, `replay FILE URL` or `show FILE`."""

import datetime
import json
import random
import sys

import httpx

import tickline

mode, path, *url = sys.argv[1:]
transport = httpx.HTTPTransport()


@tickline.effect("look up")
def look_up(id, options):
    if id < 0:
        raise LookupError("no such id")
    at = datetime.datetime.fromtimestamp(1e9, datetime.timezone.utc)
    return {
        "id": id,
        "options": options,
        "luck": random.random(),
        "picture": b"\0\xff",
        "at": at,
        "big": 2**130,
    }


def program():
    found = look_up(7, {"deep": [True, None, 0.5]})
    try:
        failure = look_up(-1, None)
    except Exception as error:
        failure = str(error)
    # A client would read the clock around the call, which `fetch` does not.
    response = transport.handle_request(httpx.Request("GET", f"{url[0]}/quote"))
    rate = json.loads(response.read())["rate"]
    return [
        found["luck"],
        found["picture"].hex(),
        found["at"].timestamp() * 1000,
        str(found["big"]),
        failure,
        rate,
    ]


if mode == "show":
    print(json.dumps([[event["type"], event["name"]] for event in tickline.recorded_events(path)]))
else:
    with getattr(tickline, mode)(path):
        print(json.dumps(program()))
