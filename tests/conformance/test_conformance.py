import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def scenarios():
    for path in sorted((HERE / "scenarios").glob("*.txt")):
        for block in f"\n{path.read_text()}".split("\nscenario ")[1:]:
            name, *lines = (line for line in block.splitlines() if line[:1] not in ("", "#"))
            script = "".join(f"{line}\n" for line in lines if not line.startswith("= "))
            expected = [line[2:] for line in lines if line.startswith("= ")]
            yield pytest.param(script, expected, id=name)


@pytest.mark.parametrize(("script", "expected"), list(scenarios()))
def test_scenario_gives_its_log(language, program, script, expected):
    runner = program(language, HERE / "runners" / "conformance")
    ran = subprocess.run(runner, input=script, capture_output=True, text=True, timeout=60)
    assert (ran.stdout.splitlines(), ran.returncode) == (expected, 0), ran.stderr
