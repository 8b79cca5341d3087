"""Finds each language's version of a test program. `make test-across` builds them."""

import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(params=["rust", "c", "python", "node"])
def language(request):
    return request.param


@pytest.fixture(scope="session")
def program():
    """The command for the program whose source is `stem` with its language's ending."""

    def command(language, stem):
        return {
            "rust": [str(ROOT / "target" / "debug" / stem.name)],
            "c": [str(ROOT / "build" / stem.relative_to(ROOT))],
            "python": [sys.executable, f"{stem}.py"],
            "node": ["node", f"{stem}.mjs"],
        }[language]

    return command
