use tickline::recording::{RecordOptions, Recorder, Recording, Replayer, Value};

use crate::mutation::fuzz;

const SAMPLES: [&str; 12] = [
    r#"{ "Password" :"a\"b", "api_key":123,"secrets":{"a":["b",4],"c":true},"d":"e"}"#,
    r#"{"inner":"{\"token\":\"long-secret-1\",\"n\":1}","again":"long-secret-1"}"#,
    "postgres://app:p@ss@db:5432/x?sslmode=off&client_secret=b%20c#top",
    "user%5Bpassword%5D=abc&user[token]=def",
    "GET /\r\nAuthorization: Bearer a b\r\nCookie: a=1; b=2\r\n",
    "Set-Cookie: sid=abc; Path=/, other=def; HttpOnly\r\n",
    "<a><ns:Password t=\"x\">abc</ns:Password><token><![CDATA[d]]></token></a>",
    "<input name=\"csrf_token\" value=\"abc\">",
    "--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\nabc\r\n--b--",
    "ALTER ROLE app PASSWORD 'it''s'",
    "insert into u (name, password) values ('a', 'b'), ($1, crypt($2))",
    "update u set api_key = %s, secret = :s, token = %(t)s where name = ?",
];

/// Each shape in which text is searched.
fn shapes(input: &[u8]) -> [Value; 3] {
    let text = Value::from(&*String::from_utf8_lossy(input));
    let params = Value::list(["a", "b"]);
    let query = Value::map([("sql", text.clone()), ("params", params)]);
    [input.into(), text, query]
}

#[test]
fn whatever_is_redacted_from_a_call_its_replay_matches() {
    fuzz(&SAMPLES, 500, |input| {
        shapes(input)
            .map(|value| {
                let recorder = Recorder::in_memory(RecordOptions::default());
                recorder.call("effect", "f", value.clone());
                let recording = Recording::from_bytes(recorder.finish().unwrap().bytes).unwrap();
                Replayer::new(&recording)
                    .call("effect", "f", value)
                    .unwrap();
                recording.entries().all(|entry| entry.unwrap().is_redacted)
            })
            .contains(&true)
    });
}

/// As when a token from one answer is sent with the next request.
#[test]
fn a_replayed_program_may_pass_on_what_was_redacted() {
    fuzz(&SAMPLES, 500, |input| {
        let recorder = Recorder::in_memory(RecordOptions::default());
        recorder.complete(recorder.call("effect", "get", 0), Ok(input.into()));
        recorder.call("effect", "put", input);
        let recording = Recording::from_bytes(recorder.finish().unwrap().bytes).unwrap();
        let replayer = Replayer::new(&recording);
        replayer.on_notice(std::sync::Arc::new(|_| {}));
        let call = replayer.call("effect", "get", 0).unwrap();
        let handed = replayer.outcome(call).unwrap().unwrap();
        replayer.call("effect", "put", handed.clone()).unwrap();
        handed != input.into()
    });
}
