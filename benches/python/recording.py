"""What recording and replaying cost for each event, beside the same call with neither."""

import random
import tempfile
import time

from measuring import best, per_call_ns, report

import tickline

CALLS = 20_000


@tickline.effect("price")
def price(symbol, size):
    return {"symbol": symbol, "price": size * 1.5}


def run():
    calls = {
        "time.time()": time.time,
        "random()": random.random,
        "an effect": lambda: price("ACME", 3),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, function in calls.items():

            def plain(function=function):
                return per_call_ns("f()", CALLS, f=function)

            def inside(block, plain=plain):
                with block(f"{folder}/run.mcap"):
                    return plain()

            contenders = [lambda: inside(tickline.record), lambda: inside(tickline.replay), plain]
            recorded, replayed, bare = best(contenders, rounds=5)
            report(f"{name}, recorded", recorded, "not recorded", bare, "ns")
            report(f"{name}, replayed", replayed, "not recorded", bare, "ns")
