//! No false timeout when the answer comes from outside, however it travels.

use std::thread;

use super::*;

fn python(script: &str) -> Command {
    let mut command = Command::new("python3");
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/sharing/programs");
    command.args(["-S", &format!("{folder}/{script}")]);
    command.stdout(Stdio::piped());
    command
}

/// Every request is answered, and then an hour passes on the idle connection with no notice.
fn assert_answered(transport: &str, style: &str, requests: &[&str]) {
    let server =
        (transport != "child").then(|| Outsider::run(python("outsider.py").arg(transport)));
    let address = server.as_ref().map_or("0.1", |(_, address)| address);
    let (stage, mut client) = (Stage::new(), python("asker.py"));
    client.args([transport, style, address]).args(requests);
    let mut client = stage.timeline.spawn(&mut client, "api").unwrap();
    stage.advance_to(2 * HOUR_NS).unwrap();
    let expected = vec!["ok"; requests.len()].join(" ");
    assert_eq!(line(&mut client), expected, "{transport}, {style}");
    assert!(client.wait().unwrap().success());
    assert_eq!(stage.notices.try_recv().ok(), None, "{transport}, {style}");
}

/// They spend their time waiting, so all go at once.
fn assert_all_answered(cases: &[(&str, &str, &[&str])]) {
    thread::scope(|scope| {
        for (transport, style, requests) in cases {
            scope.spawn(|| assert_answered(transport, style, requests));
        }
    });
}

#[test]
fn an_answer_that_pauses_part_way_is_awaited() {
    assert_all_answered(&[
        ("tcp", "loop", &["0 0.05"]),
        ("tcp6", "loop", &["0 0.05"]),
        ("tcp-mapped", "read", &["0 0.7"]),
        ("unix", "loop", &["0 0.05"]),
    ]);
}

#[test]
fn a_query_over_udp_or_a_unix_socket_and_a_childs_output_are_awaited() {
    assert_all_answered(&[
        // An answer of 0.7 s takes longer than one that is only possible would be given. The first
        // exchange on a socket may be over before the census has met it.
        ("udp", "loop", &["0.02 0", "0.02 0", "0.7 0"]),
        ("udp", "read", &["0.7 0"]),
        ("udp-unconnected", "loop", &["0.05 0"]),
        ("unix", "loop", &["0.05 0", "0.7 0"]),
        ("unix-unaccepted", "loop", &["0 0"]),
        ("child", "read", &[""]),
        ("child", "loop", &[""]),
    ]);
}

/// A thread other than the main one calls `exec`. Then the main thread ends, and a thread with
/// brackets in its name asks through descriptor 0.
#[test]
fn so_is_the_request_of_a_process_that_is_hard_to_read() {
    assert_answered("tcp", "odd", &["0.05 0"]);
}

#[test]
fn a_preloaded_read_from_a_silent_child_is_given_up_on() {
    let (stage, mut client) = (Stage::new(), python("asker.py"));
    client.args(["child", "read", "silent", ""]);
    let mut client = stage.timeline.spawn(&mut client, "api").unwrap();
    // It is longer than the second after which the preload makes its call again.
    stage.clock.set_stall_limit(Duration::from_millis(1500));
    while let Err(error) = stage.advance_to(HOUR_NS) {
        assert!(matches!(error, tickline::Error::Stalled(_)), "{error}");
    }
    assert_eq!(line(&mut client), "-timeout");
}

#[tokio::test]
async fn a_request_made_for_another_timeline_in_this_process_does_not_hold_this_one() {
    use std::io::Write;
    let (_server, port) = Outsider::run(&mut actor("serve 600000"));
    let mut others = std::net::TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    others.write_all(b"hi").unwrap();
    let stage = Stage::new();
    stage.skip_until_ended(&mut stage.spawn("sleep")).unwrap();
    let mut sleeper = stage.spawn("sleep");
    stage.clock.set_stall_limit(Duration::from_secs(3600));
    stage.clock.advance_to(HOUR_NS).await;
    assert_eq!(line(&mut sleeper), (2 * SECOND_NS).to_string());
    assert!(!stage.timeline.status().ran_at_real_speed);
}
