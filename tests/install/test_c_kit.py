"""`make install`, and C and C++ programs built from what it installs."""

import pytest
from installed import need
from shell import ROOT, run

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
VALGRIND_OPTIONS = [
    "--quiet",
    "--fair-sched=yes",
    "--error-markers=VALGRIND-ERROR",
    # A forked child loses the other threads, and so all that they held.
    "--child-silent-after-fork=yes",
    "--leak-check=full",
    "--show-leak-kinds=definite,indirect",
    "--errors-for-leak-kinds=definite,indirect",
]
BEATS = "beat 1 at 60 s\nbeat 2 at 120 s\nbeat 3 at 180 s\n"
RETRIES = "retrying in 30 s\nretrying in 60 s\nretrying in 120 s\ngiving up\n"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Staged and then moved, as a distribution does, to a path with a space in it."""
    stage = tmp_path_factory.mktemp("stage")
    run("make", "install", f"DESTDIR={stage}", "PREFIX=/opt/tickline", cwd=ROOT)
    return (stage / "opt/tickline").rename(stage / "my prefix")


def build_with_pkg_config(libraries, folder, compiler, source, *packages):
    need("pkg-config")
    script = """
        libdir=$(pkg-config --variable=libdir tickline)
        eval '"$@"' $(pkg-config --cflags --libs $PACKAGES) -Wl,-rpath,$libdir
    """
    env = {"PKG_CONFIG_PATH": libraries / "pkgconfig", "PACKAGES": " ".join(packages)}
    run("sh", "-ec", script, "sh", *compiler, *WARNINGS, source, cwd=folder, env=env)
    return folder / "a.out"


def build_with_cmake(prefix, source, folder):
    run(need("cmake"), "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    run(need("cmake"), "--build", folder)


def run_under_valgrind(program, folder):
    output = run(need("valgrind"), *VALGRIND_OPTIONS, program, cwd=folder, timeout_s=120)
    assert "VALGRIND-ERROR" not in output, output
    return output


def test_the_library_is_named_by_its_abi_version(prefix):
    assert "soname: [libtickline.so.1]" in run("readelf", "-d", prefix / "lib/libtickline.so")


def test_the_command_has_its_manual_and_finds_the_preload(prefix):
    assert (prefix / "share/man/man1/tickline-run.1").is_file()
    at = ["--at", "2030-01-01T00:00:00Z"]
    script = "sleep 3600; date -u +%FT%R"
    assert (
        run(prefix / "bin/tickline", "run", *at, "--", "sh", "-c", script) == "2030-01-01T01:00\n"
    )


def test_the_c_examples_build_with_cmake_shared_and_static(prefix, tmp_path):
    need("/usr/include/uv.h")
    build_with_cmake(prefix, ROOT / "examples/c", tmp_path)
    assert "libtickline" in run("readelf", "-d", tmp_path / "epoll")
    assert "libtickline" not in run("readelf", "-d", tmp_path / "libuv")
    for preload in [], ["--no-preload"]:
        on_a_timeline = [prefix / "bin/tickline", "run", *preload, "--"]
        assert run(*on_a_timeline, tmp_path / "epoll", timeout_s=60) == BEATS
        assert run(*on_a_timeline, tmp_path / "libuv", timeout_s=60) == RETRIES


def test_the_googletest_example_builds_with_cmake(prefix, tmp_path):
    need("/usr/include/gtest")
    build_with_cmake(prefix, ROOT / "examples/cpp", tmp_path)
    assert "[  PASSED  ] 2 tests." in run(tmp_path / "lease_test")


@pytest.mark.parametrize(("version", "status"), [("0", 0), ("0.999", 1), ("999", 1)])
def test_cmake_refuses_a_later_version(prefix, tmp_path, version, status):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(user NONE)\n"
        f"find_package(tickline {version} REQUIRED)\nfind_package(tickline REQUIRED)\n"
    )
    run(need("cmake"), ".", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path, status=status)


def test_pkg_config_works_from_a_multiarch_folder(tmp_path):
    run("make", "install", f"PREFIX={tmp_path}", "LIBDIR=lib/x86_64-linux-gnu", cwd=ROOT)
    libraries, source = tmp_path / "lib/x86_64-linux-gnu", ROOT / "examples/c/epoll.c"
    program = build_with_pkg_config(libraries, tmp_path, ["cc", "-std=c99"], source, "tickline")
    assert run(tmp_path / "bin/tickline", "run", "--", program, timeout_s=60) == BEATS


def test_the_cpp_wrapper_passes_its_tests_plainly_and_under_valgrind(prefix, tmp_path):
    need("/usr/include/gtest")
    source, compiler = ROOT / "tests/install/cpp/wrapper_test.cpp", ["c++", "-std=c++17", "-g"]
    program = build_with_pkg_config(
        prefix / "lib", tmp_path, compiler, source, "tickline", "gtest_main"
    )
    assert "[  PASSED  ]" in run(program, cwd=tmp_path, timeout_s=120)
    assert "[  PASSED  ]" in run_under_valgrind(program, tmp_path)


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/abi/test_*.c")))
def test_a_c_test_passes_under_valgrind(name, tmp_path):
    run_under_valgrind(ROOT / "build/tests/abi" / name, tmp_path)


def test_valgrind_notices_a_clock_that_is_not_freed(prefix, tmp_path):
    source = tmp_path / "leak.c"
    source.write_text(
        "#include <tickline.h>\nint main(void) {\n  tickline_clock *clock;\n"
        "  for (int count = 0; count < 9; count++) tickline_clock_new_virtual(0, &clock);\n}\n"
    )
    program = build_with_pkg_config(prefix / "lib", tmp_path, ["cc"], source, "tickline")
    with pytest.raises(AssertionError, match="definitely lost"):
        run_under_valgrind(program, tmp_path)
