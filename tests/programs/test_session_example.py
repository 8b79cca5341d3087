"""The README's example: Jest, an unmodified Python service and Redis."""

import os
import sys
from pathlib import Path

import pytest
from command import PATIENCE_SECONDS, ROOT
from installed import need

TOOLS = Path(sys.prefix)


# The example asserts every answer in full, dates included, so runs that pass have one log.
@pytest.mark.parametrize("run", range(int(os.environ.get("SESSION_RUNS", "3"))))
def test_jest_expires_a_session_in_redis(tickline, run):
    need("redis-server")
    tickline.env["PATH"] = f"{TOOLS}/bin:{tickline.env['PATH']}"
    tickline.options["cwd"] = ROOT / "examples/session"
    jest = tickline.start(need("node"), str(TOOLS / "node_modules/.bin/jest"))
    report = jest.communicate(timeout=PATIENCE_SECONDS)[1]
    assert jest.returncode == 0, report
    assert "2 passed, 2 total" in report
