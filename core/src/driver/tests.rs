//! The table "When time may move", a row at a time, with made-up real time.

use super::*;

const SECOND: i64 = 1_000_000_000;
const LIMIT: i64 = 10 * SECOND;
const UNTIL: Goal = Goal::Until {
    limit_ns: Some(100 * SECOND),
};

fn driver(goal: Goal) -> Driver {
    Driver::new(goal, Manner::Sync, LIMIT)
}

/// Decides with now at 0 and a timer at 5 s.
fn at(driver: &mut Driver, seen: Observation, real_ns: i64) -> Action {
    let times = Times {
        now_ns: 0,
        next_ns: Some(5 * SECOND),
    };
    match driver.decide(seen, times, || real_ns) {
        Action::Check => driver.decide(seen, times, || real_ns),
        action => action,
    }
}

fn waits(action: Action) -> bool {
    matches!(action, Action::Wait(_))
}

#[test]
fn an_idle_advance_fires_what_is_due_and_then_finishes() {
    assert_eq!(
        at(&mut driver(Goal::To(5 * SECOND)), Observation::Idle, 0),
        Action::Fire
    );
    assert_eq!(
        at(&mut driver(Goal::To(SECOND)), Observation::Idle, 0),
        Action::Finish(SECOND)
    );
    assert_eq!(
        at(&mut driver(Goal::To(-1)), Observation::Idle, 0),
        Action::Finish(0)
    );
}

#[test]
fn an_async_advance_settles_before_its_first_timer() {
    let mut driver = Driver::new(Goal::To(LIMIT), Manner::Async, LIMIT);
    assert_eq!(at(&mut driver, Observation::Idle, 0), Action::Settle);
    assert_eq!(at(&mut driver, Observation::Stirred, 0), Action::Settle);
    assert_eq!(at(&mut driver, Observation::Idle, 0), Action::Fire);
}

#[test]
fn a_running_or_spinning_thread_fails_an_explicit_advance_at_the_limit() {
    for seen in [Observation::Running, Observation::Spinning { streak: 0 }] {
        let mut driver = driver(Goal::To(LIMIT));
        assert!(waits(at(&mut driver, seen, 0)));
        assert!(waits(at(&mut driver, seen, LIMIT - 1)));
        assert_eq!(at(&mut driver, seen, LIMIT), Action::Fail(Failure::Stalled));
    }
}

#[test]
fn a_running_thread_puts_skipping_at_real_speed_until_all_is_quiet() {
    for goal in [Goal::Skip, UNTIL] {
        let mut driver = driver(goal);
        let mut running = |real_ns| at(&mut driver, Observation::Running, real_ns);
        assert!(waits(running(0)));
        assert_eq!(running(LIMIT), Action::Tell(NoticeKind::RealSpeed));
        assert!(matches!(running(LIMIT), Action::Pace(0, _)));
        assert!(matches!(running(LIMIT + SECOND), Action::Pace(SECOND, _)));
        assert_eq!(running(LIMIT + 5 * SECOND), Action::Fire);
        assert_eq!(at(&mut driver, Observation::Idle, 2 * LIMIT), Action::Fire);
        assert!(waits(at(&mut driver, Observation::Running, 2 * LIMIT)));
    }
}

#[test]
fn an_explicit_advance_waits_for_an_outside_answer_up_to_the_limit() {
    let (mut driver, seen) = (
        driver(Goal::To(LIMIT)),
        Observation::Awaiting { since_ns: 0 },
    );
    assert!(waits(at(&mut driver, seen, LIMIT - 1)));
    assert_eq!(
        at(&mut driver, seen, LIMIT),
        Action::Tell(NoticeKind::Unanswered)
    );
    assert_eq!(at(&mut driver, seen, LIMIT), Action::Fire);
    assert!(waits(at(
        &mut driver,
        Observation::Awaiting { since_ns: LIMIT },
        LIMIT
    )));
}

#[test]
fn skipping_goes_at_real_speed_while_an_outside_answer_is_due() {
    let (mut driver, seen) = (driver(Goal::Skip), Observation::Awaiting { since_ns: 0 });
    assert!(matches!(at(&mut driver, seen, 7), Action::Pace(0, _)));
    assert!(matches!(
        at(&mut driver, seen, 7 + SECOND),
        Action::Pace(SECOND, _)
    ));
    assert_eq!(at(&mut driver, seen, 7 + 5 * SECOND), Action::Fire);
}

#[test]
fn a_hold_has_no_limit_and_is_mentioned_once() {
    for goal in [Goal::To(LIMIT), Goal::Skip, UNTIL] {
        let mut driver = driver(goal);
        assert!(waits(at(&mut driver, Observation::Held, 0)));
        assert_eq!(
            at(&mut driver, Observation::Held, LIMIT),
            Action::Tell(NoticeKind::Held)
        );
        assert!(waits(at(&mut driver, Observation::Held, 1000 * LIMIT)));
    }
}

#[test]
fn only_a_synchronous_advance_gives_up_on_serving() {
    let mut sync = driver(Goal::To(LIMIT));
    assert!(waits(at(&mut sync, Observation::Unserved, 0)));
    assert_eq!(
        at(&mut sync, Observation::Unserved, SECOND),
        Action::Fail(Failure::NeedsAsync)
    );

    let mut serving = Driver::new(Goal::To(LIMIT), Manner::Async, LIMIT);
    assert_eq!(at(&mut serving, Observation::Unserved, 0), Action::Settle);
    assert!(waits(at(&mut serving, Observation::Unserved, 0)));
    assert!(waits(at(&mut serving, Observation::Unserved, SECOND)));
}

#[test]
fn a_spinner_is_moved_in_doubling_steps_that_stop_at_a_deadline() {
    let mut driver = driver(Goal::Skip);
    let mut step = |streak| at(&mut driver, Observation::Spinning { streak }, 0);
    assert_eq!(step(0), Action::Move(1_000_000));
    assert_eq!(step(3), Action::Move(8_000_000));
    assert_eq!(step(u32::MAX), Action::Move(5 * SECOND));
}

#[test]
fn a_condition_is_tested_between_instants_and_at_the_limit() {
    let mut driver = driver(Goal::Until { limit_ns: Some(9) });
    let mut idle =
        |now_ns, next_ns| driver.decide(Observation::Idle, Times { now_ns, next_ns }, || 0);
    assert_eq!(
        [idle(0, Some(5)), idle(0, Some(5))],
        [Action::Check, Action::Fire]
    );
    assert_eq!(idle(5, Some(5)), Action::Fire);
    assert_eq!(
        [idle(5, Some(10)), idle(5, Some(10))],
        [Action::Check, Action::Move(9)]
    );
    assert_eq!(
        [idle(9, Some(10)), idle(9, Some(10))],
        [Action::Check, Action::Fail(Failure::LimitPassed)]
    );
}

#[test]
fn skipping_that_never_wakes_the_main_task_says_so_once() {
    let mut driver = driver(Goal::Skip);
    driver.main_task_woke();
    let actions = (0..10_000).map(|step| at(&mut driver, Observation::Idle, step * LIMIT / 2_000));
    let notices: Vec<_> = actions.filter(|&action| action != Action::Fire).collect();
    assert_eq!(notices, [Action::Tell(NoticeKind::MainTaskWaits)]);
}
