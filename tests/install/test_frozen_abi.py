"""A program built against an earlier release must go on working."""

import re

import pytest
from shell import ROOT, run

FROZEN = ROOT / "tests/abi/frozen"
LIBRARIES = ROOT / "target/release"
COMPILE = ["cc", "-std=c11", "-Wall", "-Wpedantic", "-Werror", FROZEN / "v1.c"]


def test_the_header_and_library_agree_with_the_frozen_file(tmp_path):
    run(*COMPILE, f"-I{ROOT}/include", f"-L{LIBRARIES}", "-ltickline", cwd=tmp_path)
    run(tmp_path / "a.out", env={"LD_LIBRARY_PATH": LIBRARIES})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("TICKLINE_STALLED 5", "TICKLINE_STALLED 13"),
        ("int32_t tickline_kind;", "int64_t tickline_kind;"),
        ("clock, uint64_t id);", "clock, uint32_t id);"),
        ("  void *user;", "  uint64_t flags; void *user;"),
        ("uint32_t state;", "int32_t state;"),
        ("tickline_release(", "tickline_unhold("),
    ],
)
def test_the_frozen_file_notices_a_breaking_edit(tmp_path, old, new):
    header = (ROOT / "include/tickline.h").read_text()
    assert old in header
    (tmp_path / "tickline.h").write_text(header.replace(old, new))
    run(*COMPILE, f"-I{tmp_path}", "-fsyntax-only", status=1)


def test_the_library_exports_the_frozen_symbols_and_no_others():
    exported = run("nm", "-D", "--defined-only", "-j", LIBRARIES / "libtickline.so").split()
    frozen = (FROZEN / "symbols.txt").read_text().split()
    assert sorted(exported) == frozen, f"add each new function to the files in {FROZEN}"
    assert sorted(re.findall(r"(?m)^FUNCTION\(.*?, (\w+)", (FROZEN / "v1.c").read_text())) == frozen


def test_the_table_that_two_releases_in_one_process_share_keeps_its_order():
    source = (ROOT / "core/src/abi/mod.rs").read_text()
    table = re.search(r"(?s)pub struct Table \{(.*?)\n\}", source)[1]
    assert re.findall(r"pub (\w+):", table) == (FROZEN / "table.txt").read_text().split()
