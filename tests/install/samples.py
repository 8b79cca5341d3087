"""Reads the code samples of a Markdown page, and runs them. README.md here has the convention."""

import re
import shlex
import textwrap
from dataclasses import dataclass

from shell import ROOT, run

FENCE = re.compile(r"(?ms)^ *(```+)([^\n]*)\n(.*?)^ *\1 *$")
DATA = {"text", "json", "toml", "yaml", "ini", "diff", "mermaid"}
TIMEOUT_S = 300


@dataclass
class Sample:
    line: int
    language: str
    options: dict
    code: str


def read(page):
    text, programs = page.read_text(), {}
    for block in FENCE.finditer(text):
        language, *words = shlex.split(block[2]) or [""]
        options = dict(word.partition("=")[::2] for word in words)
        code = textwrap.dedent(block[3])
        if "continue" in options:
            code = programs[language] + code
        if not options.keys() & {"file", "from", "skip"}:
            programs[language] = code
        yield Sample(text.count("\n", 0, block.start()) + 1, language, options, code)


def lines_of(text):
    return "\n".join(line.strip() for line in text.strip().splitlines())


class Page:
    """A folder in which one page's samples run, one after another."""

    def __init__(self, folder, env, build_rust):
        self.folder, self.env, self.build_rust = folder, env, build_rust

    def check(self, sample):
        unknown = sample.options.keys() - {"file", "from", "skip", "continue"}
        assert not unknown, f"unknown options: {unknown}"
        if "skip" in sample.options:
            assert sample.options["skip"], "`skip` needs its reason"
        elif "file" in sample.options:
            self.save(sample.options["file"], sample.code)
        elif "from" in sample.options:
            source = (ROOT / sample.options["from"]).read_text()
            assert lines_of(sample.code) in lines_of(source), "the file no longer has these lines"
        elif sample.language not in DATA:
            runner = getattr(self, f"run_{sample.language}", None)
            assert runner, f"no way to run a block tagged {sample.language!r}"
            runner(f"sample_{sample.line}", sample.code)

    def save(self, name, code):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(code)
        return name

    def run(self, *command):
        return run(*command, cwd=self.folder, env=self.env, timeout_s=TIMEOUT_S)

    def run_sh(self, name, code):
        self.run("bash", "-eu", "-o", "pipefail", self.save(f"{name}.sh", code))

    def run_console(self, name, code):
        _, *parts = re.split(r"(?m)^\$ ((?:.*\\\n)*.*)\n", code)
        assert parts, "a console block needs a line that starts with `$ `"
        commands, shown = parts[::2], parts[1::2]
        # One shell, so that variables last. A failure shows as output that the page does not have.
        script = "".join(f"{command}\nprintf '\\0%s\\0' $?\n" for command in commands)
        printed = self.run("bash", self.save(f"{name}.sh", script)).split("\0")
        assert len(printed) == 2 * len(commands) + 1, f"the shell ended early: {printed}"
        results = zip(commands, shown, printed[:-1:2], printed[1::2], strict=True)
        for command, expected, output, status in results:
            pattern = ".*".join(map(re.escape, lines_of(expected).split("...")))
            assert re.fullmatch(pattern, lines_of(output), re.S), f"$ {command}\n{output}"
            assert status == "0" or expected.strip(), f"$ {command}\nexited with {status}"

    def run_python(self, name, code):
        if re.search(r"(?m)^\s*(async )?def test_", code):
            self.run("python", "-m", "pytest", "-q", self.save(f"test_{name}.py", code))
        else:
            self.run("python", self.save(f"{name}.py", code))

    def run_js(self, name, code):
        is_commonjs = re.search(r"\brequire\(|module\.exports", code)
        if re.search(r"from ['\"]vitest['\"]", code):
            self.run("vitest", "run", self.save(f"{name}.test.mjs", code))
        elif re.search(r"\bjest\.", code):
            self.run("jest", self.save(f"{name}.test.js", code))
        else:
            self.run("node", self.save(f"{name}.{'cjs' if is_commonjs else 'mjs'}", code))

    def run_ts(self, name, code):
        plain = self.run("esbuild", "--target=node20", self.save(f"{name}.ts", code))
        self.run_js(name, plain)

    def run_c(self, name, code, compiler="cc", ending="c"):
        source = self.save(f"{name}.{ending}", code)
        flags = "-Wall -Werror $(pkg-config --cflags --libs tickline)"
        rpath = "-Wl,-rpath,$(pkg-config --variable=libdir tickline)"
        self.run_sh(name, f"{compiler} {source} -o {name} {flags} {rpath}\n./{name}\n")

    def run_cpp(self, name, code):
        self.run_c(name, code, "c++ -std=c++17", "cpp")

    def run_rust(self, name, code):
        is_test = re.search(r"#\[(tokio::)?test\b", code)
        if not is_test and "fn main" not in code:
            code = f"fn main() -> Result<(), Box<dyn std::error::Error>> {{\n{code}\nOk(())\n}}\n"
        self.run(self.build_rust(name, code, is_test=bool(is_test)))
