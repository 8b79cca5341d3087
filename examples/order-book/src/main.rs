//! A small order book that publishes once a second. A replay prints what the live run printed.
//!
//! ```sh
//! order-book orders 500 | order-book record run.mcap
//! order-book replay run.mcap
//! ```

mod book;

use std::io::Write;
use std::os::fd::BorrowedFd;
use std::process::ExitCode;
use std::time::Duration;

use book::Engine;
use rustix::event::{PollFd, PollFlags, poll};
use tickline::recording::RecordOptions;
use tickline::{Rng, Scheduler, Session};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["orders", count] => send_orders(count),
        ["record", path] => record(path),
        ["replay", path] => replay(path),
        _ => Err("usage: order-book orders COUNT | record FILE | replay FILE".into()),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// The live loop: orders from standard input, and timers from the system clock.
fn record(path: &str) -> Result {
    let clock = Scheduler::system();
    let session = Session::record(&clock, path, RecordOptions::default())?;
    let engine = Engine::start(&session)?;
    // SAFETY: the descriptor is the clock's, which outlives the loop.
    let sources = [
        unsafe { BorrowedFd::borrow_raw(clock.fd()?) },
        rustix::stdio::stdin(),
    ];
    let (mut buffer, mut unread) = ([0; 4096], Vec::new());
    loop {
        let mut ready = sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN));
        rustix::io::retry_on_intr(|| poll(&mut ready, None))?;
        clock.dispatch()?;
        if ready[1].revents().is_empty() {
            continue;
        }
        match rustix::io::read(sources[1], &mut buffer)? {
            0 => return Ok(session.finish()?),
            length => unread.extend(&buffer[..length]),
        }
        while let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
            engine.handle(&unread[..end])?;
            unread.drain(..=end);
        }
    }
}

fn replay(path: &str) -> Result {
    let session = Session::replay(path)?;
    let engine = Engine::start(&session)?;
    let replayed = session.feed(|_, line| engine.handle(line.as_bytes().unwrap_or_default()))?;
    eprintln!("{} checkpoints matched", replayed.checkpoints);
    Ok(())
}

/// Random orders at random real intervals, about a hundred a second.
fn send_orders(count: &str) -> Result {
    let mut rng = Rng::new(tickline::os::real_date_ns() as u64);
    let mut below = |limit: u32| rng.next_u32() % limit;
    for _ in 0..count.parse::<u64>()? {
        tickline::os::sleep(Duration::from_micros(below(20_000).into()));
        let side = ["buy", "sell"][below(2) as usize];
        writeln!(
            std::io::stdout(),
            "{side} {} {}",
            1 + below(9),
            95 + below(11)
        )?;
    }
    Ok(())
}
