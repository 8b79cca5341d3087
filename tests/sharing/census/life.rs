//! Joining, dying and closing.

use std::os::unix::process::ExitStatusExt;
use std::thread;

use tickline::{Class, Error, Rng, Scheduler, Timer, os};

use super::*;

#[test]
fn time_goes_on_whenever_a_participant_is_killed() {
    let (stage, mut rng) = (Stage::new(), Rng::new(1));
    for round in 1..=40 {
        let mut child = stage.spawn("tick");
        let delay = Duration::from_micros((rng.next_u32() % 8_000).into());
        thread::scope(|scope| {
            scope.spawn(|| {
                os::sleep(delay);
                signal(&child, libc::SIGKILL);
            });
            stage.advance_to(round * 1_000 * HOUR_NS).unwrap();
        });
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGKILL));
    }
    assert_eq!(stage.timeline.status().participants, []);
}

#[test]
fn a_participant_can_advance_unless_another_process_is_advancing() {
    let stage = Stage::alone();
    let mut sleeper = stage.spawn("sleep");
    assert_eq!(
        line(&mut stage.spawn("advance")),
        (5 * SECOND_NS).to_string()
    );
    assert_eq!(
        (line(&mut sleeper), stage.clock.now_ns()),
        (SECOND_NS.to_string(), 5 * SECOND_NS)
    );

    let _advancing = stage
        .clock
        .begin(Goal::To(HOUR_NS), tickline::Manner::Sync)
        .unwrap();
    let refusal = line(&mut stage.spawn("advance"));
    assert!(
        refusal.ends_with(&format!(
            "already being advanced, by pid {}",
            std::process::id()
        )),
        "{refusal}"
    );
}

#[test]
fn the_role_of_a_killed_advancer_is_free() {
    let stage = Stage::new();
    let hold = stage.clock.hold();
    let mut advancer = stage.spawn("advance");
    while stage.timeline.status().advancer_pid != Some(advancer.id() as i32) {
        thread::yield_now();
    }
    advancer.kill().and_then(|()| advancer.wait()).unwrap();
    drop(hold);
    stage.advance_to(HOUR_NS).unwrap();
}

#[test]
fn a_failing_program_ends_an_advance_until() {
    let stage = Stage::new();
    stage.spawn("fail");
    let error = stage
        .clock
        .advance_until_blocking(Some(HOUR_NS), || None::<()>)
        .unwrap_err();
    assert!(
        matches!(&error, Error::ProgramFailed(text) if text.contains("\"api\"") && text.contains("status 3")),
        "{error}"
    );
    assert_eq!(stage.clock.now_ns(), SECOND_NS);
}

#[test]
fn a_program_that_the_test_has_just_killed_does_not() {
    let stage = Stage::new();
    let (mut victim, mut sleeper) = (stage.spawn("tick"), stage.spawn("sleep"));
    victim.kill().unwrap();
    stage.skip_until_ended(&mut sleeper).unwrap();
}

#[test]
fn status_shows_who_is_attached_and_what_is_next() {
    let stage = Stage::new();
    let child = stage.spawn("sleep");
    stage.advance_to(0).unwrap();
    let status = stage.timeline.status();
    let [participant] = &status.participants[..] else {
        panic!("{status:?}")
    };
    assert_eq!(
        (
            participant.pid as u32,
            participant.host.as_str(),
            participant.has_joined
        ),
        (child.id(), "api", true)
    );
    assert_eq!(
        (status.next_deadline_ns, status.held_by),
        (Some(SECOND_NS), None)
    );
}

#[test]
fn close_skips_time_for_a_slow_shutdown_and_kills_what_ignores_it() {
    let stage = Stage::new();
    let shell = |script| {
        let mut command = Command::new("bash");
        stage
            .timeline
            .spawn(command.args(["-c", script]).stdout(Stdio::piped()), "api")
            .unwrap()
    };
    let mut polite = shell("trap 'sleep 30; date +%s; exit 0' TERM; sleep 1000 & wait");
    let mut deaf = shell("trap '' TERM; while :; do sleep 10; done");
    stage.advance_to(0).unwrap();
    stage.timeline.close();
    assert_eq!(
        (line(&mut polite).as_str(), polite.wait().unwrap().code()),
        ("30", Some(0))
    );
    // The end of its output shows that the orphaned `sleep` is gone too.
    assert_eq!(line(&mut polite), "");
    assert_eq!(deaf.wait().unwrap().signal(), Some(libc::SIGKILL));
    assert!(!stage.timeline.path().exists());
}

