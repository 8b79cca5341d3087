"""maturin's build backend, which first builds the preload library into the package."""

import shutil
import subprocess
import sys

import maturin
from maturin import *  # noqa: F403


def _add_preload():
    if sys.platform == "linux":
        manifest = "--manifest-path=bindings/preload/Cargo.toml"
        target = "--target-dir=target/preload"
        subprocess.run(["cargo", "build", "--release", manifest, target], check=True)
        shutil.copy("target/preload/release/libtickline_preload.so", "bindings/python/tickline")


def build_wheel(*args, **kwargs):
    _add_preload()
    return maturin.build_wheel(*args, **kwargs)


def build_editable(*args, **kwargs):
    _add_preload()
    return maturin.build_editable(*args, **kwargs)
