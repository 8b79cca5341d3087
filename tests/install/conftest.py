"""Copies of tickline outside this checkout, each made once."""

import shutil
import sysconfig

import pytest
import shell
from projects import WITHOUT_RUST, CargoProject, commit, npm_install, packed, pip_install
from shell import ROOT, run


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the work tree as it stands, committed or not."""
    folder = tmp_path_factory.mktemp("repository") / "tickline"
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listed.split("\0")):
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    commit(folder)
    return folder


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """A virtual environment. It also sees this one's packages, for the manual's samples."""
    folder = pip_install(tmp_path_factory.mktemp("wheel"), packed("*.whl"), WITHOUT_RUST)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "runners.pth").write_text(sysconfig.get_path("purelib"))
    return folder


@pytest.fixture(scope="session")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    return npm_install(folder, "--ignore-scripts", packed("*.tgz"), env=WITHOUT_RUST)


@pytest.fixture(scope="session")
def c_archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    run("tar", "-xf", packed("*-linux-*.tar.gz"), "--strip-components=1", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def crate(tmp_path_factory):
    """A project whose tickline is the packed crates, standing in for the registry's."""
    folder = tmp_path_factory.mktemp("crate")
    patches = "[patch.crates-io]\n"
    for name in "tickline", "tickline-model", "tickline-preload-image":
        archive = packed(f"{name}-[0-9]*.crate")
        run("tar", "-xmf", archive, cwd=folder)
        patches += f'{name} = {{ path = "{folder / archive.stem}" }}\n'
    return CargoProject(folder / "user", '"0"', patches)


@pytest.fixture(autouse=True)
def timelines(tmp_path, monkeypatch):
    monkeypatch.setattr(shell, "ADDED", {"TICKLINE_DIR": tmp_path / "timelines"})
    return tmp_path / "timelines"
