"""Replays 1,000 HTTP calls with tickline and with vcrpy, from opening the file to closing it."""

import json
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version

import httpx
import requests
import vcr

import tickline

CALLS = 1000
ROUNDS = 2


class Items(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = json.dumps({"id": int(self.path[1:]), "name": "x" * 200}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def seconds(block, new_client, url):
    with new_client() as client:
        start = tickline.real.perf_counter()
        with block:
            total = sum(client.get(f"{url}/{id}").json()["id"] for id in range(CALLS))
        took = tickline.real.perf_counter() - start
    assert total == sum(range(CALLS))
    return took


def compare(name, new_client, folder):
    def cassette(mode):
        # JSON loads faster than its default, YAML.
        return vcr.use_cassette(f"{folder}/{name}.json", serializer="json", record_mode=mode)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Items)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, path = f"http://127.0.0.1:{server.server_port}", f"{folder}/{name}.mcap"
    for block in (tickline.record(path), cassette("all")):
        seconds(block, new_client, url)
    server.shutdown()
    server.server_close()

    blocks = {
        "tickline": lambda: tickline.replay(path),
        "vcrpy": lambda: cassette("none"),
    }
    rounds = [
        [seconds(block(), new_client, url) for block in blocks.values()] for _ in range(ROUNDS)
    ]
    best = [min(times) for times in zip(*rounds, strict=True)]
    for label, took in zip(blocks, best, strict=True):
        print(f"{name:<9}{label:<12}{took * 1e3:8.0f} ms{took / best[0]:7.1f}x", flush=True)


print(f"{CALLS} calls, best of {ROUNDS}, against vcrpy {version('vcrpy')}")
with tempfile.TemporaryDirectory() as folder:
    compare("requests", requests.Session, folder)
    compare("httpx", httpx.Client, folder)
