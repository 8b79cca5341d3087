//! When time may move on a shared timeline, judged with real processes.
#![cfg(target_os = "linux")]
#![allow(clippy::zombie_processes, reason = "closing the timeline ends them")]

mod crowds;
mod life;
mod mishaps;
mod obstacles;
mod outside;
mod requests;

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::sync::{RwLock, mpsc};
use std::time::Duration;

use tickline::{Goal, Notice, Result, SharedTimeline, SpawnOptions, VirtualClock};

const SECOND_NS: i64 = 1_000_000_000;
const HOUR_NS: i64 = 3600 * SECOND_NS;
const LINKED: SpawnOptions<'_> = SpawnOptions {
    host: "api",
    preload: false,
};

/// A shared clock at 0.
struct Stage {
    clock: VirtualClock,
    timeline: SharedTimeline,
    notices: mpsc::Receiver<Notice>,
    _turn: Box<dyn std::any::Any>,
}

static TURNS: RwLock<()> = RwLock::new(());

impl Stage {
    fn new() -> Self {
        Self::in_turn(Box::new(TURNS.read()))
    }

    /// For a test in which all of this process's threads count, as those of other tests would.
    fn alone() -> Self {
        Self::in_turn(Box::new(TURNS.write()))
    }

    fn in_turn(turn: Box<dyn std::any::Any>) -> Self {
        let (clock, (sender, notices)) = (VirtualClock::new(0), mpsc::channel());
        clock.on_notice(move |notice| drop(sender.send(notice.clone())));
        Self {
            timeline: clock.share().unwrap(),
            clock,
            notices,
            _turn: turn,
        }
    }

    fn spawn(&self, act: &str) -> Child {
        self.timeline.spawn(&mut actor(act), LINKED).unwrap()
    }

    fn advance_to(&self, time_ns: i64) -> Result<()> {
        self.clock.advance_blocking(Goal::To(time_ns))
    }

    /// Lets what was spawned start, under the usual limit, and then shortens the limit.
    fn lose_patience(&self) {
        self.advance_to(0).unwrap();
        self.clock.set_stall_limit(Duration::from_millis(500));
    }

    fn skip_until_ended(&self, child: &mut Child) -> Result<()> {
        self.clock
            .advance_until_blocking(Some(48 * HOUR_NS), || child.try_wait().unwrap().map(drop))
    }
}

/// A server that is not on the timeline.
struct Outsider(Child);

impl Outsider {
    /// Also gives the address that it prints.
    fn run(command: &mut Command) -> (Self, String) {
        let mut server = command.spawn().unwrap();
        let address = line(&mut server);
        (Self(server), address)
    }
}

impl Drop for Outsider {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

fn actor(act: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_actor"));
    command
        .args(act.split(' '))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    command
}

/// The child's next line, without reading past it.
fn line(child: &mut Child) -> String {
    let (mut line, mut byte) = (String::new(), [0]);
    while child.stdout.as_mut().unwrap().read(&mut byte).unwrap() == 1 && byte != *b"\n" {
        line.push(byte[0].into());
    }
    line
}

fn signal(child: &Child, signal: i32) {
    // SAFETY: `kill` takes two integers, and the child has not been reaped.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}
