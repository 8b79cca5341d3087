"""The command on large input, beside the nearest tools. Arguments choose among the sections."""

import os
import re
import resource
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TICKLINE = str(ROOT / "target/release/tickline")
RUFF = str(Path(sys.prefix) / "bin/ruff")
ROUNDS = 5
HOSTS, PROCESSES, LINES = 1000, 500, 1_000_000
# A search for these is a floor and no gate: it is set off by comments, and misses every alias.
WORDS = r"\b(now|time|sleep|usleep|nanosleep|clock_gettime|gettimeofday|setTimeout|setInterval)\("


def output(*words: str) -> str:
    return subprocess.check_output(words, text=True)


def time_ms(words: list[str]) -> tuple[float, float]:
    """Elapsed and processor time."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    result = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    elapsed, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if result.returncode not in (0, 1):
        sys.exit(f"{words} failed: {result.stderr.decode()}")
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return elapsed * 1e3, used * 1e3


def compare(title: str, commands: dict[str, list[str]]) -> None:
    rounds = [[time_ms(words) for words in commands.values()] for _ in range(ROUNDS)]
    print(f"{title:52}{'ms':>10}{'processor':>12}")
    for name, times in zip(commands, zip(*rounds, strict=True), strict=True):
        elapsed, used = map(min, zip(*times, strict=True))
        print(f"  {name:50}{elapsed:10.1f}{used:12.1f}", flush=True)


def gate() -> None:
    Path("ruff.toml").write_text(output(TICKLINE, "gate", "--print", "ruff"))
    cargo = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    trees = [
        ("Python's library", sysconfig.get_path("stdlib"), "*.py"),
        ("the system's headers", "/usr/include", "*.{h,hpp}"),
        ("cargo's crates", cargo / "registry/src", "*.rs"),
        ("Jest's packages", Path(sys.prefix) / "node_modules", "*.{js,mjs,cjs,ts}"),
    ]
    for index, (name, source, pattern) in enumerate(trees):
        # Each tool gets just these files, whatever it would skip by itself.
        tree = Path(f"tree{index}")
        paths = output("rg", "--files", "-uu", "-g", pattern, "-g", "!site-packages", str(source))
        for path in map(Path, paths.splitlines()):
            copy = tree / re.sub(r"node_modules|venv", "plain", str(path.relative_to(source)))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(path.read_bytes())
        sizes = [path.stat().st_size for path in tree.rglob("*") if path.is_file()]
        commands = {"tickline gate": [TICKLINE, "gate", str(tree)]}
        if pattern == "*.py":
            only = ["--config", "ruff.toml", "--select", "TID251", "--output-format", "concise"]
            commands["ruff, with the same rules"] = [RUFF, "check", "-n", "-e", *only, str(tree)]
        commands["ripgrep, for a few words"] = ["rg", "--hidden", "-n", WORDS, str(tree)]
        compare(f"{name}: {len(sizes):,} files, {sum(sizes) / 1e6:.0f} MB", commands)


def reports() -> None:
    for name in ["empty", "hosts", "crowd"]:
        output(TICKLINE, "create", name)
    for host in range(HOSTS):
        output(TICKLINE, "clock", "hosts", "drift", f"+{host + 1}ppm", "--host", f"host-{host}")
    script = f"for _ in $(seq {PROCESSES}); do sleep 1000 & done; wait"
    try:
        output(TICKLINE, "run", "--timeline", "crowd", "--detach", "--", "sh", "-c", script)
        output(TICKLINE, "advance", "crowd", "0", "--stall-limit", "1m")
        commands = {
            "tickline --version": [TICKLINE, "--version"],
            "clock, no hosts": [TICKLINE, "clock", "empty"],
            f"clock, {HOSTS:,} hosts": [TICKLINE, "clock", "hosts"],
            f"a fault among {HOSTS:,} hosts": [TICKLINE, "clock", "hosts", "jump", "1s"],
            "status, nobody attached": [TICKLINE, "status", "empty"],
            f"status, {PROCESSES} processes": [TICKLINE, "status", "crowd"],
            "ps, with those processes": ["ps", "-eo", "pid,stat,wchan,comm"],
        }
        compare("reports", commands)
    finally:
        output(TICKLINE, "remove", "crowd")


def logs() -> None:
    output(TICKLINE, "create", "noisy")
    burst = f"seq -f 'request %.0f was served' {LINES // 200}"
    program = ["sh", "-c", f"for _ in $(seq 100); do {burst}; sleep 1; done"]
    for host in ["a", "b"]:
        output(TICKLINE, "run", "--timeline", "noisy", "--host", host, "--detach", "--", *program)
    output(TICKLINE, "advance", "noisy", "1h", "--stall-limit", "1m")
    commands = {
        "logs": [TICKLINE, "logs", "noisy"],
        "logs --timestamps": [TICKLINE, "logs", "noisy", "--timestamps"],
        "cut, which only strips the same log's stamps": ["cut", "-d ", "-f4-", "noisy/log"],
    }
    compare(f"{LINES:,} lines from two hosts", commands)


def main() -> None:
    sections = {run.__name__: run for run in [gate, reports, logs]}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["TICKLINE_DIR"] = folder
        for name in sys.argv[1:] or sections:
            sections[name]()
            print()


if __name__ == "__main__":
    main()
