//! A process full of sleeping threads, one of which is woken in the way that the arguments name.
//! It prints how often time moved before that thread had done its work. For `../census/crowds.rs`.

use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI64, AtomicUsize};
use std::sync::{LazyLock, mpsc};
use std::thread;
use std::time::Duration;

use tickline::{Scheduler, os};

const SECOND_NS: i64 = 1_000_000_000;
const ROUNDS: usize = 60;
const THREADS: usize = 20;

static CLOCK: LazyLock<Scheduler> = LazyLock::new(|| Scheduler::attach().unwrap());
static DONE: AtomicUsize = AtomicUsize::new(0);
static DONE_AT_NS: AtomicI64 = AtomicI64::new(0);

/// Mostly ends before the kernel has charged the process for any of it.
extern "C" fn work(_: i32) {
    let end_ns = os::real_ns() + 500_000;
    while os::real_ns() < end_ns {
        thread::yield_now();
    }
    DONE_AT_NS.store(CLOCK.now_ns(), SeqCst);
    DONE.fetch_add(1, SeqCst);
}

fn sleep(seconds: u64) {
    if std::env::var_os("LD_PRELOAD").is_some() {
        #[allow(clippy::disallowed_methods, reason = "it is preloaded")]
        return thread::sleep(Duration::from_secs(seconds));
    }
    let deadline_ns = CLOCK.now_ns() + seconds as i64 * SECOND_NS;
    CLOCK.sleep_until_blocking(deadline_ns).unwrap();
}

/// Wakes a thread each second.
fn count_late(wake: impl Fn(usize)) {
    let is_late = |round: &usize| {
        let now_ns = CLOCK.now_ns();
        wake(*round);
        sleep(1);
        (DONE.load(SeqCst), DONE_AT_NS.load(SeqCst)) != (round + 1, now_ns)
    };
    println!("{} late", (0..ROUNDS).filter(is_late).count());
}

fn block_signal() {
    // SAFETY: the set is valid for the calls.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, libc::SIGUSR1);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
}

fn crowd(body: fn()) -> Vec<libc::pthread_t> {
    let threads = (0..THREADS).map(|_| thread::spawn(body));
    threads.map(|thread| thread.into_pthread_t()).collect()
}

fn main() {
    let way = std::env::args().nth(1).unwrap();
    let _ = CLOCK.now_ns();
    if way.contains("signal") {
        // SAFETY: the handler reads clocks and stores to atomics.
        unsafe { libc::signal(libc::SIGUSR1, work as *const () as usize) };
    }
    let sleepers = crowd(|| sleep(1_000_000));
    match way.as_str() {
        "timer" => {
            let (sender, times) = mpsc::channel();
            for second in 1..=ROUNDS as u64 {
                let sender = sender.clone();
                thread::spawn(move || {
                    sleep(second);
                    work(0);
                    sender.send(CLOCK.now_ns() != second as i64 * SECOND_NS)
                });
            }
            sleep(1000);
            println!(
                "{} late",
                ROUNDS - times.try_iter().filter(|&late| !late).count()
            );
        }
        "lock" => {
            let channel = |_| {
                let (sender, orders) = mpsc::channel();
                thread::spawn(move || orders.iter().for_each(|()| work(0)));
                sender
            };
            let workers: Vec<_> = (0..THREADS).map(channel).collect();
            sleep(1);
            count_late(|round| workers[round % THREADS].send(()).unwrap());
        }
        "thread-signal" => {
            sleep(1);
            // SAFETY: the threads never end.
            count_late(|round| unsafe {
                libc::pthread_kill(sleepers[round % THREADS], libc::SIGUSR1);
            });
        }
        "process-signal" => {
            block_signal();
            sleep(1);
            // SAFETY: it takes two integers.
            count_late(|_| unsafe {
                libc::kill(libc::getpid(), libc::SIGUSR1);
            });
        }
        _ => panic!("no such way: {way}"),
    }
}
