//! A recording of each version of the format, which every later release must replay.

use std::path::{Path, PathBuf};

use tickline::recording::{
    Due, FORMAT_VERSION, Recording, Replayer, Turn, Value, write_json_lines,
};

fn stored(version: u32, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(format!("../tests/recording/stored/v{version}/{name}"))
}

#[test]
fn every_version_reads_as_it_always_has() {
    for version in 1..=FORMAT_VERSION {
        let (recording, mut lines) = (
            Recording::open(stored(version, "events.mcap")).unwrap(),
            Vec::new(),
        );
        write_json_lines(recording.entries(), &mut lines).unwrap();
        let expected = std::fs::read_to_string(stored(version, "events.jsonl")).unwrap();
        assert_eq!(String::from_utf8(lines).unwrap(), expected);
        // The last event is past a mark, so this state comes from the mark.
        let state = recording.state(None).unwrap();
        assert_eq!(
            [state.checkpoints, state.timers, state.calls, state.faults].map(|list| list.len()),
            [1; 4]
        );
    }
}

#[test]
fn version_1_replays() {
    let replayer = Replayer::open(stored(1, "events.mcap")).unwrap();
    assert_eq!(replayer.read("Date.now"), Ok(1_893_456_000_000_i64.into()));
    assert_eq!(replayer.draw("Math.random"), Ok(0.1.into()));
    let once = replayer
        .arm("once", Due::At(1_893_456_001_000_000_000))
        .unwrap();
    let dropped = replayer.arm("dropped", Due::After(5_000_000)).unwrap();
    replayer.arm("every", Due::Every(60_000_000_000)).unwrap();
    replayer.cancel(dropped).unwrap();
    let login = Value::map(
        [
            ("user", "ann"),
            ("password", "another"),
            ("pin", "1"),
            ("memo", "card 2"),
        ]
        .map(|(key, text)| (key, text.into())),
    );
    let login = replayer.call("http", "POST /login", login).unwrap();
    let query = replayer.call("db", "select 1", Value::Null).unwrap();
    assert_eq!(replayer.outcome(query), Ok(Err("refused".into())));
    assert_eq!(replayer.outcome(login), Ok(Ok(200.into())));
    assert_eq!(
        replayer.turn(),
        Ok(Turn::Fire {
            timer: once,
            deadline_ns: Some(1_893_456_001_000_000_000)
        })
    );
    assert_eq!(
        replayer.turn(),
        Ok(Turn::Fault {
            host: "db".into(),
            fault: "jump +6s".into()
        })
    );
    assert!(matches!(replayer.turn(), Ok(Turn::Input { name, .. }) if name == "values"));
    replayer.checkpoint("state", u64::MAX).unwrap();
    replayer.call("effect", "unanswered", Value::Null).unwrap();
    assert_eq!(replayer.finish().unwrap().events, 15);
}
