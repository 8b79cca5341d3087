"""Real programs that tests use. `.ci/run` installs them all; elsewhere their tests are skipped."""

import glob
import os
import shutil

import pytest


def need(program: str) -> str:
    """The path of a program, or of a file that matches a pattern."""
    found = max(glob.glob(program), default=None) if "/" in program else shutil.which(program)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found
