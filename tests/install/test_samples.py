"""Every code sample in the manual, against the packages in dist/."""

import os

import pytest
import samples
from shell import ROOT, run

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
TOOLS = [
    ROOT / name / "node_modules"
    for name in [".", ".tools/runners/jest30", ".tools/runners/vitest4"]
]


@pytest.fixture
def page(tmp_path, wheel, tarball, c_archive, crate, timelines):
    # Node looks in every folder above, so each of this checkout's sets of tools gets one.
    folder = tmp_path
    for tools in TOOLS:
        (folder / "node_modules").symlink_to(tools)
        folder /= "page"
        folder.mkdir()
    run("cp", "-r", tarball / "node_modules", tarball / "package.json", folder)
    programs = [wheel / "bin", *(tools / ".bin" for tools in TOOLS), os.environ["PATH"]]
    env = {
        "PATH": ":".join(map(str, programs)),
        "PKG_CONFIG_PATH": c_archive / "lib/pkgconfig",
        "CMAKE_PREFIX_PATH": c_archive,
        "TZ": "UTC",
        "NO_COLOR": "1",
    }
    yield samples.Page(folder, env, crate.build)
    for timeline in timelines.glob("[!.]*"):
        run("tickline", "remove", "--force", timeline.name, env=env)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_the_samples_of_a_page_run(page, path):
    failures = []
    for sample in samples.read(path):
        try:
            page.check(sample)
        except AssertionError as error:
            failures.append(f"{path.relative_to(ROOT)}:{sample.line}: {error}")
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)


@pytest.mark.parametrize(
    "block",
    [
        "```python\nassert 1 == 2\n```",
        "```python\ndef test_it():\n    assert 1 == 2\n```",
        "```js\nthrow new Error();\n```",
        "```sh\nfalse\ntrue\n```",
        "```console\n$ echo one\ntwo\n```",
        "```console\n$ false\n$ true\n```",
        "```c from=examples/c/epoll.c\nint other;\n```",
        "```sh skip\ntrue\n```",
        "```\ntrue\n```",
    ],
)
def test_a_wrong_sample_fails(page, tmp_path, block):
    (tmp_path / "wrong.md").write_text(block)
    [sample] = samples.read(tmp_path / "wrong.md")
    with pytest.raises(AssertionError):
        page.check(sample)