#[test]
fn close_lets_a_program_finish_starting_before_it_asks_it_to_end() {
    let stage = Stage::new();
    let mut command = Command::new("bash");
    command.args(["-c", "trap 'exit 7' TERM; sleep 1000 & wait"]);
    let mut child = stage.timeline.spawn(&mut command, "api").unwrap();
    stage.timeline.close();
    assert_eq!(
        (child.wait().unwrap().code(), stage.clock.now_ns()),
        (Some(7), 0)
    );
}

#[test]
fn a_closed_clock_is_private_again_and_keeps_its_time_timers_and_walls() {
    let (stage, (sender, fired)) = (Stage::new(), mpsc::channel());
    stage
        .clock
        .arm(
            20,
            Class::Ordinary,
            Timer::call(move |at_ns| sender.send(at_ns).unwrap()),
        )
        .unwrap();
    stage.clock.wall("db").unwrap().jump(5).unwrap();
    stage.advance_to(10).unwrap();
    let attached = Scheduler::attach_to(stage.timeline.name(), "db").unwrap();
    assert_eq!(attached.wall_ns(), 15);
    stage.timeline.close();
    assert!(matches!(
        attached.sleep_until_blocking(99),
        Err(Error::TimelineLost(_))
    ));
    stage.advance_to(30).unwrap();
    assert_eq!(
        (fired.try_recv(), stage.clock.wall("db").unwrap().now_ns()),
        (Ok(20), 35)
    );
    assert_eq!(stage.clock.share().unwrap().status().now_ns, 30);
}

#[test]
fn a_clock_attached_in_the_advancers_own_process_keeps_law_2() {
    let stage = Stage::alone();
    let attached = Scheduler::attach_to(stage.timeline.path(), "").unwrap();
    let own = attached.clone();
    let sleeper = thread::spawn(move || {
        [10, 20].map(|at_ns| own.sleep_until_blocking(at_ns).map(|()| own.now_ns()))
    });
    while attached.pending() == 0 {
        thread::yield_now();
    }
    stage.advance_to(HOUR_NS).unwrap();
    assert_eq!(sleeper.join().unwrap(), [Ok(10), Ok(20)]);
}

#[test]
fn with_skip_on_time_moves_while_the_owner_is_blocked_on_something_else() {
    let stage = Stage::new();
    stage.clock.set_skip(true).unwrap();
    assert_eq!(line(&mut stage.spawn("sleep")), SECOND_NS.to_string());
}

#[test]
fn a_preloaded_wait_for_a_date_ends_when_its_host_is_stepped_there() {
    let stage = Stage::new();
    let script = "import ctypes, time
ctypes.CDLL(None).clock_nanosleep(0, 1, (ctypes.c_long * 2)(3600, 0), None)
print(time.time_ns())";
    let mut command = Command::new("python3");
    let mut child = stage
        .timeline
        .spawn(command.args(["-c", script]).stdout(Stdio::piped()), "db")
        .unwrap();
    stage.advance_to(SECOND_NS).unwrap();
    stage
        .clock
        .wall("db")
        .unwrap()
        .jump((HOUR_NS - 2 * SECOND_NS).into())
        .unwrap();
    stage.skip_until_ended(&mut child).unwrap();
    assert_eq!(
        (line(&mut child), stage.clock.now_ns()),
        (HOUR_NS.to_string(), 2 * SECOND_NS)
    );
}

/// The preload stands in for the machine, whose date a test must not change.
#[test]
fn the_system_clocks_now_ignores_a_step_of_the_date() {
    let stage = Stage::new();
    stage.advance_to(2 * HOUR_NS).unwrap();
    let mut child = stage
        .timeline
        .spawn(&mut actor("time-a-system-sleep"), "api")
        .unwrap();
    stage.advance_to(2 * HOUR_NS + SECOND_NS).unwrap();
    stage
        .clock
        .wall("api")
        .unwrap()
        .jump((-HOUR_NS).into())
        .unwrap();
    stage.skip_until_ended(&mut child).unwrap();
    assert_eq!(
        line(&mut child),
        format!("{} {}", 10 * SECOND_NS, 10 * SECOND_NS - HOUR_NS)
    );
}

#[test]
fn a_forked_child_never_finds_the_clock_locked() {
    assert!(
        actor("fork-beside-a-busy-clock")
            .output()
            .unwrap()
            .status
            .success()
    );
}

#[test]
fn an_advancer_that_is_out_of_descriptors_fails_and_passes_nobody_over() {
    let stage = Stage::new();
    let mut sleeper = stage.spawn("sleep");
    stage.advance_to(0).unwrap();
    let mut advancer = stage.spawn("advance without-descriptors");
    let refusal = line(&mut advancer);
    assert!(refusal.contains("out of descriptors"), "{refusal}");
    advancer.wait().unwrap();
    stage.advance_to(HOUR_NS).unwrap();
    assert_eq!(line(&mut sleeper), SECOND_NS.to_string());
}
