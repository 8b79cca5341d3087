use std::io::Read;

use serde_json::{Value, json};
use tickline::recording::{Due, RecordOptions, Recorder};

use crate::sandbox::{START, Sandbox, start, stdout, text};

fn record(sandbox: &Sandbox, name: &str, price: i64) -> Recorder {
    let options = RecordOptions {
        now_ns: Some(std::sync::Arc::new(|| 1500)),
        ..RecordOptions::default()
    };
    let recorder = Recorder::create(sandbox.path(name), options).unwrap();
    recorder.arm("retry", Due::After(2_000_000_000));
    let call = recorder.call("http", "GET /price", "ACME");
    recorder.complete(call, Ok(price.into()));
    recorder.flush();
    recorder
}

/// Each line without its time.
fn events(shown: &str) -> Vec<String> {
    let words = |line: &str| {
        line.split_whitespace()
            .filter(|word| !word.starts_with("1970"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    shown.lines().map(words).collect()
}

#[test]
fn show_state_and_diff_say_what_happened() {
    let sandbox = Sandbox::new();
    for (name, price) in [("a", 1), ("b", 2)] {
        record(&sandbox, name, price).finish().unwrap();
    }
    assert_eq!(
        events(&sandbox.ok("trace show a")),
        [
            "#1 arm retry after 2s",
            "#2 call GET /price \"ACME\"",
            "#3 complete #2 1"
        ]
    );
    assert_eq!(events(&sandbox.ok("trace show a --from 2 --to 2")).len(), 1);
    assert_eq!(
        sandbox.json("trace state a 2")["calls"][0]["name"],
        "GET /price"
    );
    assert_eq!(sandbox.json("trace state a")["calls"], json!([]));
    sandbox.assert_fails("trace state a 4", 2, "a has no sequence 4: its last is 3");
    assert_eq!(
        sandbox.ok("trace diff a a"),
        "the runs are the same: 3 events"
    );
    let diff = sandbox.command("trace diff a b -C 1").output().unwrap();
    let expected = [
        "the runs first differ at sequence 3: expected 1, came 2",
        "#2 call GET /price \"ACME\"",
        "- #3 complete #2 1",
        "+ #3 complete #2 2",
    ];
    assert_eq!(
        (diff.status.code(), events(&text(&diff.stdout))),
        (Some(1), expected.map(String::from).into())
    );
}

#[test]
fn exports_are_json_and_never_replace_the_recording() {
    let sandbox = Sandbox::new();
    record(&sandbox, "a", 1).finish().unwrap();
    let line: Value = serde_json::from_str(&sandbox.ok("trace export a --from 3")).unwrap();
    assert_eq!(
        line,
        json!({"sequence": 3, "time_ns": "1500", "host": "", "type": "complete", "of": 2, "value": 1})
    );
    sandbox.ok("trace export a --format perfetto -o a.json");
    let trace: Value =
        serde_json::from_slice(&std::fs::read(sandbox.path("a.json")).unwrap()).unwrap();
    let slices: Vec<_> = trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| json!([event["ph"], event["name"], event["id"]]))
        .collect();
    assert_eq!(
        json!(slices),
        json!([
            ["M", "process_name", null],
            ["b", "retry", 1],
            ["b", "GET /price", 2],
            ["e", "GET /price", 2]
        ])
    );
    sandbox.assert_fails("trace view a -o ./a", 2, "is the recording itself");
    sandbox.assert_fails("trace show a.json", 2, "a.json is not a tickline recording");
    sandbox.assert_fails("trace show missing", 2, "cannot read missing");
}

#[test]
fn follow_prints_events_as_they_come_and_ends_with_the_recording() {
    let sandbox = Sandbox::new();
    let recorder = record(&sandbox, "a", 1);
    let (mut follower, first) = start(&mut sandbox.command("trace show a --follow --from 3"));
    recorder.fire(1);
    recorder.finish().unwrap();
    let mut rest = String::new();
    follower
        .stdout
        .take()
        .unwrap()
        .read_to_string(&mut rest)
        .unwrap();
    assert_eq!(
        events(&format!("{first}\n{rest}")),
        ["#3 complete #2 1", "#4 fire #1"]
    );
    assert!(follower.wait().unwrap().success());
}

#[test]
fn a_file_with_no_end_is_shown_with_a_warning_until_it_is_recovered() {
    let sandbox = Sandbox::new();
    let _recorder = record(&sandbox, "live", 1);
    std::fs::copy(sandbox.path("live"), sandbox.path("a")).unwrap();
    let shown = sandbox.command("trace show a").output().unwrap();
    assert!(shown.status.success() && text(&shown.stderr).contains("stops after #3 with no end"));
    assert_eq!(sandbox.ok("trace recover a"), "a: recovered 3 events");
    assert_eq!(sandbox.ok("trace show a"), text(&shown.stdout).trim_end());
    sandbox.assert_fails("trace recover live", 2, "a recorder is still writing to it");
}

/// The seconds since the start, the host and the event, for each line of a trace.
fn traced(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let shorten = |line: &String| line.replace("2030-01-01T00:00:", "").replace('Z', "");
    events(&sandbox.ok(&format!("trace show {file}")))
        .iter()
        .map(shorten)
        .collect()
}

#[test]
fn one_trace_has_every_process_whoever_advances_or_applies_a_fault() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("create t --at {START} --trace t.mcap"));
    sandbox.detach("api", "sleep 2; sleep 5");
    sandbox.detach("db", "sleep 4");
    for words in [
        "advance t 3s",
        "clock t jump +6s --host db",
        "advance t 5s",
        "remove t",
    ] {
        sandbox.ok(words);
    }
    let expected = [
        "#1 00 [api] arm sleep at 02",
        "#2 00 [db] arm sleep at 04",
        "#3 02 [api] fire #1",
        "#4 02 [api] arm sleep at 07",
        "#5 03 [db] fault jump +6s",
        "#6 04 [db] fire #2",
        "#7 07 [api] fire #4",
    ];
    assert_eq!(traced(&sandbox, "t.mcap"), expected);
}

#[test]
fn two_runs_of_one_program_have_the_same_trace() {
    let sandbox = Sandbox::new();
    for file in ["a", "b"] {
        stdout(&mut sandbox.script(
            &format!("--at {START} --trace {file}"),
            "sleep 9 & sleep 1; kill $!; sleep 2",
        ));
    }
    assert_eq!(
        sandbox.ok("trace diff a b --times"),
        "the runs are the same: 6 events"
    );
    assert!(traced(&sandbox, "a").contains(&"#4 01 cancel #2".into()));
    sandbox.assert_fails(
        "create t --trace no/folder",
        2,
        "cannot record to no/folder",
    );
    assert!(!sandbox.path("timelines/t").exists());
}
