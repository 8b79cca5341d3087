use std::io::{Read, Write};

use flate2::Compression;
use tickline::NoticeKind;
use tickline::recording::{REDACTED, RecordOptions, Recording, Redaction, Replayer, Value};

use crate::{entries, notices, record, record_with};

fn written_with(redaction: Redaction, value: impl Into<Value>) -> Value {
    let options = RecordOptions {
        redaction,
        ..RecordOptions::default()
    };
    let bytes = record_with(options, |recorder| recorder.input("in", value));
    entries(&Recording::from_bytes(bytes).unwrap())[0]
        .event
        .value()
        .unwrap()
        .clone()
}

fn written(value: impl Into<Value>) -> Value {
    written_with(Redaction::default(), value)
}

/// With `X` for the stand-in.
fn shown(value: impl Into<Value>) -> String {
    written(value).to_string().replace(REDACTED, "X")
}

fn message(headers: &[(&str, &str)], body: impl Into<Value>) -> Value {
    let pairs = headers
        .iter()
        .map(|&(name, value)| Value::list([name, value]));
    Value::map([("headers", Value::list(pairs)), ("body", body.into())])
}

#[test]
fn secrets_in_text_go_and_every_other_byte_stays() {
    let cases = [
        (
            r#"{ "Password" :"a\"b", "n":1.50}"#,
            r#"{ "Password" :"X", "n":1.50}"#,
        ),
        (
            r#"{"api_key":123,"secrets":{"a":["b",4],"c":true},"d":"e"}"#,
            r#"{"api_key":0,"secrets":{"a":["X",0],"c":true},"d":"e"}"#,
        ),
        (
            r#"{"inner":"{\"token\":\"a\\\"b\",\"n\":1}"}"#,
            r#"{"inner":"{\"token\":\"X\",\"n\":1}"}"#,
        ),
        (r#"{"accessToken":"cut sho"#, r#"{"accessToken":"X"#),
        (
            "postgres://app:p@ss@db:5432/x?sslmode=off",
            "postgres://X@db:5432/x?sslmode=off",
        ),
        (
            "/login?user=a&client_secret=b%20c&x=1#top",
            "/login?user=a&client_secret=X&x=1#top",
        ),
        (
            "user%5Bpassword%5D=abc&user[token]=def",
            "user%5Bpassword%5D=X&user[token]=X",
        ),
        (
            "host=db password=abc user=app",
            "host=db password=X user=app",
        ),
        (
            "GET /\r\nAuthorization: Bearer a b\r\nCookie: a=1; b=2\r\n",
            "GET /\r\nAuthorization: X\r\nCookie: a=X; b=X\r\n",
        ),
        (
            "<a><ns:Password t=\"x\">abc</ns:Password></a>",
            "<a><ns:Password t=\"x\">X</ns:Password></a>",
        ),
        (
            "<input name=\"csrf_token\" value=\"abc\">",
            "<input name=\"csrf_token\" value=\"X\">",
        ),
        (
            "--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\nabc\r\n--b--",
            "--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\nX\r\n--b--",
        ),
        (
            "ALTER ROLE app PASSWORD 'it''s'",
            "ALTER ROLE app PASSWORD 'X'",
        ),
        (
            "insert into u (name, password) values ('a', 'b'), ('c', 'd')",
            "insert into u (name, password) values ('a', 'X'), ('c', 'X')",
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(written(text), expected.replace('X', REDACTED).into());
    }
}

#[test]
fn what_only_looks_like_a_secret_stays() {
    for text in [
        r#"{"token_type":"Bearer","max_tokens":5,"has_password":true,"secretary":"Ann"}"#,
        r#"{"label":"Password:","link":"/reset?token=","n":"1"}"#,
        "Unexpected token: } in JSON",
        "select 1 from u where token=$1 and password = %s and name = 'a'",
        "https://example.com/@ann?to=a@b.c",
    ] {
        assert_eq!(written(text), text.into());
    }
}

#[test]
fn headers_and_fields_keep_their_shape() {
    let headers = [
        ("Authorization", "Basic abc"),
        ("set-cookie", "sid=abc; Path=/; HttpOnly"),
        ("X-Api-Key", "k"),
        ("accept", "*/*"),
    ];
    assert_eq!(
        shown(message(
            &headers,
            Value::map([("credentials", Value::map([("pin", 1234.into())]))])
        )),
        r#"{"headers": [["Authorization", "X"], ["set-cookie", "sid=X; Path=/; HttpOnly"], ["X-Api-Key", "X"], ["accept", "*/*"]], "body": {"credentials": {"pin": "X"}}}"#
    );
}

#[test]
fn database_parameters_and_columns_are_found_by_their_names() {
    let params = |sql: &str, params: Value| {
        let call = written(Value::map([("sql", sql.into()), ("params", params)]));
        call.get("params")
            .unwrap()
            .to_string()
            .replace(REDACTED, "X")
    };
    let two = || Value::list(["a", "b"]);
    assert_eq!(
        params(
            "INSERT INTO u (name, password) VALUES ($1, crypt($2))",
            two()
        ),
        r#"["a", "X"]"#
    );
    assert_eq!(
        params("update u set api_key = %s where name = %s", two()),
        r#"["X", "b"]"#
    );
    assert_eq!(
        params("select token from u where a = ? and b = ?", two()),
        r#"["a", "b"]"#
    );
    assert_eq!(
        params(
            "insert into u (token, n) values (?, ?)",
            Value::list([two(), two()])
        ),
        r#"[["X", "b"], ["X", "b"]]"#
    );
    assert_eq!(
        params(
            "select 1 where secret = :s",
            Value::map([("s", "a".into())])
        ),
        r#"{"s": "X"}"#
    );
    let result = Value::map([
        ("columns", Value::list(["password_hash", "name"])),
        ("rows", Value::list([two()])),
    ]);
    assert_eq!(
        shown(result),
        r#"{"columns": ["password_hash", "name"], "rows": [["X", "b"]]}"#
    );
}

fn pack(encoding: &str, plain: &[u8]) -> Vec<u8> {
    let level = Compression::best();
    drain(match encoding {
        "gzip" => Box::new(flate2::read::GzEncoder::new(plain, level)),
        "deflate" => Box::new(flate2::read::ZlibEncoder::new(plain, level)),
        "br" => Box::new(brotli::CompressorReader::new(plain, 4096, 9, 22)),
        _ => {
            return ruzstd::encoding::compress_to_vec(
                plain,
                ruzstd::encoding::CompressionLevel::Fastest,
            );
        }
    })
}

fn unpack(encoding: &str, packed: &[u8]) -> Vec<u8> {
    drain(match encoding {
        "gzip" => Box::new(flate2::read::GzDecoder::new(packed)),
        "deflate" => Box::new(flate2::read::ZlibDecoder::new(packed)),
        "br" => Box::new(brotli::Decompressor::new(packed, 4096)),
        _ => Box::new(ruzstd::decoding::StreamingDecoder::new(packed).unwrap()),
    })
}

fn drain(mut reader: Box<dyn Read + '_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_compressed_body_is_redacted_inside_and_still_matches() {
    for encoding in ["gzip", "deflate", "br", "zstd"] {
        let request = |json: &str| {
            let body = pack(encoding, json.as_bytes());
            message(
                &[
                    ("Content-Encoding", encoding),
                    ("Content-Length", &body.len().to_string()),
                ],
                body,
            )
        };
        let kept = written(request(r#"{"token":"abc","n":1}"#));
        let body = kept.get("body").unwrap().as_bytes().unwrap();
        assert_eq!(unpack(encoding, body), br#"{"token":"__redacted__","n":1}"#);
        assert!(
            kept.to_string()
                .contains(&format!(r#"["Content-Length", "{}"]"#, body.len()))
        );
        assert_eq!(written(request(r#"{"n":1}"#)), request(r#"{"n":1}"#));

        let recording = record(|recorder| {
            _ = recorder.call("http", "POST", request(r#"{"token":"abc","n":1}"#))
        });
        let matches = |json| {
            Replayer::new(&recording)
                .call("http", "POST", request(json))
                .is_ok()
        };
        assert!(
            matches(r#"{"token":"a longer one","n":1}"#)
                && matches(r#"{"token":"__redacted__","n":1}"#)
        );
        assert!(!matches(r#"{"token":"abc","n":2}"#));
    }
}

#[test]
fn a_body_that_is_cut_short_or_too_large_to_search_keeps_no_secret() {
    let packed = pack("gzip", b"password=abc&n=1");
    assert_eq!(
        unpack(
            "gzip",
            written(&packed[..packed.len() - 6]).as_bytes().unwrap()
        ),
        b"password=__redacted__&n=1"
    );
    let mut megabyte = flate2::write::GzEncoder::new(Vec::new(), Compression::fast());
    megabyte.write_all(&vec![0; 1 << 20]).unwrap();
    let bomb = megabyte.finish().unwrap().repeat(1000);
    assert_eq!(
        unpack("gzip", written(bomb).as_bytes().unwrap()),
        REDACTED.as_bytes()
    );
}

#[test]
fn a_token_that_travels_on_stays_out_and_the_replay_says_so_once() {
    let recording = record(|recorder| {
        let login = recorder.call("http", "POST /login", Value::Null);
        recorder.complete(login, Ok(Value::map([("token", "tk-12345678".into())])));
        let session = recorder.call("http", "GET /sessions/tk-12345678", Value::Null);
        recorder.complete(session, Ok("hello, tk-12345678".into()));
    });
    assert!(!format!("{:?}", entries(&recording)).contains("tk-1"));
    let (replayer, (handler, told)) = (Replayer::new(&recording), notices());
    replayer.on_notice(handler);
    let call = |name: &str| {
        replayer
            .outcome(replayer.call("http", name, Value::Null).unwrap())
            .unwrap()
            .unwrap()
    };
    call(&format!(
        "GET /sessions/{}",
        call("POST /login").get("token").unwrap().as_str().unwrap()
    ));
    assert_eq!(replayer.finish().unwrap().redacted, [2, 4]);
    let kinds: Vec<_> = told
        .lock()
        .unwrap()
        .iter()
        .map(|notice| notice.kind)
        .collect();
    assert_eq!(kinds, [NoticeKind::Redacted]);
}

#[test]
fn rules_can_be_added_and_a_replay_needs_none_of_them() {
    let rules = Redaction::default()
        .name("SSN")
        .unwrap()
        .keep("page_token")
        .unwrap();
    let rules = rules
        .value("swordfish")
        .unwrap()
        .pattern(r"card (\d+)")
        .unwrap();
    let text = "/swordfish/a?ssn=1&page_token=2&q=card 4111";
    let options = RecordOptions {
        redaction: rules,
        ..RecordOptions::default()
    };
    let recording = Recording::from_bytes(record_with(options, |recorder| {
        _ = recorder.call("http", "GET", text)
    }))
    .unwrap();
    assert_eq!(
        entries(&recording)[0]
            .event
            .value()
            .unwrap()
            .as_str()
            .unwrap()
            .replace(REDACTED, "X"),
        "/X/a?ssn=X&page_token=2&q=card X"
    );
    assert_eq!(
        written_with(recording.start().redaction.clone(), "swordfish"),
        "swordfish".into()
    );
    let matches = |text: &str| Replayer::new(&recording).call("http", "GET", text).is_ok();
    assert!(
        matches(text) && !matches(&text.replace("=2", "=3")) && !matches(&format!("{text}&more=1"))
    );
    assert!(Redaction::default().pattern("(").is_err() && Redaction::default().name("--").is_err());
}

#[test]
fn redaction_can_be_turned_off() {
    assert_eq!(
        written_with(Redaction::off(), "password=abc"),
        "password=abc".into()
    );
}

#[test]
fn no_text_upsets_the_search_and_a_redacted_call_matches_itself() {
    let pieces = [
        "password",
        "token",
        "cookie",
        "name",
        "=",
        ":",
        ">",
        "<",
        "\"",
        "'",
        "\\",
        "://",
        "@",
        "{",
        "[",
        "]",
        "}",
        ",",
        ";",
        "&",
        " ",
        "\n",
        "é",
        "1",
        "select ",
        "(",
        ")",
        "a1b2c3d4e5",
    ];
    let mut rng = tickline::Rng::new(7);
    for _ in 0..3000 {
        let text: String = (0..14)
            .map(|_| pieces[rng.next_u32() as usize % pieces.len()])
            .collect();
        let recording = record(|recorder| _ = recorder.call("effect", "f", &*text));
        assert_eq!(
            Replayer::new(&recording).call("effect", "f", &*text),
            Ok(1),
            "{text:?}"
        );
    }
}

#[test]
fn a_long_password_in_a_url_goes_and_a_deep_body_is_searched_once() {
    assert_eq!(
        shown(format!("pg://app:{}@db", "a".repeat(2000))),
        "\"pg://X@db\""
    );
    // Searching each level afresh would take hours.
    let deep = "\"token\":{".repeat(200_000);
    assert_eq!(written(&*deep), deep.into());
}
