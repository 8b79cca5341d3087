"""Whole programs in both languages, each replayed in a new process with its servers stopped."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

SERVICES = Path(__file__).parent / "services"
REQUESTS = 4


def command(language, name, *arguments):
    if language == "python":
        return [sys.executable, SERVICES / f"{name}.py", *arguments]
    return ["node", SERVICES / f"{name}.cjs", *arguments]


@pytest.mark.parametrize("language", ["python", "node"])
def test_a_service_replays_byte_for_byte(language, upstream, postgres, tmp_path):
    env = {**os.environ, "QUOTES_URL": upstream.url, "DATABASE_URL": postgres.url}
    serve = command(language, "shop", "serve", tmp_path)
    with subprocess.Popen(serve, env=env, stdout=subprocess.PIPE, text=True) as service:
        try:
            url = f"http://127.0.0.1:{int(service.stdout.readline())}/orders"
            with ThreadPoolExecutor(REQUESTS) as pool:
                sent = [
                    pool.submit(httpx.post, url, json={"item": "anvil"}, timeout=60)
                    for _ in range(REQUESTS)
                ]
            served = {one.result().raise_for_status().content for one in sent}
            files = [service.stdout.readline().strip() for _ in sent]
        finally:
            service.kill()
    upstream.stop()
    postgres.stop()

    replayed = {
        subprocess.check_output(command(language, "shop", "replay", file), env=env)
        for file in files
    }
    assert replayed == served
    assert len(served) == REQUESTS
    for body in served:
        assert (body.count(b'"rate"'), b'"12.50"' in body, b'"timer"' in body) == (3, True, True)
        assert language == "python" or (
            b'"42P01"' in body and b"[[1,2]]" in body and b'"P0Y0M3D' in body
        )


@pytest.mark.parametrize(("maker", "reader"), [("python", "node"), ("node", "python")])
def test_each_language_reads_and_replays_the_others_recording(maker, reader, upstream, path):
    def run(language, *arguments):
        return json.loads(subprocess.check_output(command(language, "portable", *arguments)))

    recorded = run(maker, "record", path, upstream.url)
    upstream.stop()
    assert recorded[1:5] == ["00ff", 1e12, str(2**130), "no such id"]
    assert run(reader, "replay", path, upstream.url) == recorded
    names = ["look up", "look up", f"GET {upstream.url}/quote"]
    events = [[type, name] for name in names for type in ("call", "complete")]
    assert run(reader, "show", path)[:6] == events


def test_replay_engine_answers_a_query_without_its_secret(postgres, path):
    printed = subprocess.check_output(command("node", "query", path, postgres.url))
    assert json.loads(printed) == [
        [{"name": "anvil", "api_key": "k3y-value"}],
        [{"name": "anvil", "api_key": "__redacted__"}],
        "TICKLINE_DIVERGED",
        ["anvil"],
    ]
