//! No false timeout.

use tickline::Error;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

fn timeouts_between_participants(requests: usize, writes: usize) -> String {
    let stage = Stage::new();
    let port = line(&mut stage.spawn("serve 0"));
    let mut client = stage.spawn(&format!("ask {port} {requests} {writes}"));
    stage.advance_to(100 * HOUR_NS).unwrap();
    assert!(!stage.timeline.status().ran_at_real_speed);
    line(&mut client)
}

#[test]
fn ten_thousand_requests_answered_from_a_worker_thread_never_time_out() {
    assert_eq!(timeouts_between_participants(10_000, 1), "0 timeouts");
}

#[test]
fn requests_sent_as_two_small_writes_never_time_out() {
    assert_eq!(timeouts_between_participants(50, 2), "0 timeouts");
}

#[test]
fn an_advance_waits_for_an_outside_answer_and_passes_an_idle_connection() {
    let (stage, (_server, port)) = (Stage::new(), Outsider::run(&mut actor("serve 200")));
    let mut client = stage.spawn(&format!("ask {port} 3 1"));
    stage.advance_to(3 * SECOND_NS).unwrap();
    assert_eq!(line(&mut client), "0 timeouts");
    stage.advance_to(HOUR_NS).unwrap();
    assert_eq!(stage.timeline.status().held_by, None);
    assert!(!stage.timeline.status().ran_at_real_speed);
}

#[test]
fn skipping_goes_at_real_speed_for_an_outside_answer() {
    let (stage, (_server, port)) = (Stage::new(), Outsider::run(&mut actor("serve 200")));
    let mut client = stage.spawn(&format!("ask {port} 3 1"));
    stage.skip_until_ended(&mut client).unwrap();
    assert_eq!(line(&mut client), "0 timeouts");
    assert_eq!(stage.clock.now_ns(), 24 * HOUR_NS);
    assert!(stage.timeline.status().ran_at_real_speed);
}

#[test]
fn an_outside_answer_that_never_comes_is_given_up_on() {
    let (stage, (server, port)) = (Stage::new(), Outsider::run(&mut actor("serve 200")));
    signal(&server.0, libc::SIGSTOP);
    let mut client = stage.spawn(&format!("ask {port} 1 1"));
    stage.lose_patience();
    stage.advance_to(HOUR_NS).unwrap();
    assert_eq!(line(&mut client), "1 timeouts");
}

#[tokio::test]
async fn an_async_advance_serves_requests_to_its_own_process() {
    let (stage, listener) = (
        Stage::new(),
        tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(),
    );
    let mut client = stage.spawn(&format!(
        "ask {} 200 1",
        listener.local_addr().unwrap().port()
    ));
    tokio::spawn(async move {
        let mut stream = listener.accept().await.unwrap().0;
        while stream.read_u16().await.is_ok() {
            stream.write_u8(1).await.unwrap();
        }
    });
    stage.clock.advance_to(2 * HOUR_NS).await;
    assert_eq!(line(&mut client), "0 timeouts");
}

#[test]
fn run_serves_requests_to_its_own_process() {
    let stage = Stage::new();
    let served = tickline::Runner::new(stage.clock.clone()).run(|clock| {
        let stage = &stage;
        async move {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let client = stage.spawn(&format!(
                "ask {} 200 1",
                listener.local_addr().unwrap().port()
            ));
            let mut stream = listener.accept().await.unwrap().0;
            while stream.read_u16().await.is_ok() {
                stream.write_u8(1).await.unwrap();
            }
            (client, clock.now_ns())
        }
    });
    let (mut client, now_ns) = served.unwrap();
    assert_eq!(
        (line(&mut client).as_str(), now_ns),
        ("0 timeouts", 24 * HOUR_NS)
    );
}

#[test]
fn a_sync_advance_that_would_have_to_serve_names_the_async_form() {
    let (stage, listener) = (
        Stage::new(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let _client = stage.spawn(&format!(
        "ask {} 1 1",
        listener.local_addr().unwrap().port()
    ));
    let error = stage.advance_to(HOUR_NS).unwrap_err();
    assert!(
        matches!(&error, Error::NeedsAsync(text) if text.contains("\"api\"") && text.contains("async form")),
        "{error}"
    );
    assert_eq!(stage.clock.now_ns(), SECOND_NS);
    stage.timeline.finish_close();
}

#[tokio::test]
async fn a_child_blocked_on_our_pipe_fails_a_sync_advance_and_is_served_by_an_async_one() {
    let stage = Stage::new();
    let output = stage.spawn("flood").stdout.unwrap();
    assert!(matches!(
        stage.advance_to(HOUR_NS),
        Err(Error::NeedsAsync(_))
    ));
    let mut output = tokio::net::unix::pipe::Receiver::from_owned_fd(output.into()).unwrap();
    let reader = tokio::spawn(async move {
        let mut text = String::new();
        output.read_to_string(&mut text).await.map(|_| text)
    });
    stage.clock.advance_to(HOUR_NS).await;
    assert_eq!(reader.await.unwrap().unwrap().trim(), "0");
}
