//! `status`, `list` and `remove`.

use std::process::Stdio;

use serde_json::json;

use crate::sandbox::{START, Sandbox, is_running, start, text, wait_until};

#[test]
fn status_shows_who_is_attached_and_the_next_deadline() {
    let sandbox = Sandbox::with_timeline();
    let [late, soon] = [("a", "exec sleep 90"), ("b", "exec sleep 30")]
        .map(|(host, script)| sandbox.detach(host, script));
    sandbox.ok("advance t 10s");
    let status = sandbox.json("status t");
    let sleeper = |pid, host, deadline_ns| json!({"pid": pid, "program": "sleep", "host": host, "joined": true, "next_deadline_ns": deadline_ns});
    let expected = [
        sleeper(late, "a", "1893456090000000000"),
        sleeper(soon, "b", "1893456030000000000"),
    ];
    assert_eq!(status["participants"], json!(expected));
    assert_eq!(status["held_by"], json!(null));
    let shown = sandbox.ok("status t");
    assert!(
        shown.contains("next deadline  2030-01-01T00:00:30Z (in 20s)"),
        "{shown}"
    );
}

#[test]
fn status_names_what_holds_time() {
    let sandbox = Sandbox::with_timeline();
    let pid = sandbox.detach("busy", "while :; do :; done");
    // For a moment after the start, the relay may be running too.
    wait_until(|| {
        let held_by = sandbox.json("status t")["held_by"].to_string();
        held_by.contains("busy") && held_by.contains(&format!("pid {pid}"))
    });
}

#[test]
fn list_shows_each_timeline_until_it_is_removed() {
    let sandbox = Sandbox::with_timeline();
    sandbox.ok("create a --from t");
    sandbox.assert_fails("create a", 2, "exists already");
    assert_eq!(
        sandbox.ok("list"),
        format!("a  virtual  {START}\nt  virtual  {START}")
    );
    sandbox.assert_fails("remove missing a", 2, "no such timeline");
    assert_eq!(sandbox.json("list")[0]["name"], "t");
    sandbox.ok("remove --force missing t");
    assert_eq!(sandbox.json("list"), json!([]));
}

#[test]
fn remove_lets_programs_end_and_kills_the_rest() {
    for (kind, pause) in [("", "60"), (" --live", "0.1")] {
        let sandbox = Sandbox::new();
        sandbox.ok(&format!("create t{kind}"));
        let polite =
            format!("trap 'sleep {pause}; touch ended; exit' TERM; touch ready; sleep 1d & wait");
        let polite = sandbox.detach("a", &polite);
        sandbox.detach("b", "setsid sleep 1d & echo $! >pid; mv pid orphan");
        wait_until(|| sandbox.path("ready").exists() && sandbox.path("orphan").exists());
        let orphan = std::fs::read_to_string(sandbox.path("orphan")).unwrap();
        sandbox.ok("remove t");
        assert!(sandbox.path("ended").exists(), "{kind}");
        assert!(!is_running(polite) && !is_running(orphan.trim().parse().unwrap()));
    }
}

#[test]
fn a_program_that_waits_on_a_removed_timeline_fails_and_does_not_hang() {
    let sandbox = Sandbox::with_timeline();
    let mut command = sandbox.script("--timeline t", "echo; exec sleep 1d");
    let (waiter, _) = start(command.stderr(Stdio::piped()));
    sandbox.ok("advance t 0");
    sandbox.ok("remove t");
    let output = waiter.wait_with_output().unwrap();
    assert!(
        !output.status.success() && text(&output.stderr).contains("was closed"),
        "{output:?}"
    );
}

#[test]
fn a_timeline_that_a_running_process_owns_is_removed_only_by_force() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.script("--live", "echo $TICKLINE_TIMELINE; cat");
    let (mut owner, path) = start(command.stdin(Stdio::piped()));
    sandbox.assert_fails(&format!("remove {path}"), 2, "use --force");
    assert!(
        sandbox
            .ok("list")
            .ends_with(&format!("ends with pid {}", owner.id()))
    );
    sandbox.ok(&format!("remove --force {path}"));
    assert_eq!(sandbox.ok("list"), "");
    owner.wait().unwrap();
}
