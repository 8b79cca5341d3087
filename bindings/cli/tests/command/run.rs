use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use crate::sandbox::{START, Sandbox, assert_failure, is_running, send, start, stdout};

const MODES: [&str; 3] = ["", "--live", "--timeline t"];

#[test]
fn its_own_timeline_skips_every_wait_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    let script = "mkfifo never; cat never & echo $!; date +%FT%T; sleep 3600; date +%FT%T";
    let printed = stdout(&mut sandbox.script(&format!("--at {START}"), script));
    let (background, dates) = printed.split_once('\n').unwrap();
    assert_eq!(dates, "2030-01-01T00:00:00\n2030-01-01T01:00:00");
    assert!(!is_running(background.parse().unwrap()));
    assert_eq!(sandbox.path("timelines").read_dir().unwrap().count(), 0);
}

#[test]
fn a_live_run_has_another_date_and_real_waits() {
    let sandbox = Sandbox::new();
    let before_ns = tickline::os::real_ns();
    let mut command = sandbox.script("--live --at 2040-06-01", "sleep 0.3; date +%F");
    assert_eq!(stdout(&mut command), "2040-06-01");
    assert!(tickline::os::real_ns() - before_ns >= 300_000_000);
}

#[test]
fn the_programs_exit_status_and_fatal_signal_are_the_commands() {
    let sandbox = Sandbox::with_timeline();
    for mode in MODES {
        let status = |script| sandbox.script(mode, script).status().unwrap();
        assert_eq!(status("exit 42").code(), Some(42), "{mode}");
        assert_eq!(
            status("kill -USR1 $$").signal(),
            Some(libc::SIGUSR1),
            "{mode}"
        );
        assert_eq!(
            status("kill -KILL $$").signal(),
            Some(libc::SIGKILL),
            "{mode}"
        );
    }
}

#[test]
fn a_signal_sent_to_the_command_reaches_the_program() {
    let sandbox = Sandbox::with_timeline();
    let script = "trap 'exit 7' TERM; echo ready; while :; do :; done";
    for mode in MODES {
        let (mut run, _) = start(&mut sandbox.script(mode, script));
        send(Signal::TERM, &run);
        assert_eq!(run.wait().unwrap().code(), Some(7), "{mode}");
    }
}

#[test]
fn a_signal_that_is_ignored_stays_ignored() {
    let script = "trap '' HUP; tickline run -- bash -c 'kill -HUP $$ $PPID; echo alive'";
    let sandbox = Sandbox::new();
    assert_eq!(
        stdout(sandbox.program("bash").args(["-c", script])),
        "alive"
    );
}

#[test]
fn standard_input_and_arguments_pass_through_unchanged() {
    let script = r#"echo in | tickline run bash -c 'cat; printf "<%s>" "$@"' - --help 'a b' ''"#;
    let sandbox = Sandbox::new();
    assert_eq!(
        stdout(sandbox.program("bash").args(["-c", script])),
        "in\n<--help><a b><>"
    );
}

#[test]
fn a_program_that_cannot_run_has_the_status_that_a_shell_would_give() {
    let sandbox = Sandbox::with_timeline();
    std::fs::write(sandbox.path("text"), "").unwrap();
    let source = "echo 'int main(void) { return 9; }' | cc -static -x c -o static -";
    stdout(sandbox.program("bash").args(["-c", source]));
    for mode in ["run", "run --timeline t", "run --timeline t --detach"] {
        sandbox.assert_fails(&format!("{mode} ./missing"), 127, "\"./missing\"");
        sandbox.assert_fails(&format!("{mode} ./text"), 126, "\"./text\"");
        sandbox.assert_fails(&format!("{mode} ./static"), 126, "--no-preload");
    }
    sandbox.assert_fails("run --no-preload ./static", 9, "");
    sandbox.assert_fails("run --timeline other true", 125, "no such timeline");
    let mut lost = sandbox.command("run true");
    let output = lost.env("TICKLINE_PRELOAD", "missing.so").output();
    assert_failure(output.unwrap(), 125, "cannot find the preload");
}

#[test]
fn options_that_would_do_nothing_are_refused() {
    let sandbox = Sandbox::with_timeline();
    sandbox.assert_fails(
        "run --timeline t --at 2030-01-01 true",
        2,
        "cannot be used with",
    );
    sandbox.assert_fails("run --detach true", 2, "--timeline");
    sandbox.assert_fails("run --at 1960-01-01 true", 2, "from 1970");
    sandbox.assert_fails(
        "create u --from t --at 2030-01-01",
        2,
        "cannot be used with",
    );
}
