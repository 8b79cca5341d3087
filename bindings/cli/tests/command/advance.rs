use std::fs::File;
use std::io::Read;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};

use rustix::process::Signal;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

use crate::sandbox::{START, Sandbox, send, stdout, text, wait_until};

const TICKER: &str = "for ((n = 1; ; n++)); do sleep 10; echo tick $n; done";

#[test]
fn until_stops_at_the_instant_of_each_matching_line() {
    let sandbox = Sandbox::with_timeline();
    sandbox.detach("a", TICKER);
    assert_eq!(
        sandbox.ok("advance t 1h --until 3$"),
        "2030-01-01T00:00:30Z tick 3"
    );
    assert_eq!(
        sandbox.ok("advance t 1h --until tick"),
        "2030-01-01T00:00:40Z tick 4"
    );
    sandbox.ok("advance t 10s");
    assert_eq!(
        sandbox.ok("advance t 10s --until tick"),
        "2030-01-01T00:01:00Z tick 6"
    );
    sandbox.assert_fails(
        "advance t 25s --until never",
        1,
        "no line matched within 25s",
    );
    assert_eq!(sandbox.json("clock t")["now"], "2030-01-01T00:01:25Z");
}

#[test]
fn until_sees_what_was_written_at_the_start_even_with_no_newline() {
    let sandbox = Sandbox::with_timeline();
    sandbox.assert_fails("advance t 1s --until x", 2, "has none");
    sandbox.detach("a", "echo one; echo two; printf pro; printf mpt; sleep 100");
    for word in ["one", "two", "prompt"] {
        let printed = sandbox.ok(&format!("advance t 1h --until ^{word}$"));
        assert_eq!(printed, format!("{START} {word}"));
    }
}

#[test]
fn until_is_not_delayed_by_a_programs_buffer() {
    let sandbox = Sandbox::with_timeline();
    let python = "import time; time.sleep(5); print('python'); time.sleep(100)";
    stdout(
        sandbox
            .command("run --timeline t -d python3 -c")
            .arg(python),
    );
    sandbox.detach("a", "{ sleep 7; echo stdio; sleep 100; } | cut -c 1-9");
    assert_eq!(
        sandbox.ok("advance t 1h --until python"),
        "2030-01-01T00:00:05Z python"
    );
    assert_eq!(
        sandbox.ok("advance t 1h --until stdio"),
        "2030-01-01T00:00:07Z stdio"
    );
}

#[test]
fn a_program_woken_on_another_processor_is_never_passed_over() {
    let sandbox = Sandbox::with_timeline();
    let python = "import time\nfor _ in range(5000): time.sleep(1)\nprint('end')";
    stdout(
        sandbox
            .command("run --timeline t -d python3 -c")
            .arg(python),
    );
    assert_eq!(
        sandbox.ok("advance t 1d --until end"),
        "2030-01-01T01:23:20Z end"
    );
}

#[test]
fn suspend_fires_an_overdue_timer_once() {
    let sandbox = Sandbox::with_timeline();
    sandbox.detach("a", TICKER);
    assert_eq!(sandbox.ok("suspend t 30d"), "2030-01-31T00:00:00Z");
    assert_eq!(sandbox.ok("logs t -t"), "2030-01-31T00:00:00Z tick 1");
}

#[test]
fn a_bad_duration_moves_nothing() {
    let sandbox = Sandbox::with_timeline();
    sandbox.assert_fails("advance t -5s", 2, "tickline clock t jump -5s");
    sandbox.assert_fails("advance t 5", 2, "write 5s");
    sandbox.assert_fails("suspend t 100000d", 2, "2262");
    assert_eq!(sandbox.ok("advance t 0"), START);
}

#[test]
fn a_busy_program_is_named_at_the_stall_limit() {
    let sandbox = Sandbox::with_timeline();
    sandbox.detach("busy", "while :; do :; done");
    sandbox.assert_fails("advance t 1s --stall-limit 200ms", 2, "host \"busy\"");
}

#[test]
fn a_program_that_fails_meanwhile_is_reported() {
    let sandbox = Sandbox::with_timeline();
    let pid = sandbox.detach("a", "sleep 5; exit 3");
    let output = sandbox.command("advance t 1m").output().unwrap();
    let expected = format!(
        "tickline: \"bash\" on host \"a\" (pid {pid}) exited with status 3 at 2030-01-01T00:00:05Z\n"
    );
    assert_eq!(
        (text(&output.stderr), output.status.code()),
        (expected, Some(0))
    );
}

fn start_endless_advance(sandbox: &Sandbox, errors: Stdio) -> Child {
    sandbox.detach("a", TICKER);
    let mut command = sandbox.command("advance t 50000d");
    // Under `make test &`, Ctrl-C is ignored.
    let heed = || {
        // SAFETY: it takes plain integers.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: `signal` may be called between fork and exec.
    unsafe { command.pre_exec(heed) };
    let advance = command.stderr(errors).spawn().unwrap();
    wait_until(|| sandbox.json("clock t")["now"] != START);
    advance
}

#[test]
fn ctrl_c_stops_an_advance_and_leaves_the_timeline_usable() {
    let sandbox = Sandbox::with_timeline();
    let advance = start_endless_advance(&sandbox, Stdio::piped());
    sandbox.assert_fails("advance t 1s", 2, "already being advanced");
    send(Signal::INT, &advance);
    let output = advance.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGINT));
    let now = sandbox.json("clock t")["now"].as_str().unwrap().to_owned();
    let message = text(&output.stderr);
    assert!(message.starts_with("tickline: stopped after "), "{message}");
    assert!(
        message.ends_with(&format!("of 50000d; now is {now}\n")),
        "{message}"
    );
    sandbox.ok("advance t 10s --until tick");
}

#[test]
fn a_long_advance_shows_progress_on_a_terminal() {
    let sandbox = Sandbox::with_timeline();
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let screen = openpt(flags).unwrap();
    unlockpt(&screen).unwrap();
    let terminal = ioctl_tiocgptpeer(&screen, flags).unwrap();
    let mut advance = start_endless_advance(&sandbox, terminal.into());
    let (mut screen, mut shown) = (File::from(screen), Vec::new());
    while !text(&shown).contains("of 50000d [") {
        let mut bytes = [0; 256];
        let length = screen.read(&mut bytes).unwrap();
        shown.extend(&bytes[..length]);
    }
    assert!(text(&shown).contains("2030-0"), "{}", text(&shown));
    advance.kill().unwrap();
    advance.wait().unwrap();
    sandbox.ok("advance t 1s");
}
