//! See `../README.md`. This one is a multi-thread service.

use std::sync::Arc;
use std::time::Duration;

use tickline::Scheduler;

#[tokio::main(flavor = "multi_thread", worker_threads = 2)]
async fn main() {
    let name = std::env::args().next_back().unwrap();
    let clock = Scheduler::attach().unwrap();
    let service = tokio::spawn(async move {
        let (start_ns, date_ns) = (clock.now_ns(), clock.wall_ns());
        println!("{name} start");
        let mut ticks = tickline::interval(Arc::new(clock.clone()), Duration::from_secs(1));
        for _ in 0..3 {
            ticks.tick().await;
            println!("{name} tick {}", clock.now_ns() - start_ns);
        }
        clock.own_wall().sleep_until(date_ns + 5_000_000_000).await;
        println!("{name} woke {}", clock.now_ns() - start_ns);
    });
    service.await.unwrap();
}
