//! The laws, for tasks: in `run`, and under a plain `#[tokio::test]`.

use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tickline::{Clock, Elapsed, Error, Sleep, VirtualClock, interval, timeout};
use tokio::sync::mpsc;

type Log = Arc<Mutex<Vec<(&'static str, i64)>>>;

fn note(log: &Log, what: &'static str, clock: &VirtualClock) {
    log.lock().unwrap().push((what, clock.now_ns()));
}

/// Spawns `work` to start at 10, and a timer 1 ns later that must come after all of it.
fn race<F>(clock: &VirtualClock, work: impl FnOnce(VirtualClock, Log) -> F) -> Log
where
    F: Future<Output = ()> + Send + 'static,
{
    let log = Log::default();
    let (first, second) = (clock.sleep_until(10), clock.sleep_until(11));
    let work = work(clock.clone(), log.clone());
    tokio::spawn(async move {
        first.await;
        work.await;
    });
    let (clock, second_log) = (clock.clone(), log.clone());
    tokio::spawn(async move {
        second.await;
        note(&second_log, "next timer", &clock);
    });
    log
}

fn hop_200_times(clock: VirtualClock, log: Log) -> impl Future<Output = ()> {
    let (entrance, mut exit) = mpsc::channel(1);
    for _ in 0..200 {
        let (sender, next) = mpsc::channel::<()>(1);
        let mut receiver = std::mem::replace(&mut exit, next);
        tokio::spawn(async move {
            receiver.recv().await;
            sender.send(()).await
        });
    }
    tokio::spawn(async move {
        exit.recv().await;
        note(&log, "work", &clock);
    });
    async move { entrance.send(()).await.unwrap() }
}

fn drain_200_messages(clock: VirtualClock, log: Log) -> impl Future<Output = ()> {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while receiver.recv().await.is_some() {}
        note(&log, "work", &clock);
    });
    async move { (0..200).for_each(|message| sender.send(message).unwrap()) }
}

async fn yield_200_times(clock: VirtualClock, log: Log) {
    for _ in 0..200 {
        tokio::task::yield_now().await;
    }
    note(&log, "work", &clock);
}

async fn talk_over_loopback(clock: VirtualClock, log: Log) {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        let (mut reader, mut writer) = listener.accept().await.unwrap().0.into_split();
        tokio::io::copy(&mut reader, &mut writer).await
    });
    let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
    for byte in 0..50 {
        stream.write_u8(byte).await.unwrap();
        assert_eq!(stream.read_u8().await.unwrap(), byte);
    }
    note(&log, "work", &clock);
}

macro_rules! all_work_runs_before_the_next_timer {
    ($($work:ident),*) => {$(
        mod $work {
            use super::*;

            const EXPECTED: [(&str, i64); 2] = [("work", 10), ("next timer", 11)];

            #[tokio::test]
            async fn before_the_next_timer_of_an_advance() {
                let clock = VirtualClock::new(0);
                let log = race(&clock, super::$work);
                clock.advance_to(11).await;
                assert_eq!(*log.lock().unwrap(), EXPECTED);
            }

            #[test]
            fn before_the_next_timer_in_run() {
                let log = tickline::run(0, |clock| async move {
                    let log = race(&clock, super::$work);
                    clock.sleep_until(12).await;
                    log
                });
                assert_eq!(*log.lock().unwrap(), EXPECTED);
            }
        }
    )*};
}

all_work_runs_before_the_next_timer!(
    hop_200_times,
    drain_200_messages,
    yield_200_times,
    talk_over_loopback
);

#[tokio::test]
async fn a_task_spawned_just_before_an_advance_starts_at_the_old_time() {
    let clock = VirtualClock::new(0);
    let own = clock.clone();
    let task = tokio::spawn(async move {
        own.sleep(Duration::from_nanos(5)).await;
        own.now_ns()
    });
    clock.advance_to(100).await;
    assert!(task.is_finished());
    assert_eq!(task.await.unwrap(), 5);
}

#[test]
fn tied_sleeps_end_one_at_a_time_in_arming_order() {
    let order = tickline::run(0, |clock| async move {
        let (first, second) = (clock.sleep_until(5), clock.sleep_until(5));
        let first = tokio::spawn(first);
        tokio::task::yield_now().await;
        // Polling the second at its deadline, before its turn, must not end it.
        tokio::select! {
            biased;
            () = second => "second",
            _ = first => "first",
        }
    });
    assert_eq!(order, "first");
}

#[test]
fn a_sleep_that_loses_a_select_leaves_no_timer() {
    tickline::run(0, |clock| async move {
        tokio::select! {
            () = clock.sleep_until(5) => {}
            () = clock.sleep_until(1_000) => unreachable!(),
        }
        assert_eq!((clock.now_ns(), clock.pending()), (5, 0));
    });
}

