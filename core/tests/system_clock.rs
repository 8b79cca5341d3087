//! The system clock. These tests set no upper bound on real time.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use tickline::{Clock, Error, Goal, SystemClock, Timer, interval, os};

const MS: i64 = 1_000_000;

#[test]
fn now_starts_at_the_date_and_every_system_clock_agrees() {
    let before_ns = os::real_date_ns();
    let reads = [SystemClock::new().now_ns(), SystemClock::new().now_ns()];
    assert!(
        before_ns - 1_000 * MS < reads[0]
            && reads[0] <= reads[1]
            && reads[1] < os::real_date_ns() + 1_000 * MS
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_earlier_sleep_armed_later_still_ends_and_not_early() {
    let clock = SystemClock::new();
    let far = tokio::spawn(clock.sleep(Duration::from_secs(86_400)));
    while clock.pending() == 0 {
        tokio::task::yield_now().await;
    }
    for _ in 0..3 {
        let deadline_ns = clock.now_ns() + 3 * MS;
        clock.sleep_until(deadline_ns).await;
        assert!(clock.now_ns() >= deadline_ns);
    }
    assert!(!far.is_finished());
}

#[tokio::test]
async fn a_sleep_outlives_its_clock() {
    let (sleep, start_ns) = (
        SystemClock::new().sleep(Duration::from_millis(2)),
        os::real_ns(),
    );
    sleep.await;
    assert!(os::real_ns() - start_ns >= MS);
}

#[tokio::test]
async fn an_interval_does_not_drift() {
    let mut ticks = interval(Arc::new(SystemClock::new()), Duration::from_millis(2));
    let first_ns = ticks.tick().await;
    for _ in 0..5 {
        assert_eq!((ticks.tick().await - first_ns) % (2 * MS), 0);
    }
}

#[test]
fn a_wait_for_a_date_ends_at_that_date() {
    let clock = SystemClock::new();
    let date_ns = clock.wall_ns() + i128::from(3 * MS);
    clock.own_wall().wait_until(date_ns, &mut ()).unwrap();
    assert!(clock.wall_ns() >= date_ns);
}

#[test]
fn timers_for_one_date_fire_in_arming_order_and_never_early() {
    let clock = SystemClock::new();
    let (date_ns, (sender, fired)) = (clock.wall_ns() + i128::from(50 * MS), mpsc::channel());
    for number in 0..1000 {
        let (sender, reader) = (sender.clone(), clock.clone());
        let note = move |_| sender.send((number, reader.wall_ns() >= date_ns)).unwrap();
        clock.own_wall().arm(date_ns, Timer::call(note)).unwrap();
    }
    while clock.pending() > 0 {
        clock.sleep_until_blocking(clock.now_ns() + MS).unwrap();
    }
    assert!(fired.try_iter().eq((0..1000).map(|number| (number, true))));
}

#[test]
fn it_cannot_be_advanced_faulted_or_shared() {
    let clock = SystemClock::new();
    assert!(matches!(
        clock.advance_blocking(Goal::To(0)),
        Err(Error::Unsupported(_))
    ));
    assert!(matches!(
        clock.own_wall().jump(1),
        Err(Error::Unsupported(_))
    ));
    assert!(matches!(clock.share(), Err(Error::Unsupported(_))));
}
