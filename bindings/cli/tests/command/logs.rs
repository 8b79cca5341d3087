use std::io::Read;

use crate::sandbox::{Sandbox, start};

#[test]
fn lines_are_merged_by_time_and_then_host() {
    let sandbox = Sandbox::with_timeline();
    sandbox.detach(
        "b",
        "echo up; sleep 1; printf 'half '; sleep 2; echo done >&2",
    );
    sandbox.detach(
        "a",
        "echo up; sleep 2; echo again >/dev/stderr; printf last",
    );
    sandbox.ok("advance t 1m");
    let expected = "a | up\nb | up\na | again\nb | half done\na | last";
    assert_eq!(sandbox.ok("logs t"), expected);
    let expected = "2030-01-01T00:00:00Z up\n2030-01-01T00:00:03Z half done";
    assert_eq!(sandbox.ok("logs t --host b --timestamps"), expected);
    sandbox.assert_fails("logs t --host c", 2, "host \"c\"");
}

#[test]
fn any_bytes_and_any_amount_come_back_as_written() {
    let sandbox = Sandbox::with_timeline();
    let script = r"printf '\xff\0 \r\n\n'; seq 200000; printf '%300000s\n' x";
    sandbox.detach("a", script);
    sandbox.ok("advance t 0");
    let expected = sandbox
        .program("bash")
        .args(["-c", script])
        .output()
        .unwrap();
    assert!(sandbox.command("logs t").output().unwrap() == expected);
    let mut head = sandbox.program("bash");
    head.args(["-c", "tickline logs t | head -n 3 | tail -n 1"]);
    assert_eq!(crate::sandbox::stdout(&mut head), "1");
}

#[test]
fn following_ends_when_the_timeline_is_removed() {
    let sandbox = Sandbox::with_timeline();
    sandbox.detach("a", "echo first; sleep 5; echo second");
    let (mut follower, first) = start(&mut sandbox.command("logs t --follow"));
    sandbox.ok("advance t 5s");
    sandbox.ok("remove t");
    let (mut output, mut rest) = (follower.stdout.take().unwrap(), String::new());
    output.read_to_string(&mut rest).unwrap();
    assert_eq!((&first[..], &rest[..]), ("first", "second\n"));
    assert!(follower.wait().unwrap().success());
}
