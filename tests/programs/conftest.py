"""Runs real programs under the `tickline` command."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import pytest
from command import ROOT, SOURCES, Command, Timeline


@pytest.fixture(scope="session")
def stage() -> Iterator[Path]:
    """Holds the command and the preload where a user without privileges can run them."""
    with tempfile.TemporaryDirectory(prefix="tickline-programs-") as folder:
        Path(folder).chmod(0o755)
        for name in ["tickline", "libtickline_preload.so"]:
            shutil.copy(ROOT / "target/release" / name, folder)
        yield Path(folder)


@pytest.fixture(scope="session")
def build(stage: Path) -> Callable[..., str]:
    """Compiles a C or C++ file from `sources`, once, and gives the program's path."""

    @cache
    def compile_once(source: str, *flags: str) -> str:
        compiler = ["c++", "-std=c++17"] if source.endswith(".cpp") else ["cc", "-Wno-nonnull"]
        program = str(Path(tempfile.mkdtemp(dir=stage)) / source.replace(".", "-"))
        Path(program).parent.chmod(0o755)
        checks = ["-O2", "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2", "-Wall", "-Wextra"]
        subprocess.run([*compiler, *checks, SOURCES / source, *flags, "-o", program], check=True)
        return program

    return compile_once


@pytest.fixture
def tickline(stage: Path) -> Iterator[Command]:
    with Command(stage) as command:
        yield command


@pytest.fixture
def unprivileged(stage: Path) -> Iterator[Command]:
    """For a program that sets the date, so that no bug can change the machine's."""
    with Command(stage, user=65534 if os.geteuid() == 0 else None) as command:
        yield command


@pytest.fixture
def timeline(tickline: Command) -> Timeline:
    return tickline.create()


@pytest.fixture
def live(tickline: Command) -> Timeline:
    return tickline.create("--live")
