//! The laws, for threads of one process.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use tickline::{Class, Error, Event, Goal, NoticeKind, Scheduler, Sink, Timer, os};

fn clock() -> Scheduler {
    Scheduler::new_virtual(0).unwrap()
}

fn wait_for_timers(clock: &Scheduler, count: usize) {
    while clock.pending() < count {
        thread::yield_now();
    }
}

fn work_for(duration: Duration) {
    let end_ns = os::real_ns() + duration.as_nanos() as i64;
    while os::real_ns() < end_ns {}
}

#[test]
fn a_woken_thread_holds_time_until_it_waits_again_or_exits() {
    let (clock, log) = (clock(), Mutex::new(Vec::new()));
    thread::scope(|scope| {
        for first_ns in [10, 11] {
            let (clock, log) = (&clock, &log);
            scope.spawn(move || {
                for deadline_ns in [first_ns, first_ns + 10] {
                    clock.sleep_until_blocking(deadline_ns).unwrap();
                    work_for(Duration::from_millis(5));
                    log.lock().unwrap().push(clock.now_ns());
                }
            });
        }
        wait_for_timers(&clock, 2);
        clock.advance_blocking(Goal::To(100)).unwrap();
        assert_eq!(*log.lock().unwrap(), [10, 11, 20, 21]);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_woken_thread_that_sleeps_in_the_kernel_does_not_hold_time() {
    let (clock, (sender, receiver)) = (clock(), mpsc::channel());
    let own = clock.clone();
    let blocked = thread::spawn(move || {
        own.sleep_until_blocking(10).unwrap();
        receiver.recv().map(|()| own.now_ns())
    });
    wait_for_timers(&clock, 1);
    clock.advance_blocking(Goal::To(100)).unwrap();
    sender.send(()).unwrap();
    assert_eq!(blocked.join().unwrap(), Ok(100));
}

#[test]
fn a_thread_that_keeps_running_is_named_and_the_clock_stays_usable() {
    let (clock, stop) = (clock(), AtomicBool::new(false));
    clock.set_stall_limit(Duration::from_millis(100));
    thread::scope(|scope| {
        let busy = || {
            clock.sleep_until_blocking(10).unwrap();
            while !stop.load(SeqCst) {
                std::hint::spin_loop();
            }
        };
        thread::Builder::new()
            .name("worker-2".into())
            .spawn_scoped(scope, busy)
            .unwrap();
        wait_for_timers(&clock, 1);
        let error = clock.advance_blocking(Goal::To(100)).unwrap_err();
        stop.store(true, SeqCst);
        assert!(
            matches!(&error, Error::Stalled(text) if text.contains("worker-2")),
            "{error}"
        );
    });
    clock.set_stall_limit(tickline::DEFAULT_STALL_LIMIT);
    clock.advance_blocking(Goal::To(100)).unwrap();
    assert_eq!(clock.now_ns(), 100);
}

#[test]
fn an_advance_from_a_second_thread_is_refused() {
    let (clock, (sender, outcome)) = (clock(), mpsc::channel());
    let other = clock.clone();
    let intrude = move |_| {
        let other = other.clone();
        sender
            .send(
                thread::spawn(move || other.advance_blocking(Goal::To(50)))
                    .join()
                    .unwrap(),
            )
            .unwrap();
    };
    clock
        .arm(10, Class::Ordinary, Timer::call(intrude))
        .unwrap();
    clock.advance_blocking(Goal::To(20)).unwrap();
    assert!(matches!(
        outcome.recv().unwrap(),
        Err(Error::AlreadyAdvancing(_))
    ));
    assert_eq!(clock.now_ns(), 20);
}

#[test]
fn a_callback_that_sleeps_on_its_own_advancer_gets_an_error() {
    let (clock, (sender, outcome)) = (clock(), mpsc::channel());
    let own = clock.clone();
    let sleep = move |_| sender.send(own.sleep_until_blocking(15)).unwrap();
    clock.arm(10, Class::Ordinary, Timer::call(sleep)).unwrap();
    clock.advance_blocking(Goal::To(20)).unwrap();
    assert!(matches!(outcome.recv().unwrap(), Err(Error::Stalled(_))));
}

#[test]
fn a_panic_in_a_callback_leaves_the_clock_usable() {
    let clock = clock();
    clock
        .arm(
            10,
            Class::Ordinary,
            Timer::call(|_| panic!("in a callback")),
        )
        .unwrap();
    let own = clock.clone();
    assert!(
        thread::spawn(move || own.advance_blocking(Goal::To(20)))
            .join()
            .is_err()
    );
    clock.advance_blocking(Goal::To(20)).unwrap();
    assert_eq!(clock.now_ns(), 20);
}

#[test]
fn classes_break_ties_before_arming_order() {
    let (clock, (sender, fired)) = (clock(), mpsc::channel());
    clock.on_token(move |token, _| sender.send(token).unwrap());
    for (token, class) in [
        (2, Class::Idle),
        (1, Class::Ordinary),
        (0, Class::Immediate),
    ] {
        clock.arm(5, class, Timer::Token(token)).unwrap();
    }
    clock.advance_blocking(Goal::To(5)).unwrap();
    assert_eq!(fired.try_iter().collect::<Vec<_>>(), [0, 1, 2]);
}

#[test]
fn a_hold_outlasts_the_stall_limit() {
    let (clock, (sender, notices)) = (clock(), mpsc::channel());
    clock.set_stall_limit(Duration::from_millis(10));
    clock.on_notice(move |notice| sender.send(notice.kind).unwrap());
    let hold = clock.hold();
    thread::scope(|scope| {
        scope.spawn(|| clock.advance_blocking(Goal::To(100)).unwrap());
        assert_eq!((notices.recv(), clock.now_ns()), (Ok(NoticeKind::Held), 0));
        drop(hold);
    });
    assert_eq!(clock.now_ns(), 100);
}

#[test]
fn the_owner_is_told_once_when_nobody_advances() {
    let (clock, (sender, notices)) = (clock(), mpsc::channel());
    clock.set_stall_limit(Duration::from_millis(10));
    clock.on_notice(move |notice| sender.send(notice.message.clone()).unwrap());
    thread::scope(|scope| {
        scope.spawn(|| clock.sleep_until_blocking(90_000_000_000).unwrap());
        let message = notices.recv().unwrap();
        assert!(
            message.contains("nobody advances") && message.contains("due in 1m30s"),
            "{message}"
        );
        assert!(notices.recv_timeout(Duration::from_millis(400)).is_err());
        clock.set_stall_limit(tickline::DEFAULT_STALL_LIMIT);
        clock.advance_blocking(Goal::To(90_000_000_000)).unwrap();
    });
}

#[test]
fn with_skip_on_waiting_threads_move_time_themselves() {
    // The role passes between the threads, and a slip in that shows once in many runs.
    (0..300).for_each(|_| skip_in_three_threads());
}

fn skip_in_three_threads() {
    let (clock, log) = (clock(), Mutex::new(Vec::new()));
    clock.set_skip(true).unwrap();
    thread::scope(|scope| {
        for period_ns in [7, 11, 13] {
            let (clock, log, starting) = (&clock, &log, clock.count_as_running("a new thread"));
            scope.spawn(move || {
                clock.enter_thread();
                drop(starting);
                for tick in 1..=6 {
                    clock.sleep_until_blocking(tick * period_ns).unwrap();
                    log.lock().unwrap().push(clock.now_ns());
                }
            });
        }
        clock.sleep_until_blocking(1_000).unwrap();
    });
    let mut expected: Vec<i64> = (1..=6)
        .flat_map(|tick| [7 * tick, 11 * tick, 13 * tick])
        .collect();
    expected.sort();
    assert_eq!(*log.lock().unwrap(), expected);
}

#[test]
fn advance_until_moves_time_for_a_thread_that_spins() {
    let (clock, done) = (clock(), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            clock.sleep_until_blocking(1).unwrap();
            while clock.now_ns() < 5_000_000 {}
            done.store(true, SeqCst);
        });
        wait_for_timers(&clock, 1);
        clock
            .advance_until_blocking(None, || done.load(SeqCst).then_some(()))
            .unwrap();
    });
    assert_eq!(clock.now_ns(), 1 + 7_000_000);
}

