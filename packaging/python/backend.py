"""maturin's build backend, which first builds the command and the preload into the package."""

import contextlib
import shutil
import subprocess
import sys
from pathlib import Path

import maturin
from maturin import *  # noqa: F403

# maturin adds a folder of this name to the wheel, and pip puts its `scripts` on the PATH.
_DATA = Path("tickline._native.data")


def _cargo(*arguments):
    if not shutil.which("cargo"):
        sys.exit(
            "error: building tickline from source needs Rust, and cargo is not on the PATH\n"
            "help: install the wheel for this platform, or install Rust from https://rustup.rs"
        )
    subprocess.run(["cargo", *arguments], check=True)


@contextlib.contextmanager
def _command_and_preload():
    try:
        _cargo("install", "--path=bindings/cli", f"--root={_DATA}", "--locked", "--no-track", "-f")
        (_DATA / "bin").rename(_DATA / "scripts")
        if sys.platform == "linux":
            manifest = "--manifest-path=bindings/preload/Cargo.toml"
            _cargo("build", "--release", manifest, "--target-dir=target/preload")
            # A new file, since running programs may have the old one mapped.
            library = Path("bindings/python/tickline/libtickline_preload.so")
            library.unlink(missing_ok=True)
            shutil.copy(Path("target/preload/release", library.name), library)
        yield
    finally:
        shutil.rmtree(_DATA, ignore_errors=True)


build_wheel = _command_and_preload()(maturin.build_wheel)
build_editable = _command_and_preload()(maturin.build_editable)
