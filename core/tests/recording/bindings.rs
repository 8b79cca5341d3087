//! What the Python and JavaScript packages ask of a recorder and a replayer.

use std::sync::Arc;
use std::time::Duration;

use tickline::recording::{
    REDACTED, RecordOptions, Recorder, Recording, Redaction, Replayer, Value,
};

fn finished(recorder: &Recorder) -> Recording {
    Recording::from_bytes(recorder.finish().unwrap().bytes).unwrap()
}

#[test]
fn an_argument_is_redacted_by_the_name_of_its_parameter() {
    let recorder = Recorder::in_memory(RecordOptions {
        redaction: Redaction::default().rule("names", "pin").unwrap(),
        ..RecordOptions::default()
    });
    let mut arguments = Value::list(["ada", "hunter2", "1234"]);
    let names = ["user", "password", "pin"].map(String::from);
    recorder.redact_parameters(&names, &mut arguments);
    recorder.call("effect", "log in", arguments);

    let recording = finished(&recorder);
    let moment = recording.history(None).unwrap().timeline()[0].to_value();
    let redacted = Value::list(["ada", REDACTED, REDACTED]);
    assert_eq!(moment.get("value"), Some(&redacted));
    let again = Value::list(["ada", "other", "9"]);
    assert_eq!(
        Replayer::new(&recording).call("effect", "log in", again),
        Ok(1)
    );
}

#[test]
fn a_file_that_cannot_be_opened_is_the_recorders_failure() {
    let options = RecordOptions {
        on_notice: Some(Arc::new(|_| {})),
        ..RecordOptions::default()
    };
    let recorder = Recorder::create_or_report("no/such/folder/run.mcap", options);
    assert_eq!(recorder.call("effect", "price", 1), 0);
    let failure = recorder.finish().unwrap_err().to_string();
    assert!(failure.contains("no/such/folder/run.mcap"), "{failure}");
}

#[test]
fn a_program_cannot_outlast_its_recording_by_more_than_the_stall_limit() {
    let replayer = Replayer::new(&finished(&Recorder::in_memory(RecordOptions::default())));
    assert_eq!(replayer.linger(), Ok(Duration::ZERO));
    replayer.set_stall_limit(Duration::ZERO);
    assert!(replayer.linger().is_err());
    let expected = replayer.divergence().unwrap().expected;
    assert_eq!(expected, "the end of the recording");
}
