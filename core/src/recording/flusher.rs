//! One thread that writes out what idle recorders hold, so that a kill loses only the last moments.

use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;

use super::recorder::Shared;
use crate::os::{self, Parker};

/// The longest that an event waits in memory.
const DELAY: Duration = Duration::from_millis(100);

static FLUSHER: ArcSwapOption<Flusher> = ArcSwapOption::const_empty();

struct Flusher {
    /// A forked child has the parent's flusher but not its thread, and makes its own.
    forks: u32,
    waiting: Mutex<Vec<Weak<Shared>>>,
    parker: Parker,
}

/// Has `recorder` flushed soon. False if there is no thread to do it.
pub fn flush_soon(recorder: Weak<Shared>) -> bool {
    let Some(flusher) = running() else {
        return false;
    };
    flusher.waiting.lock().push(recorder);
    flusher.parker.unpark();
    true
}

fn running() -> Option<Arc<Flusher>> {
    let forks = os::fork_count();
    if let Some(flusher) = FLUSHER.load_full().filter(|flusher| flusher.forks == forks) {
        return Some(flusher);
    }
    // Two threads that race here each start one, which is harmless.
    let flusher = Arc::new(Flusher {
        forks,
        waiting: Mutex::default(),
        parker: Parker::default(),
    });
    let own = flusher.clone();
    os::spawn("tickline-flush", move || own.run()).ok()?;
    FLUSHER.store(Some(flusher.clone()));
    Some(flusher)
}

impl Flusher {
    fn run(&self) {
        let pause = Parker::default();
        loop {
            self.parker.park(None);
            pause.park(Some(DELAY));
            let waiting = std::mem::take(&mut *self.waiting.lock());
            waiting
                .iter()
                .filter_map(Weak::upgrade)
                .for_each(|recorder| recorder.flush());
        }
    }
}
