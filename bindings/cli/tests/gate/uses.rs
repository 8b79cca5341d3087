//! Instant::now() in a comment.
use std::sync::{Condvar, mpsc};
use std::time::{self, Duration, Instant, SystemTime as Date};
use std::thread::{self, sleep};

type Mark = std::time::Instant;

/* SystemTime::now() /* nested */ Instant::now() */
pub fn reads<'a>(text: &'a str) -> &'a str {
    let start = Instant::now(); // REAL
    let _ = Date::now(); // REAL
    let _ = time::SystemTime::now(); // REAL
    let _ = ::std::time::Instant::now(); // REAL
    let _ = Mark::now(); // REAL
    let _ = start.elapsed(); // REAL
    let _ = Instant::elapsed(&start); // REAL
    let _ = None.unwrap_or_else(Instant::now); // REAL
    let _ = ('"', '\'', "Instant::now() \" Instant::now()", r#"" Instant::now() \"#, b'"');
    let _ = "a string
        Instant::now() of two lines";
    let _ = ("// tickline: allow", Instant::now()); // REAL
    text
}

pub fn waits(condition: &Condvar, lock: &std::sync::Mutex<()>, inbox: mpsc::Receiver<()>) {
    sleep(Duration::ZERO); // REAL
    thread::park_timeout(Duration::ZERO); // REAL
    let _ = inbox.recv_timeout(Duration::ZERO); // REAL
    let _ = condition.wait_timeout(lock.lock().unwrap(), Duration::ZERO); // REAL
}

pub struct Settings {
    pub sleep: Duration,
}

pub fn settings(sleep: Duration) -> Settings {
    Settings { sleep }
}

pub mod own {
    pub struct Instant;

    impl Instant {
        pub fn now() -> Self {
            Instant
        }
    }

    pub fn now() -> Instant {
        Instant::now()
    }
}
