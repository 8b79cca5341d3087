//! Law 8 on tokio: work outside the runtime does not meet a timeout, and cannot hang a test.
#![cfg(all(target_os = "linux", feature = "tokio"))]

use std::time::Duration;

use tickline::{Clock, VirtualClock, timeout};
use tokio::process::Command;

const LIMIT: Duration = Duration::from_secs(60);

async fn child_ends() -> bool {
    let status = Command::new("sleep").arg("0.05").status().await;
    status.unwrap().success()
}

async fn child_answers() -> bool {
    let mut command = Command::new("sh");
    let output = command.args(["-c", "sleep 0.05; echo done"]).output().await;
    output.unwrap().stdout == b"done\n"
}

async fn file_is_read() -> bool {
    let folder = tokio::fs::read_dir(".").await;
    folder.is_ok() && tokio::fs::read("Cargo.toml").await.is_ok()
}

async fn name_is_looked_up() -> bool {
    tokio::net::lookup_host("localhost:80").await.is_ok()
}

macro_rules! is_waited_for {
    ($($work:ident),*) => {$(
        mod $work {
            use super::*;

            #[test]
            fn in_run() {
                let ended = tickline::run(0, |clock| async move { timeout(&clock, LIMIT, $work()).await });
                assert_eq!(ended, Ok(true));
            }

            #[tokio::test]
            async fn in_an_advance() {
                let clock = VirtualClock::new(0);
                let work = timeout(&clock, LIMIT, $work());
                assert_eq!(clock.advance_until(work, 2 * LIMIT).await, Ok(Ok(true)));
            }
        }
    )*};
}

is_waited_for!(child_ends, child_answers, file_is_read, name_is_looked_up);

#[test]
#[should_panic(expected = "the test fails")]
fn a_failure_in_run_does_not_wait_for_a_blocking_task_that_sleeps() {
    tickline::run(0, |clock| async move {
        let sleeper = clock.clone();
        tokio::task::spawn_blocking(move || sleeper.sleep_until_blocking(10));
        clock.sleep_until(5).await;
        panic!("the test fails");
    })
}