#[test]
fn abandoning_a_tick_loses_none() {
    let ticks = tickline::run(0, |clock| async move {
        let (mut ticks, mut seen) = (
            interval(clock.clone(), Duration::from_nanos(10)),
            Vec::new(),
        );
        while seen.len() < 4 {
            tokio::select! {
                biased;
                () = clock.sleep(Duration::from_nanos(2)) => {}
                planned_ns = ticks.tick() => seen.push((planned_ns, clock.now_ns())),
            }
        }
        seen
    });
    assert_eq!(ticks, [(10, 10), (20, 20), (30, 30), (40, 40)]);
}

#[test]
fn a_slow_consumer_gets_the_first_tick_it_missed_and_then_a_future_one() {
    let ticks = tickline::run(0, |clock| async move {
        let mut ticks = interval(clock.clone(), Duration::from_nanos(10));
        clock.sleep_until(47).await;
        [
            (ticks.tick().await, clock.now_ns()),
            (ticks.tick().await, clock.now_ns()),
        ]
    });
    assert_eq!(ticks, [(10, 47), (50, 50)]);
}

#[test]
fn a_timeout_ends_at_its_deadline_unless_the_future_is_ready() {
    tickline::run(0, |clock| async move {
        let limit = Duration::from_nanos(10);
        assert_eq!(timeout(&clock, limit, pending::<()>()).await, Err(Elapsed));
        assert_eq!(timeout(&clock, limit, clock.sleep(limit)).await, Ok(()));
        assert_eq!(
            timeout(&clock, limit, clock.sleep(Duration::MAX)).await,
            Err(Elapsed)
        );
        assert_eq!(clock.now_ns(), 30);
    });
}

#[tokio::test]
async fn a_suspend_wakes_a_sleeper_late() {
    let clock = VirtualClock::new(0);
    let log = race(&clock, yield_200_times);
    clock.suspend(Duration::from_nanos(500)).await;
    assert_eq!(*log.lock().unwrap(), [("work", 500), ("next timer", 500)]);
}

#[tokio::test]
async fn advance_until_gives_the_value_or_says_how_long_it_tried() {
    let clock = VirtualClock::new(0);
    let later = async {
        clock.sleep_until(7).await;
        "value"
    };
    assert_eq!(
        clock.advance_until(later, Duration::from_secs(1)).await,
        Ok("value")
    );
    assert_eq!(clock.now_ns(), 7);
    let error = clock
        .advance_until(pending::<()>(), Duration::from_secs(90))
        .await
        .unwrap_err();
    assert!(
        matches!(&error, Error::NotReached(text) if text.contains("within 1m30s")),
        "{error}"
    );
    assert_eq!(clock.now_ns(), 90_000_000_007);
}

#[tokio::test]
async fn two_advances_on_one_thread_keep_law_2() {
    let clock = VirtualClock::new(0);
    let log = race(&clock, hop_200_times);
    tokio::join!(clock.advance_to(11), clock.advance_to(20));
    assert_eq!(*log.lock().unwrap(), [("work", 10), ("next timer", 11)]);
    assert_eq!(clock.now_ns(), 20);
}

