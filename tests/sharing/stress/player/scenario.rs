//! The advancer of the scenario in `../README.md`, and its Rust client.

use std::fs::{self, File};
use std::process::Command;
use std::time::Duration;

use tickline::{Clock, Goal, Result, Scheduler, SpawnOptions, timeout};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::SECOND_NS;

/// Runs each plan on a thread and a timeline of its own, as `cargo test` would.
pub fn conduct_all(plans: &[&str]) -> Result<()> {
    std::thread::scope(|scope| {
        let start = |plan| scope.spawn(move || conduct(plan));
        let threads: Vec<_> = plans.iter().copied().map(start).collect();
        (threads.into_iter()).try_for_each(|thread| thread.join().unwrap())
    })
}

/// A plan's first line is how many seconds to advance. Each other has a host, `linked` or
/// `preloaded`, and a command, with tabs between. The first command is the server's.
fn conduct(plan: &str) -> Result<()> {
    let text = fs::read_to_string(plan).unwrap();
    let mut lines = text.lines();
    let seconds: i64 = lines.next().unwrap().parse().unwrap();
    let log = (File::options().append(true).create(true)).open(format!("{plan}.log"));
    let (log, clock) = (log.unwrap(), Scheduler::new_virtual(0)?);
    clock.set_stall_limit(Duration::from_secs(100));
    let timeline = clock.share()?;
    let start = |line: &str| {
        let words: Vec<_> = line.split('\t').collect();
        let (host, preload) = (words[0], words[1] == "preloaded");
        let mut command = Command::new(words[2]);
        command.args(&words[3..]).arg(format!("{plan}.port"));
        command.stdout(log.try_clone().unwrap());
        timeline.spawn(&mut command, SpawnOptions { host, preload })
    };
    let children = lines.map(start).collect::<Result<Vec<_>>>()?;
    clock.advance_blocking(Goal::To(seconds * SECOND_NS))?;
    assert!(!timeline.status().ran_at_real_speed);
    drop(timeline);
    (children.into_iter()).for_each(|mut child| drop(child.wait()));
    Ok(())
}

#[tokio::main(flavor = "multi_thread", worker_threads = 2)]
pub async fn ask(port_file: &str) -> Result<()> {
    let (clock, host) = (
        Scheduler::attach()?,
        std::env::var("TICKLINE_HOST").unwrap(),
    );
    loop {
        clock.sleep(Duration::from_secs(1)).await;
        let port: u16 = fs::read_to_string(port_file).unwrap().parse().unwrap();
        let name = host.clone();
        let exchange = tokio::spawn(async move {
            let mut stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            stream.write_all(name.as_bytes()).await.unwrap();
            stream.read_u8().await.unwrap()
        });
        let answer = timeout(&clock, Duration::from_secs(2), exchange).await;
        let outcome = answer.map_or("timeout", |_| "answer");
        println!("{} {host} {outcome}", clock.now_ns() / 1_000_000);
    }
}
