//! See `../README.md`.

use std::process::Command;
use std::time::Duration;

use tickline::{Clock, Result, SpawnOptions, VirtualClock};

const START_NS: i64 = 1_893_456_000_000_000_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let clock = VirtualClock::new(START_NS);
    let timeline = clock.share()?;
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    for words in arguments.split(|word| word == "--") {
        let options = SpawnOptions {
            host: &words[0],
            preload: false,
        };
        timeline.spawn(Command::new(&words[1]).args(&words[2..]), options)?;
    }
    let timed = clock.clone();
    tokio::spawn(async move {
        timed.sleep(Duration::from_secs(2)).await;
        println!("advancer timer {}", timed.now_ns() - START_NS);
    });
    clock.advance(Duration::from_secs(4)).await;
    clock.wall(None)?.jump(500_000_000)?;
    clock.advance(Duration::from_secs(2)).await;
    println!("advancer done {}", clock.now_ns() - START_NS);
    timeline.close_async().await;
    Ok(())
}
