"""The packages in dist/, each installed into an empty folder, alone and together."""

import json
import re
import shutil
import struct

import jobs
import pytest
from projects import PROGRAMS
from shell import ROOT, run

LANGUAGES = ["c", "node", "python", "rust"]


def test_every_package_has_one_version_and_both_licences(wheel, tarball):
    version = run(wheel / "bin/tickline", "--version").split()[1]
    assert f'version = "{version}"' in (ROOT / "bindings/preload/Cargo.toml").read_text()
    manifest = json.loads((tarball / "node_modules/tickline/package.json").read_text())
    assert manifest["version"] == version
    for package in (ROOT / "dist").iterdir():
        assert f"-{version}" in package.name
        lister = "zipfile" if package.suffix == ".whl" else "tarfile"
        listing = run(wheel / "bin/python", "-m", lister, "-l", package)
        assert {"LICENSE-APACHE", "LICENSE-MIT"} <= set(re.findall(r"LICENSE-\w+", listing)), (
            package
        )


def test_the_wheel_does_the_main_job(wheel):
    jobs.check_python(wheel)


def test_the_tarball_does_the_main_job(tarball):
    jobs.check_javascript(tarball)


def test_each_entry_of_the_tarball_is_there_with_its_types(tarball):
    (tarball / "user.mts").write_text(
        'import { install } from "tickline";\nimport { warp } from "tickline/warp";\n'
        "const ms: number = install().tick(1);\nconsole.log(ms, warp);\n"
        "// @ts-expect-error\ninstall().tock(1);\n"
    )
    types = ["--typeRoots", ROOT / "node_modules/@types", "--types", "node"]
    flags = ["--strict", "--noEmit", "--module", "nodenext", *types]
    run(ROOT / "node_modules/.bin/tsc", *flags, "user.mts", cwd=tarball)
    script = 'for (const entry of ["warp", "jest", "vitest"]) require.resolve(`tickline/${entry}`)'
    run("node", "-e", script, cwd=tarball)


def test_the_c_archive_does_the_main_job_shared_and_static(c_archive, tmp_path):
    jobs.check_command(c_archive / "bin/tickline")
    (tmp_path / "job.c").write_text(jobs.C)
    for library in "libtickline.so", "libtickline.a":
        jobs.check(compile_c(c_archive, tmp_path / "job.c", tmp_path / "job", library))


def test_the_crate_does_the_main_job(crate):
    jobs.check_rust(crate)


def test_a_preload_left_in_a_folder_open_to_all_is_not_loaded(c_archive, tmp_path):
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o1777)
    (tmp_path / "open/libtickline_preload.so").write_text("not ours")
    jobs.check_command(shutil.copy(c_archive / "bin/tickline", tmp_path / "open"))


def test_the_carried_preload_has_its_dependencies_fetched():
    def dependencies(manifest):
        return set(
            re.findall(r'(?m)^([\w-]+) = \{ version = "([^"]+)"', (ROOT / manifest).read_text())
        )

    fetched = dependencies("packaging/preload-image/Cargo.toml")
    assert fetched == dependencies("bindings/preload/Cargo.toml")


def compile_c(prefix, source, program, library="libtickline.so"):
    includes = [f"-I{prefix}/include", f"-I{ROOT}/tests/abi"]
    linked = [prefix / "lib" / library, f"-Wl,-rpath,{prefix}/lib", "-lm"]
    run("cc", source, "-o", program, *includes, *linked)
    return program


@pytest.fixture(scope="module")
def programs(wheel, tarball, c_archive, crate):
    """The sharing tests' programs, each on its own language's package."""

    def commands(name):
        return {
            "c": [compile_c(c_archive, PROGRAMS / f"{name}.c", c_archive / name)],
            "node": ["node", shutil.copy(PROGRAMS / f"{name}.mjs", tarball)],
            "python": [wheel / "bin/python", shutil.copy(PROGRAMS / f"{name}.py", wheel)],
            "rust": [crate.build(name, (PROGRAMS / f"{name}.rs").read_text())],
        }

    return {name: commands(name) for name in ["advancer", "participant"]}


@pytest.mark.parametrize("advancer", LANGUAGES)
def test_separately_installed_packages_share_a_timeline(programs, advancer):
    words = [
        word for name in LANGUAGES for word in ["--", name, *programs["participant"][name], name]
    ]
    lines = run(*programs["advancer"][advancer], *words[1:], timeout_s=120).splitlines()
    assert lines[-5:] == [
        *(f"{name} woke 4500000000" for name in LANGUAGES),
        "advancer done 6000000000",
    ]


@pytest.mark.parametrize("joiner", [*LANGUAGES, "preload"])
def test_a_timeline_of_another_layout_is_refused_with_the_reason(
    programs, c_archive, timelines, joiner
):
    run(c_archive / "bin/tickline", "create", "later")
    with (timelines / "later/page").open("r+b") as page:
        page.seek(len("tickline"))
        page.write(struct.pack("=I", 999))
    env = {"TICKLINE_TIMELINE": timelines / "later"}
    if joiner == "preload":
        env["LD_PRELOAD"] = c_archive / "lib/libtickline_preload.so"
    command = [*programs["participant"].get(joiner, ["echo"]), "joiner"]
    said = run("env", *(f"{name}={value}" for name, value in env.items()), *command, status=None)
    assert re.search("another (release|version) of tickline", said)


def test_python_explains_a_missing_extension(wheel, tmp_path):
    [package] = wheel.glob("lib/*/site-packages/tickline")
    shutil.copytree(package, tmp_path / "tickline", ignore=shutil.ignore_patterns("_native*"))
    said = run(wheel / "bin/python", "-c", "import tickline", cwd=tmp_path, status=1)
    assert "cannot load tickline's native extension" in said
    assert "help: install the wheel" in said


def test_node_explains_a_missing_addon(tarball, tmp_path):
    without = shutil.ignore_patterns("*.node", "bin")
    shutil.copytree(
        tarball / "node_modules", tmp_path / "node_modules", symlinks=True, ignore=without
    )
    said = run("node", "-e", 'require("tickline")', cwd=tmp_path, status=1)
    assert "cannot load tickline's native addon" in said


def test_the_tarball_names_its_platform_and_runs_no_script(tarball):
    manifest = json.loads((tarball / "node_modules/tickline/package.json").read_text())
    assert (manifest["os"], manifest["libc"]) == (["linux"], ["glibc"])
    assert "scripts" not in manifest
