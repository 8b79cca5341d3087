"""The main job in each language: an unmodified program sleeps for an hour, at once."""

from shell import run

AT = "2030-01-01T00:00:00Z"
SCRIPT = "sleep 3600; date -u +%FT%T"
AN_HOUR_ON = "2030-01-01T01:00:00\n"
LIMIT_S = 120

PYTHON = f"""
import tickline
clock = tickline.VirtualClock({AT!r})
with clock.share() as timeline:
    timeline.spawn(["sh", "-c", {SCRIPT!r}])
    clock.advance("2h")
"""

JAVASCRIPT = f"""
import {{ createClock, share }} from "tickline";
const timeline = share({{ clock: createClock({AT!r}) }});
timeline.spawn("sh", ["-c", {SCRIPT!r}], {{ stdio: "inherit" }});
await timeline.advance("2h");
await timeline.close();
"""

RUST = f"""
use tickline::{{Goal, Scheduler}};
fn main() -> tickline::Result<()> {{
    let clock = Scheduler::new_virtual(1_893_456_000_000_000_000)?;
    let timeline = clock.share()?;
    timeline.spawn(std::process::Command::new("sh").args(["-c", "{SCRIPT}"]), "db")?;
    clock.advance_blocking(Goal::To(clock.now_ns() + 7_200_000_000_000))
}}
"""

C = f"""
#include <tickline.h>
int main(void) {{
  tickline_clock *clock;
  const char *command[] = {{"sh", "-c", "{SCRIPT}", 0}};
  return tickline_clock_new_virtual(1893456000000000000, &clock) ||
         tickline_spawn(clock, "db", command, 0, 0) ||
         tickline_advance_to(clock, 1893463200000000000) || tickline_close(clock);
}}
"""


def check(*command, cwd=None):
    assert run(*command, cwd=cwd, timeout_s=LIMIT_S) == AN_HOUR_ON


def check_command(command):
    check(command, "run", "--at", AT, "--", "sh", "-c", SCRIPT)


def check_python(environment):
    check(environment / "bin/python", "-c", PYTHON, cwd=environment)
    check_command(environment / "bin/tickline")


def check_javascript(project):
    check("node", "--input-type=module", "-e", JAVASCRIPT, cwd=project)
    check_command(project / "node_modules/.bin/tickline")


def check_rust(project):
    check(project.build("job", RUST))
