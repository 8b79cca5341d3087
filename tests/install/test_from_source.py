"""Installs that compile tickline: from a git repository, and from the sdist."""

import re

import jobs
from projects import (
    FROM_SOURCE,
    PROGRAMS,
    WITHOUT_RUST,
    CargoProject,
    commit,
    npm_install,
    packed,
    pip_install,
)
from shell import run


def test_pip_installs_from_git(repository, tmp_path):
    jobs.check_python(pip_install(tmp_path / "env", f"git+file://{repository}", FROM_SOURCE))


def test_pip_installs_the_sdist(tmp_path):
    sdist = packed("tickline-*.*.[0-9].tar.gz")
    jobs.check_python(pip_install(tmp_path / "env", sdist, FROM_SOURCE | {"PIP_NO_CACHE_DIR": "1"}))


def test_npm_installs_from_git(repository, tmp_path):
    jobs.check_javascript(npm_install(tmp_path, f"git+file://{repository}", env=FROM_SOURCE))


def test_an_npm_install_that_built_nothing_explains_itself(repository, tmp_path):
    npm_install(tmp_path, "--ignore-scripts", f"git+file://{repository}", env=WITHOUT_RUST)
    for command in [
        ["node", "-e", 'require("tickline")'],
        ["node", "--input-type=module", "-e", 'import { install } from "tickline"'],
        ["node", "-e", 'require("tickline/warp")'],
        ["node", "--input-type=module", "-e", 'import { warp } from "tickline/warp"'],
        ["node", "-e", 'require("tickline/jest")'],
        [tmp_path / "node_modules/.bin/tickline", "--version"],
    ]:
        assert "without --ignore-scripts" in run(*command, cwd=tmp_path, status=None)


def test_cargo_takes_a_git_dependency(repository, tmp_path):
    jobs.check_rust(CargoProject(tmp_path / "user", f'{{ git = "file://{repository}" }}'))


def test_cargo_installs_a_later_release_which_works_with_this_one(repository, wheel, tmp_path):
    version = run(wheel / "bin/tickline", "--version").split()[1]
    later = tmp_path / "later"
    run("git", "clone", repository, later)
    # `cargo install` would take an earlier run's build of the same version for this one's.
    tree = run("git", "rev-parse", "HEAD^{tree}", cwd=later)
    release = f"0.{99 + int(tree[:6], 16)}.0"
    for file in [*later.glob("Cargo.*"), *later.glob("bindings/preload/Cargo.*")]:
        ours = rf'(?m)((?:^name = "tickline.*\n|^tickline.*|package\]\n)version = )"{version}"'
        file.write_text(re.sub(ours, rf'\1"{release}"', file.read_text()))
    commit(later)
    source = ["--git", f"file://{later}", "--locked", "tickline-cli"]
    run("cargo", "install", *source, "--root", tmp_path / "root", env=FROM_SOURCE)

    command = tmp_path / "root/bin/tickline"
    assert run(command, "--version") == f"tickline {release}\n"
    jobs.check_command(command)
    participant = [wheel / "bin/python", PROGRAMS / "participant.py", "earlier"]
    said = run(command, "run", "--", *participant, timeout_s=jobs.LIMIT_S)
    assert said.endswith("earlier woke 5000000000\n")
