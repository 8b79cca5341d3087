//! What holds time, and what does not.

use std::io::Write;
use std::os::fd::{FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use tickline::{Error, Goal, Manner, NoticeKind, Own};

use super::*;

#[test]
fn a_process_that_is_still_starting_holds_time() {
    let stage = Stage::new();
    let mut child = stage.spawn("start-slowly");
    stage.advance_to(HOUR_NS).unwrap();
    assert_eq!(line(&mut child), SECOND_NS.to_string());
}

#[test]
fn so_does_one_that_another_launcher_started_through_a_shell() {
    let stage = Stage::new();
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        "\"$0\" start-slowly; true",
        env!("CARGO_BIN_EXE_actor"),
    ]);
    let mut child = shell
        .envs(stage.timeline.env(LINKED).unwrap())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    stage.advance_to(HOUR_NS).unwrap();
    assert_eq!(line(&mut child), SECOND_NS.to_string());
    assert!(stage.notices.try_recv().is_err());
}

#[test]
fn a_running_thread_fails_an_advance_by_name_and_the_clock_stays_usable() {
    let stage = Stage::new();
    let mut child = stage.spawn("work-for-ever");
    stage.lose_patience();
    let error = stage.advance_to(HOUR_NS).unwrap_err();
    let expected = format!(
        "host \"api\" (pid {}, thread \"worker-2\") has been running for 500ms",
        child.id()
    );
    assert!(
        matches!(&error, Error::Stalled(text) if text.contains(&expected)),
        "{error}"
    );
    assert_eq!(stage.clock.now_ns(), SECOND_NS);
    child.kill().and_then(|()| child.wait()).unwrap();
    stage.advance_to(HOUR_NS).unwrap();
}

#[test]
fn the_advancers_own_moments_of_work_do_not_take_the_blame_for_a_stall() {
    let stage = Stage::new();
    let mut child = stage.spawn("work-for-ever");
    stage.lose_patience();
    stage.advance_to(HOUR_NS).unwrap_err();
    let mut advance = stage.clock.begin(Goal::To(HOUR_NS), Manner::Sync).unwrap();
    advance.step().unwrap();
    let error = loop {
        tickline::os::sleep(stage.clock.stall_limit());
        if let Err(error) = advance.step_with(Own::Running("a moment's work")) {
            break error;
        }
    };
    assert!(error.to_string().contains("host \"api\""), "{error}");
    child.kill().and_then(|()| child.wait()).unwrap();
}

#[test]
fn a_running_thread_puts_skipping_at_real_speed_and_says_so_once() {
    let stage = Stage::new();
    stage.spawn("work-for-ever");
    stage.lose_patience();
    let has_moved = || (stage.clock.now_ns() > SECOND_NS + SECOND_NS / 10).then_some(());
    stage
        .clock
        .advance_until_blocking(Some(HOUR_NS), has_moved)
        .unwrap();
    assert!(stage.clock.now_ns() < HOUR_NS);
    assert_eq!(
        stage
            .notices
            .try_iter()
            .map(|notice| notice.kind)
            .collect::<Vec<_>>(),
        [NoticeKind::RealSpeed]
    );
    assert!(stage.timeline.status().ran_at_real_speed);
}

#[test]
fn a_busy_thread_of_the_advancer_that_is_not_on_the_clock_does_not_stall_it() {
    let (stage, stop) = (Stage::new(), AtomicBool::new(false));
    let mut child = stage.spawn("sleep");
    let advanced = thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.load(SeqCst) {
                std::hint::spin_loop();
            }
        });
        (stage.advance_to(HOUR_NS), stop.store(true, SeqCst)).0
    });
    assert_eq!(
        (advanced, line(&mut child)),
        (Ok(()), SECOND_NS.to_string())
    );
}

#[test]
fn an_advance_waits_for_a_child_that_is_not_on_the_timeline() {
    let stage = Stage::new();
    let mut child = stage.spawn("wait-for-child");
    stage.advance_to(HOUR_NS).unwrap();
    assert_eq!(line(&mut child), "0");
}

#[test]
fn skipping_goes_at_real_speed_for_such_a_child() {
    let stage = Stage::new();
    let mut child = stage.spawn("wait-for-child");
    stage.skip_until_ended(&mut child).unwrap();
    assert!(line(&mut child).parse::<i64>().unwrap() < HOUR_NS);
    assert!(stage.timeline.status().ran_at_real_speed);
}

