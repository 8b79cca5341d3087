"""The gate's rules in the real clippy, ruff, ESLint and pre-commit."""

import json
import os
import re
import shutil
import sys

import pytest
from shell import ROOT, run

COMMAND = ROOT / "target/release/tickline"
SAMPLES = ROOT / "bindings/cli/tests/gate"
SHIPPED = ROOT / "packaging/lint"


def marked_lines(sample):
    lines = enumerate((SAMPLES / sample).read_text().splitlines(), start=1)
    return {n for n, line in lines if "REAL" in line}


@pytest.mark.parametrize(
    ("linter", "file"),
    [("clippy", "clippy.toml"), ("ruff", "tickline.ruff.toml"), ("eslint", "tickline.eslint.mjs")],
)
def test_the_shipped_configuration_comes_from_the_table(linter, file):
    printed = run(COMMAND, "gate", "--print", linter)
    assert (SHIPPED / file).read_text() == printed, "run `make lint-configurations`"


def test_clippy_reports_the_lines_that_the_gate_does(tmp_path):
    flags = ["--edition=2021", "--crate-type=lib", "--emit=metadata", "--error-format=short"]
    sample = shutil.copy(SAMPLES / "uses.rs", tmp_path)
    output = run("clippy-driver", *flags, sample, cwd=tmp_path, env={"CLIPPY_CONF_DIR": SHIPPED})
    found = re.findall(r"uses\.rs:(\d+):\d+: warning: use of a disallowed method", output)
    assert set(map(int, found)) == marked_lines("uses.rs")
    assert "clippy.toml" not in output


def test_ruff_reports_the_lines_that_the_gate_does():
    flags = ["--config", SHIPPED / "tickline.ruff.toml", "--output-format=concise", "--no-cache"]
    output = run(sys.executable, "-m", "ruff", "check", *flags, SAMPLES / "uses.py", status=1)
    assert set(map(int, re.findall(r":(\d+):\d+: TID251", output))) == marked_lines("uses.py")


def test_eslint_reports_the_lines_that_the_gate_does(tmp_path):
    shutil.copy(SHIPPED / "tickline.eslint.mjs", tmp_path)
    (tmp_path / "eslint.config.mjs").write_text(
        'import tickline from "./tickline.eslint.mjs";\nexport default [tickline];\n'
    )
    # ESLint goes by an object's name, so it would also report the `Date` that is injected.
    source = (SAMPLES / "uses.js").read_text().replace("setInterval(1), Date.now()", "Date")
    (tmp_path / "uses.js").write_text(source + 'import { setTimeout as wait } from "node:timers";')
    eslint = ROOT / ".tools/eslint/node_modules/.bin/eslint"
    [report] = json.loads(run(eslint, "--format=json", "uses.js", cwd=tmp_path, status=1))
    found = {message["line"] for message in report["messages"] if message["ruleId"]}
    assert found == marked_lines("uses.js") | {source.count("\n") + 1}


def test_the_pre_commit_hook_fails_until_the_file_is_allowed(tmp_path, repository):
    project = tmp_path / "project"
    run("git", "init", "--quiet", project)
    (project / "-job.py").write_text("import time\n\ntime.sleep(1)\n")
    (project / "notes.md").write_text("time.sleep(1)\n")
    run("git", "add", ".", cwd=project)
    env = {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}", "PRE_COMMIT_HOME": tmp_path / "cache"}
    hook = [sys.executable, "-m", "pre_commit", "try-repo", repository]
    hook.append("tickline-gate-installed")

    assert "-job.py:3: `time.sleep`" in run(*hook, cwd=project, env=env, status=1)
    (project / ".tickline-allow").write_text("*job.py\n")
    assert "Passed" in run(*hook, cwd=project, env=env)
