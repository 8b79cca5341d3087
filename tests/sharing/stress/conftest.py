import os

import pytest
from cast import Cast


@pytest.fixture
def cast(tmp_path):
    cast = Cast(tmp_path)
    yield cast
    cast.end()


@pytest.fixture
def load(cast):
    """Keeps every core busy."""
    for _ in os.sched_getaffinity(0):
        cast.start("sh", "-c", "while :; do :; done")
