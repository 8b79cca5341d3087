"""Empty projects, with tickline installed in each ecosystem's own way."""

import json
import os
import shutil
import sys
from pathlib import Path

from shell import ROOT, run

PROGRAMS = ROOT / "tests/sharing/programs"

# One unoptimized build of the dependencies serves every install from source.
FROM_SOURCE = {
    "CARGO_TARGET_DIR": ROOT / "target/installs",
    "CARGO_PROFILE_RELEASE_OPT_LEVEL": "0",
}
FOLDERS = os.environ["PATH"].split(":")
WITHOUT_RUST = {"PATH": ":".join(name for name in FOLDERS if not Path(name, "cargo").exists())}


def packed(pattern):
    [package] = (ROOT / "dist").glob(pattern)
    return package


def commit(folder):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Copy"]:
        run("git", *author, *step, cwd=folder)


def pip_install(folder, package, env):
    """Makes a virtual environment. It has no pip of its own, which would take seconds to set up."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", package, env=env)
    return folder


def npm_install(folder, *arguments, env):
    (folder / "package.json").write_text("{}\n")
    run("npm", "install", "--no-audit", "--no-fund", *arguments, cwd=folder, env=env)
    return folder


class CargoProject:
    """A package that depends on tickline, with a program for each source that it is given."""

    def __init__(self, folder, source, patches=""):
        self.folder = folder
        (folder / "src/bin").mkdir(parents=True)
        (folder / "Cargo.toml").write_text(
            '[package]\nname = "user"\nedition = "2024"\n'
            f"[dependencies]\ntickline = {source}\n"
            'tokio = { version = "1", features = ["full"] }\n'
            f"[workspace]\n{patches}"
        )
        # The versions that have been built already.
        shutil.copy(ROOT / "Cargo.lock", folder)

    def build(self, name, code, *, is_test=False):
        (self.folder / f"src/bin/{name}.rs").write_text(code)
        command = ["test", "--no-run"] if is_test else ["build"]
        flags = ["--release", "--quiet", "--message-format=json-render-diagnostics", "--bin", name]
        output = run("cargo", *command, *flags, cwd=self.folder, env=FROM_SOURCE)
        messages = [json.loads(line) for line in output.splitlines() if line.startswith('{"')]
        [built] = [message["executable"] for message in messages if message.get("executable")]
        # Away from any preload that a build may have left beside it.
        return shutil.copy(built, self.folder / name)
