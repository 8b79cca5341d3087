//! What an interpreter's threads need of a clock: turns, a limit, and notices for the owner.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tickline::{Blocker, Class, Error, Goal, NoticeKind, Scheduler, Thread, Timer, Waited};

const SECOND_NS: i64 = 1_000_000_000;

fn skipping_clock() -> Scheduler {
    let clock = Scheduler::new_virtual(0).unwrap();
    clock.set_skip(true).unwrap();
    clock.take_turns();
    clock
}

fn start(clock: &Scheduler, body: impl FnOnce(Scheduler) + Send + 'static) {
    let (clock, turn, claim) = (
        clock.clone(),
        clock.keep_turn(),
        clock.count_as_running("a thread"),
    );
    std::thread::spawn(move || {
        clock.enter_thread();
        drop(claim);
        turn.take(|work| work());
        body(clock.clone());
        clock.leave_thread();
    });
}

/// A wait that ends at the clock's first notice.
struct Notices(mpsc::Receiver<NoticeKind>, Option<NoticeKind>);

impl Notices {
    fn of(clock: &Scheduler) -> Self {
        let ((sender, kinds), owner) = (mpsc::channel(), Thread::current());
        let woken = clock.clone();
        clock.on_notice(move |notice| {
            let _ = sender.send(notice.kind);
            woken.wake_thread(&owner);
        });
        Self(kinds, None)
    }
}

impl Blocker for Notices {
    fn is_over(&mut self) -> bool {
        self.1 = self.0.try_recv().ok();
        self.1.is_some()
    }
}

#[test]
fn threads_run_in_the_order_that_their_places_were_kept() {
    for _ in 0..20 {
        let (clock, order) = (skipping_clock(), Arc::new(Mutex::new(Vec::new())));
        for index in 0..6 {
            let order = order.clone();
            start(&clock, move |_| order.lock().push(index));
        }
        clock.sleep_until_blocking(1).unwrap();
        assert_eq!(*order.lock(), [0, 1, 2, 3, 4, 5]);
    }
}

#[test]
fn a_thread_that_blocks_on_something_else_loses_its_turn() {
    let (clock, (sender, receiver)) = (skipping_clock(), mpsc::channel());
    start(&clock, move |_| sender.send("ran").unwrap());
    assert_eq!(receiver.recv(), Ok("ran"));
}

#[test]
fn an_advance_past_the_limit_fails_after_the_timers_within_it() {
    let clock = Scheduler::new_virtual(0).unwrap();
    clock.set_limit(Some(10));
    for deadline_ns in [10, 11] {
        clock
            .arm(deadline_ns, Class::Ordinary, Timer::call(|_| {}))
            .unwrap();
    }
    let result = clock.advance_blocking(Goal::To(20));
    assert!(matches!(result, Err(Error::PastLimit(_))), "{result:?}");
    assert_eq!((clock.now_ns(), clock.pending()), (10, 1));
}

#[test]
fn skipping_stops_at_the_limit_and_says_so() {
    let clock = skipping_clock();
    let mut notices = Notices::of(&clock);
    clock.set_limit(Some(SECOND_NS));
    assert_eq!(
        clock.wait(Some(2 * SECOND_NS), &mut notices),
        Ok(Waited::Over)
    );
    assert_eq!(
        (notices.1, clock.now_ns()),
        (Some(NoticeKind::PastLimit), 0)
    );
}

#[test]
fn a_deadlock_beside_another_threads_sleeps_is_noticed() {
    let clock = skipping_clock();
    let mut notices = Notices::of(&clock);
    clock.set_stall_limit(Duration::from_millis(500));
    let running = Arc::new(());
    let is_running = Arc::downgrade(&running);
    start(&clock, move |clock| {
        while is_running.strong_count() > 0 {
            clock.sleep_until_blocking(clock.now_ns() + 1).unwrap();
        }
    });
    while notices.1 != Some(NoticeKind::MainTaskWaits) {
        assert_eq!(clock.wait(None, &mut notices), Ok(Waited::Over));
    }
    assert!(clock.now_ns() > 1024);
}

#[test]
fn an_owner_that_waits_with_nobody_advancing_is_told_each_time() {
    let clock = Scheduler::new_virtual(0).unwrap();
    let mut notices = Notices::of(&clock);
    clock.set_stall_limit(Duration::from_millis(50));
    for deadline_ns in [None, Some(SECOND_NS)] {
        assert_eq!(clock.wait(deadline_ns, &mut notices), Ok(Waited::Over));
        assert_eq!(notices.1, Some(NoticeKind::Unattended));
    }
}
