//! Waits an hour in the named way, and prints the nanoseconds that passed.

#![expect(
    clippy::disallowed_methods,
    reason = "it stands for a program that does not use tickline"
)]

use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

const HOUR: Duration = Duration::from_secs(3600);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (steady, wall) = (Instant::now(), SystemTime::now());
    match std::env::args().nth(1).as_deref() {
        Some("recv_timeout") => {
            let (_sender, receiver) = mpsc::channel::<()>();
            receiver.recv_timeout(HOUR).err().ok_or("a message came")?;
        }
        Some("tokio") => tokio::runtime::Runtime::new()?.block_on(async {
            tokio::time::sleep(HOUR).await;
        }),
        _ => return Err("name a way to wait".into()),
    }
    println!(
        "{} {}",
        steady.elapsed().as_nanos(),
        wall.elapsed()?.as_nanos()
    );
    Ok(())
}
