"""The examples in the Python pages run as written."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[3] / "docs"


def examples(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("index", range(len(examples("python.md"))))
def test_a_program_runs(index, run_python):
    result = run_python(examples("python.md")[index])
    assert (result.returncode, result.stderr) == (0, "")


def test_the_pytest_examples_pass(pytester):
    uses_freezer = "def test_frozen(freezer):\n    assert freezer.tick(0) == freezer()\n"
    sources = [*examples("pytest.md"), *examples("python-migration.md"), uses_freezer]
    pytester.makepyfile("\n".join(sources))
    pytester.runpytest_subprocess().assert_outcomes(passed=2)
