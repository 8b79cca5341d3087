"""Builds every package for this platform into dist/. It needs cargo, npm, pip and a POSIX sh."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
VERSION = re.search(r'(?m)^version = "(.*)"', (ROOT / "Cargo.toml").read_text())[1]
CRATES = ["tickline-model", "tickline-preload-image", "tickline", "tickline-cli"]


def run(program, *arguments, cwd=ROOT):
    # By its full name, since on Windows npm is `npm.cmd`.
    command = [shutil.which(program) or program, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, check=True, text=True, stdout=subprocess.PIPE).stdout


def python_packages(_):
    run(sys.executable, "-m", "build", "--sdist", "--wheel", "--outdir", DIST)


def npm_tarball(stage):
    """The package as it is built, marked with its platform and with nothing left to build."""
    if not (ROOT / "node_modules").exists():
        run("npm", "ci", "--ignore-scripts")
    run("npm", "run", "prepare")
    package = json.loads((ROOT / "package.json").read_text())
    for name in package["files"]:
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        (stage / name).parent.mkdir(parents=True, exist_ok=True)
        copy(ROOT / name, stage / name)
    for readme in ROOT.glob("README.md"):
        shutil.copy(readme, stage)
    system, processor = run("node", "-p", "`${process.platform} ${process.arch}`").split()
    del package["scripts"], package["devDependencies"]
    package |= {"os": [system], "cpu": [processor]}
    if system == "linux":
        package["libc"] = ["glibc"]
    if system == "win32":
        package["bin"] = {"tickline": "bindings/node/lib/bin/tickline.exe"}
    (stage / "package.json").write_text(json.dumps(package, indent=2) + "\n")
    packed = run("npm", "pack", "--silent", cwd=stage).strip()
    shutil.move(stage / packed, DIST / f"tickline-{VERSION}-{system}-{processor}.tgz")


def c_archive(stage):
    for package in "tickline-ffi", "tickline-cli":
        run("cargo", "build", "--release", "--locked", "--package", package)
    if sys.platform == "linux":
        run("make", "build-preload")
    target = re.search(r"host: (.*)", run("rustc", "-vV"))[1]
    name = f"tickline-{VERSION}-{target}"
    run("sh", "packaging/c/install.sh", (stage / name).as_posix())
    with tarfile.open(DIST / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
        archive.add(stage / name, name, filter=owned_by_root)


def owned_by_root(member):
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    return member


def crates(_):
    """The install tests build from these, which is a stronger check than cargo's own."""
    packages = [f"--package={name}" for name in CRATES]
    run("cargo", "package", "--quiet", "--no-verify", "--allow-dirty", *packages)
    for name in CRATES:
        shutil.copy(ROOT / f"target/package/{name}-{VERSION}.crate", DIST)


def main():
    shutil.rmtree(DIST, ignore_errors=True)
    DIST.mkdir()
    # The Python package needs a Unix, and the crates hold links.
    for build in [c_archive, npm_tarball] + [python_packages, crates] * (os.name == "posix"):
        with tempfile.TemporaryDirectory() as stage:
            build(Path(stage))
    print(*sorted(DIST.iterdir()), sep="\n")


if __name__ == "__main__":
    main()