#[test]
fn a_listening_socket_and_a_busy_background_child_do_not_hold_time() {
    let stage = Stage::new();
    let (_server, mut child) = (stage.spawn("serve 0"), stage.spawn("leave-a-busy-child"));
    stage.advance_to(HOUR_NS).unwrap();
    assert_eq!(line(&mut child), HOUR_NS.to_string());
    assert!(stage.notices.try_recv().is_err());
}

/// Time stands still past the stall limit for the reason given, and moves after `release`.
fn assert_held_until(stage: &Stage, reason: &str, release: impl FnOnce()) {
    while !stage
        .timeline
        .status()
        .held_by
        .is_some_and(|holder| holder.contains(reason))
    {
        thread::yield_now();
    }
    stage.clock.set_stall_limit(Duration::from_millis(500));
    let clock = stage.clock.clone();
    let advance = thread::spawn(move || clock.advance_blocking(Goal::To(HOUR_NS)));
    let notice = stage.notices.recv().unwrap();
    assert!(
        notice.kind == NoticeKind::Held && notice.message.contains(reason),
        "{notice}"
    );
    assert_eq!(stage.clock.now_ns(), 0);
    release();
    advance.join().unwrap().unwrap();
    assert_eq!(stage.clock.now_ns(), HOUR_NS);
}

#[test]
fn a_participants_hold_has_no_limit() {
    let stage = Stage::new();
    let mut child = stage.spawn("hold");
    assert_held_until(&stage, "hold", || drop(child.stdin.take()));
    assert_eq!(line(&mut child), "0");
}

#[test]
fn a_read_from_a_terminal_has_no_limit() {
    let (mut keyboard, mut terminal) = (0, 0);
    // SAFETY: the two pointers are valid, and on success both descriptors are ours.
    let (mut keyboard, terminal) = unsafe {
        assert_eq!(
            libc::openpty(&mut keyboard, &mut terminal, null_mut(), null(), null()),
            0
        );
        (
            std::fs::File::from_raw_fd(keyboard),
            OwnedFd::from_raw_fd(terminal),
        )
    };
    let stage = Stage::new();
    let mut child = stage
        .timeline
        .spawn(actor("read").stdin(terminal), LINKED)
        .unwrap();
    assert_held_until(&stage, "terminal", || keyboard.write_all(b"\n").unwrap());
    assert_eq!(line(&mut child), "0");
}

#[test]
fn a_debugger_has_no_limit() {
    let stage = Stage::new();
    let mut child = stage.spawn("sleep");
    stage.advance_to(0).unwrap();
    // SAFETY: these requests take no pointers, and the child is ours.
    let trace = |request| {
        assert_eq!(
            unsafe { libc::ptrace(request, child.id(), 0usize, 0usize) },
            0
        )
    };
    trace(libc::PTRACE_SEIZE);
    trace(libc::PTRACE_INTERRUPT);
    assert_held_until(&stage, "debugger", || trace(libc::PTRACE_DETACH));
    assert_eq!(line(&mut child), SECOND_NS.to_string());
}

#[test]
fn a_spinner_fails_an_advance_and_is_moved_by_skipping() {
    let stage = Stage::new();
    let mut child = stage.spawn("spin");
    stage.clock.set_stall_limit(Duration::from_millis(500));
    assert!(matches!(stage.advance_to(HOUR_NS), Err(Error::Stalled(_))));
    stage.clock.set_stall_limit(tickline::DEFAULT_STALL_LIMIT);
    stage.skip_until_ended(&mut child).unwrap();
    let ended_ns: i64 = line(&mut child).parse().unwrap();
    assert!(
        (SECOND_NS..=2 * SECOND_NS).contains(&ended_ns),
        "{ended_ns}"
    );
    assert!(!stage.timeline.status().ran_at_real_speed);
}

#[test]
fn the_owner_is_told_which_timer_is_next_when_nobody_advances() {
    let stage = Stage::new();
    stage.spawn("sleep");
    stage.lose_patience();
    let notice = stage.notices.recv().unwrap();
    assert_eq!(notice.kind, NoticeKind::Unattended);
    assert!(
        notice.message.contains("host \"api\"") && notice.message.contains("due in 1s"),
        "{notice}"
    );
}

#[test]
fn a_brief_real_sleep_holds_time_and_endless_polling_does_not() {
    let stage = Stage::new();
    let mut child = stage.spawn("back-off");
    stage.advance_to(HOUR_NS).unwrap();
    assert_eq!(line(&mut child), SECOND_NS.to_string());
    let _poller = stage.spawn("poll");
    stage.advance_to(2 * HOUR_NS).unwrap();
}
