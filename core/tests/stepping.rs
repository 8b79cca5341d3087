//! What a binding with its own firing loop relies on.

use std::time::Duration;

use tickline::{
    Class, DEFAULT_STALL_LIMIT, Goal, Manner, Own, Scheduler, Step, Timer, stall_limit_under,
};

#[test]
fn settling_waits_for_work_and_fires_nothing() {
    let clock = Scheduler::new_virtual(0).unwrap();
    clock.arm(0, Class::Ordinary, Timer::Token(7)).unwrap();
    let mut advance = clock.begin(Goal::Settle, Manner::Async).unwrap();
    assert_eq!(advance.step(), Ok(Step::Settle));
    let busy = advance.step_with(Own::Running("a read"));
    assert_eq!(busy, Ok(Step::Wait(Duration::ZERO)));
    assert_eq!(advance.step(), Ok(Step::Done));
    assert_eq!((clock.now_ns(), clock.pending()), (0, 1));
}

#[test]
fn a_fault_does_not_reorder_timers_that_are_due() {
    let clock = Scheduler::new_virtual(0).unwrap();
    clock.arm(0, Class::Ordinary, Timer::Token(2)).unwrap();
    clock.wall(None).unwrap().jump(5).unwrap();
    clock.arm(0, Class::Immediate, Timer::Token(1)).unwrap();
    let mut advance = clock.begin(Goal::To(0), Manner::Sync).unwrap();
    for token in [1, 2] {
        let deadline_ns = 0;
        assert_eq!(advance.step(), Ok(Step::Fire { token, deadline_ns }));
    }
}

#[test]
fn the_stall_limit_is_below_a_tests_timeout() {
    let under = |seconds| stall_limit_under(Some(Duration::from_secs(seconds)));
    assert_eq!(under(5), Duration::from_secs(3));
    assert_eq!(under(60), DEFAULT_STALL_LIMIT);
    assert_eq!(stall_limit_under(None), DEFAULT_STALL_LIMIT);
}

#[test]
fn tokens_edited_together_are_listed_in_arming_order() {
    let clock = Scheduler::new_virtual(100).unwrap();
    let callback = clock.arm(101, Class::Ordinary, Timer::call(drop)).unwrap();
    clock.edit_tokens(|tokens| {
        tokens.arm_after(30, Class::Idle, 1).unwrap();
        let cancelled = tokens.arm_after(20, Class::Ordinary, 2).unwrap();
        tokens.arm_after(u64::MAX, Class::Immediate, 3).unwrap();
        tokens.arm_after(10, Class::Ordinary, 4).unwrap();
        tokens.cancel(cancelled);
        tokens.cancel(callback);
    });
    let pending = clock.pending_tokens();
    let listed: Vec<_> = pending
        .iter()
        .map(|timer| (timer.token, timer.deadline_ns))
        .collect();
    assert_eq!(listed, [(1, 130), (3, i64::MAX), (4, 110)]);
    assert_eq!(clock.pending(), 4);
}

#[test]
fn an_advance_waits_for_an_event_loop_that_is_briefly_blocked() {
    let clock = Scheduler::new_virtual(0).unwrap();
    clock.set_due_waker(Some(std::task::Waker::noop().clone()));
    clock.arm(5, Class::Ordinary, Timer::Token(1)).unwrap();
    std::thread::scope(|scope| {
        let advancer = scope.spawn(|| clock.advance_blocking(Goal::To(10)));
        while clock.now_ns() == 0 && !advancer.is_finished() {
            tickline::os::Parker::default().park(Some(Duration::from_millis(20)));
        }
        assert_eq!((clock.now_ns(), clock.take_due()), (5, Ok(Some((1, 5)))));
        advancer.join().unwrap().unwrap();
    });
}