#[test]
fn the_sink_sees_every_event_in_order() {
    struct Sender(mpsc::Sender<(i64, Event)>);

    impl Sink for Sender {
        fn event(&mut self, now_ns: i64, event: Event) {
            self.0.send((now_ns, event)).unwrap();
        }
    }

    let (clock, (sender, events), class) = (clock(), mpsc::channel(), Class::Ordinary);
    clock.set_sink(Some(Box::new(Sender(sender))));
    let [kept, dropped] = [5, 6].map(|at_ns| clock.arm(at_ns, class, Timer::call(drop)).unwrap());
    clock.cancel(dropped);
    clock.advance_blocking(Goal::To(9)).unwrap();
    let expected = [
        (
            0,
            Event::Armed {
                id: kept,
                deadline_ns: 5,
                class,
            },
        ),
        (
            0,
            Event::Armed {
                id: dropped,
                deadline_ns: 6,
                class,
            },
        ),
        (0, Event::Cancelled { id: dropped }),
        (
            5,
            Event::Fired {
                id: kept,
                deadline_ns: 5,
            },
        ),
        (9, Event::Moved),
    ];
    assert_eq!(events.try_iter().collect::<Vec<_>>(), expected);
}

#[test]
fn a_panic_does_not_cross_the_c_boundary() {
    use tickline::abi::{Handle, Head, TICKLINE_INTERNAL_ERROR, TICKLINE_OK};
    let clock = clock();
    clock
        .arm(
            10,
            Class::Ordinary,
            Timer::call(|_| panic!("in a callback")),
        )
        .unwrap();
    let handle = Handle::into_raw(clock);
    // SAFETY: the handle is live until the last line, and `last_error` gives a C string.
    unsafe {
        let table = &*Head::table(handle.cast(), 0).unwrap();
        assert_eq!((table.advance_to)(handle, 20), TICKLINE_INTERNAL_ERROR);
        assert_eq!(
            std::ffi::CStr::from_ptr((table.last_error)()),
            c"internal error: in a callback"
        );
        assert_eq!((table.advance_to)(handle, 20), TICKLINE_OK);
        Handle::free(handle);
    }
}

#[test]
fn a_real_sleep_that_comes_due_as_it_starts_still_ends() {
    let (done, has_ended) = mpsc::channel();
    thread::spawn(move || {
        let clock = Scheduler::system();
        for delay_ns in (0..50_000).step_by(25) {
            let deadline_ns = clock.now_ns() + delay_ns;
            clock.sleep_until_blocking(deadline_ns).unwrap();
        }
        done.send(()).unwrap();
    });
    has_ended.recv_timeout(Duration::from_secs(60)).unwrap();
}
