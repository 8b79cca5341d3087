//! A participant that behaves in the one way that its arguments name, for `../census/`.
//! It prints times as nanoseconds of now.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tickline::{Clock, Goal, Scheduler, os, timeout};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const SECOND_NS: i64 = 1_000_000_000;

fn work_for(duration: Duration) {
    let end_ns = os::real_ns() + duration.as_nanos() as i64;
    while os::real_ns() < end_ns {}
}

/// Prints its port, and answers each two-byte request from a worker thread after `delay`.
fn serve(delay: Duration) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    println!("{}", listener.local_addr().unwrap().port());
    let (requests, worker_requests) = mpsc::channel::<TcpStream>();
    thread::spawn(move || {
        for mut stream in worker_requests {
            os::sleep(delay);
            stream.write_all(b"!").unwrap();
        }
    });
    for mut stream in listener.incoming().map(Result::unwrap) {
        while stream.read_exact(&mut [0; 2]).is_ok() {
            requests.send(stream.try_clone().unwrap()).unwrap();
        }
    }
}

/// Sends a request each second, in `writes` writes, and prints how many timed out. It then keeps
/// its connection open and idle until the first day's end.
#[tokio::main(flavor = "current_thread")]
async fn ask(clock: &Scheduler, port: u16, requests: usize, writes: usize) {
    let mut stream = tokio::net::TcpStream::connect(("127.0.0.1", port))
        .await
        .unwrap();
    let mut timeouts = 0;
    for _ in 0..requests {
        clock.sleep(Duration::from_secs(1)).await;
        for part in b"hi".chunks(2 / writes) {
            stream.write_all(part).await.unwrap();
        }
        timeouts += usize::from(
            timeout(clock, Duration::from_secs(30), stream.read_u8())
                .await
                .is_err(),
        );
    }
    println!("{timeouts} timeouts");
    clock.sleep_until(86_400 * SECOND_NS).await;
}

/// The clock's own thread takes its lock at each of these timers, while this one forks.
fn fork_beside_a_busy_clock() {
    let clock = Scheduler::system();
    let start_ns = clock.now_ns();
    for index in 0..200_000 {
        clock
            .arm(
                start_ns + index * 5_000,
                tickline::Class::Ordinary,
                tickline::Timer::Token(0),
            )
            .unwrap();
    }
    for _ in 0..300 {
        let mut status = 0;
        // SAFETY: the child uses only the clock, which is what is under test.
        unsafe {
            if libc::fork() == 0 {
                libc::alarm(20);
                libc::_exit(i32::from(clock.pending() == 0));
            }
            libc::wait(&mut status);
        }
        assert_eq!(status, 0);
    }
}

/// A program's own real sleep, which `os::sleep` would mark as tickline's.
fn nap(length: Duration) {
    let length = libc::timespec {
        tv_sec: 0,
        tv_nsec: length.subsec_nanos().into(),
    };
    // SAFETY: the pointer is valid for the call.
    unsafe { libc::nanosleep(&length, std::ptr::null_mut()) };
}

fn off_the_timeline(program: &str) -> Command {
    let mut command = Command::new(program);
    command
        .env_remove("TICKLINE_TIMELINE")
        .stdout(std::process::Stdio::null());
    command
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    if words == ["start-slowly"] {
        work_for(Duration::from_millis(200));
    }
    if words == ["back-off"] {
        (0..5).for_each(|_| nap(Duration::from_millis(4)));
    }
    let clock = Scheduler::attach().unwrap();
    let sleep = |seconds| {
        clock
            .sleep_until_blocking(clock.now_ns() + seconds * SECOND_NS)
            .unwrap()
    };
    match words[..] {
        ["sleep" | "start-slowly" | "back-off"] => sleep(1),
        ["sleep-until-one-oclock"] => {
            let sleep = clock.own_wall().sleep_until((3600 * SECOND_NS).into());
            let runtime = tokio::runtime::Builder::new_current_thread().build();
            runtime.unwrap().block_on(sleep);
        }
        ["poll"] => loop {
            nap(Duration::from_micros(900));
        },
        ["serve", delay_ms] => serve(Duration::from_millis(delay_ms.parse().unwrap())),
        ["ask", port, requests, writes] => {
            return ask(
                &clock,
                port.parse().unwrap(),
                requests.parse().unwrap(),
                writes.parse().unwrap(),
            );
        }
        ["work-for-ever"] => {
            sleep(1);
            let worker = thread::Builder::new().name("worker-2".into());
            worker
                .spawn(|| work_for(Duration::from_secs(600)))
                .unwrap()
                .join()
                .unwrap();
        }
        ["tick"] => loop {
            sleep(1);
            let _hold = clock.hold();
            work_for(Duration::from_micros(50));
        },
        ["wait-for-child"] => assert!(
            off_the_timeline("sleep")
                .arg("0.2")
                .status()
                .unwrap()
                .success()
        ),
        ["leave-a-busy-child"] => {
            let mut child = off_the_timeline("yes").spawn().unwrap();
            sleep(3600);
            child.kill().and_then(|()| child.wait()).unwrap();
        }
        ["hold"] => {
            let _hold = clock.hold();
            std::io::stdin().read_line(&mut String::new()).unwrap();
        }
        ["read"] => drop(std::io::stdin().read_line(&mut String::new())),
        ["flood"] => println!("{}", " ".repeat(1 << 20)),
        ["spin"] => while clock.now_ns() < SECOND_NS {},
        ["time-a-system-sleep"] => {
            let system = tickline::SystemClock::new();
            let (now_ns, wall_ns) = (system.now_ns(), system.wall_ns());
            system
                .sleep_until_blocking(now_ns + 10 * SECOND_NS)
                .unwrap();
            return println!(
                "{} {}",
                system.now_ns() - now_ns,
                system.wall_ns() - wall_ns
            );
        }
        ["fork-beside-a-busy-clock"] => fork_beside_a_busy_clock(),
        ["fail"] => {
            sleep(1);
            std::process::exit(3);
        }
        ["advance", ref handicap @ ..] => {
            if handicap == ["without-descriptors"] {
                let none = libc::rlimit {
                    rlim_cur: 3,
                    rlim_max: 3,
                };
                // SAFETY: the pointer is valid for the call.
                assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &none) }, 0);
                clock.set_stall_limit(Duration::from_millis(100));
            }
            if let Err(error) = clock.advance_blocking(Goal::To(clock.now_ns() + 5 * SECOND_NS)) {
                return println!("{error}");
            }
        }
        _ => panic!("no such act: {words:?}"),
    }
    println!("{}", clock.now_ns());
}