#[test]
fn an_explicit_advance_works_inside_run() {
    tickline::run(0, |clock| async move {
        let log = race(&clock, hop_200_times);
        clock.advance_to(10).await;
        assert_eq!(*log.lock().unwrap(), [("work", 10)]);
        clock.sleep_until(50).await;
        assert_eq!(log.lock().unwrap()[1], ("next timer", 11));
    });
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn advancing_on_a_multi_thread_runtime_is_refused() {
    let clock = VirtualClock::new(0);
    let error = clock.try_advance_to(1).await.unwrap_err();
    assert!(
        error.to_string().contains("multi-thread tokio runtime"),
        "{error}"
    );
    assert_eq!(clock.now_ns(), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_multi_thread_service_keeps_law_2_when_a_plain_thread_advances() {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(4)
        .build()
        .unwrap();
    for _ in 0..50 {
        let clock = VirtualClock::new(0);
        let log = runtime.block_on(async { race(&clock, hop_200_times) });
        while clock.pending() < 2 {
            std::thread::yield_now();
        }
        clock.advance_blocking(tickline::Goal::To(11)).unwrap();
        assert_eq!(*log.lock().unwrap(), [("work", 10), ("next timer", 11)]);
    }
}

#[tokio::test]
async fn a_task_that_never_rests_stalls_the_advance_and_the_clock_stays_usable() {
    let clock = VirtualClock::new(0);
    clock.set_stall_limit(Duration::from_millis(50));
    let busy = tokio::spawn(async {
        loop {
            tokio::task::yield_now().await;
        }
    });
    let error = clock.try_advance_to(1).await.unwrap_err();
    assert!(
        matches!(&error, Error::Stalled(text) if text.contains("a task")),
        "{error}"
    );
    busy.abort();
    clock.set_stall_limit(tickline::DEFAULT_STALL_LIMIT);
    clock.advance_to(1).await;
    assert_eq!(clock.now_ns(), 1);
}

#[test]
#[should_panic(expected = "timers are disabled")]
fn tokios_own_timers_fail_loudly_in_run() {
    tickline::run(0, |_| async {
        tokio::time::sleep(Duration::from_secs(1)).await
    });
}

#[test]
fn a_blocking_task_holds_time_in_run_until_it_sleeps_on_the_clock() {
    let times = tickline::run(0, |clock| async move {
        let own = clock.clone();
        let task = tokio::task::spawn_blocking(move || {
            tickline::os::sleep(Duration::from_millis(30));
            let before_ns = own.now_ns();
            own.sleep_until_blocking(5).unwrap();
            (before_ns, own.now_ns())
        });
        timeout(&clock, Duration::from_secs(1), task).await
    });
    assert_eq!(times.unwrap().unwrap(), (0, 5));
}

#[tokio::test]
async fn a_hold_covers_a_blocking_task_in_an_advance() {
    let clock = VirtualClock::new(0);
    let log = race(&clock, |clock, log| async move {
        let _hold = clock.hold();
        let work = || tickline::os::sleep(Duration::from_millis(30));
        tokio::task::spawn_blocking(work).await.unwrap();
        note(&log, "work", &clock);
    });
    clock.advance_to(11).await;
    assert_eq!(*log.lock().unwrap(), [("work", 10), ("next timer", 11)]);
}

fn compute_for(duration_ns: i64) {
    let start_ns = tickline::os::real_ns();
    while tickline::os::real_ns() - start_ns < duration_ns {}
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_blocking_task_runs_before_the_next_timer_of_an_advance() {
    let clock = VirtualClock::new(0);
    let log = race(&clock, |clock, log| async move {
        // The first needs a new thread, and the last outlasts one watch.
        for duration_ns in [0, 0, 100_000, 20_000_000] {
            let work = move || compute_for(duration_ns);
            tokio::task::spawn_blocking(work).await.unwrap();
        }
        note(&log, "work", &clock);
    });
    clock.advance_to(11).await;
    assert_eq!(*log.lock().unwrap(), [("work", 10), ("next timer", 11)]);
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_blocking_task_takes_no_time_in_an_advance_until() {
    let clock = VirtualClock::new(0);
    let task = tokio::task::spawn_blocking(|| compute_for(20_000_000));
    let work = timeout(&clock, Duration::from_nanos(1), task);
    let ended = clock.advance_until(work, Duration::from_secs(1)).await;
    assert!(matches!(ended, Ok(Ok(Ok(())))));
    assert_eq!(clock.now_ns(), 0);
}

#[test]
fn a_task_that_spins_on_the_clock_is_moved_in_doubling_steps() {
    let now_ns = tickline::run(0, |clock| async move {
        while clock.now_ns() < 1_000_000_000 {}
        clock.now_ns()
    });
    assert_eq!(now_ns, 1_023_000_000);
}

#[test]
#[cfg(target_os = "linux")]
fn an_answer_from_a_thread_outside_run_does_not_time_out() {
    use std::io::{Read, Write};

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let server = std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        stream.read_exact(&mut [0]).unwrap();
        tickline::os::sleep(Duration::from_millis(100));
        stream.write_all(&[7]).unwrap();
        stream
    });
    tickline::run(0, |clock| async move {
        let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
        stream.write_u8(1).await.unwrap();
        assert_eq!(
            timeout(&clock, Duration::from_secs(60), stream.read_u8())
                .await
                .unwrap()
                .unwrap(),
            7
        );
        assert!(clock.status().ran_at_real_speed);
        // The connection is idle now, so this is skipped.
        clock.sleep(Duration::from_secs(86_400)).await;
    });
    server.join().unwrap();
}

#[test]
fn a_deadlock_beside_a_periodic_timer_is_reported() {
    let clock = VirtualClock::new(0);
    let (sender, mut notices) = mpsc::unbounded_channel();
    clock.set_stall_limit(Duration::from_millis(50));
    clock.on_notice(move |notice| drop(sender.send(notice.clone())));
    let notice = tickline::Runner::new(clock).run(|clock| async move {
        let mut ticks = interval(clock, Duration::from_millis(1));
        tokio::spawn(async move {
            loop {
                ticks.tick().await;
            }
        });
        notices.recv().await.unwrap()
    });
    assert_eq!(notice.unwrap().kind, tickline::NoticeKind::MainTaskWaits);
}

#[test]
fn a_program_can_bring_its_own_clock() {
    #[derive(Debug)]
    struct Doubled(Arc<VirtualClock>);

    impl Clock for Doubled {
        fn now_ns(&self) -> i64 {
            self.0.now_ns() * 2
        }

        fn sleep_until(&self, deadline_ns: i64) -> Sleep {
            Sleep::from_future(self.0.sleep_until(deadline_ns / 2))
        }
    }

    tickline::run(0, |clock| async move {
        let mut ticks = interval(Arc::new(Doubled(clock.clone())), Duration::from_nanos(10));
        assert_eq!((ticks.tick().await, clock.now_ns()), (10, 5));
    });
}
