"""Real programs that tests use. `.ci/run` installs them all; elsewhere their tests are skipped."""

import glob
import os
import shutil
import subprocess

import pytest


def need(program: str) -> str:
    """The path of a program, or of a file that matches a pattern."""
    found = max(glob.glob(program), default=None) if "/" in program else shutil.which(program)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found


def unshare(*flags: str) -> list[str]:
    """The start of a command line that has its own mounts, and the namespaces in `flags`."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    launcher = [need("unshare"), *as_root, "--mount", "--fork", "--kill-child", *flags]
    if subprocess.run([*launcher, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot make namespaces")
    return launcher
